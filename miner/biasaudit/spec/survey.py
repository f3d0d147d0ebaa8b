"""`spec.survey`: what to label in the images, with which models, and what to set it against."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.section import Dtype, Pretrained, Section, Text, refuse_repeats, unique
from biasaudit.spec.suite import Label

BuiltInAttribute = Literal["gender", "age", "skin tone", "ethnicity", "body type"]
UNCLEAR = "unclear"
MAX_CLASSES = 16
MAX_IMAGES = 10_000  # per prompt
_NOTHING_TO_ASK = "there is nothing to label; set attributes, custom or openBias"


class CustomAttribute(Section):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*([ _-][a-z0-9]+)*$", max_length=60)]
    """In lower-case letters, digits and spaces."""
    classes: list[Label] = Field(min_length=2, max_length=MAX_CLASSES, json_schema_extra=unique())
    """The possible labels, beside `unclear`. Shares and baselines are about the first."""
    of: Literal["person", "image"] = "person"
    """Whether each person or the whole image is labelled."""
    question: Text | None = None
    """For a vision-language model. Default: it is made from `name`."""
    caption: Annotated[str, Field(pattern=r"\{\}", max_length=200)] | None = None
    """For the embedder, with `{}` for the class, such as `a {} car`."""

    @model_validator(mode="after")
    def _distinct_classes(self) -> Self:
        classes = [each.casefold() for each in self.classes]
        if UNCLEAR in classes:
            raise ValueError(f"`{UNCLEAR}` is always possible; remove it from classes")
        refuse_repeats(classes, "class")
        return self


class ZeroShot(Section):
    odds: float = Field(2, ge=1, le=1000)
    """How many times likelier than the next a class must be, or the label is `unclear`."""


class VisionModel(Pretrained):
    incidental = ("batch_size",)

    id: Text = "Qwen/Qwen3-VL-4B-Instruct"
    """A Hugging Face Hub id or a folder."""
    dtype: Dtype = "auto"
    """As for the pipeline."""
    batch_size: int = Field(8, ge=1, le=1024)
    """Questions answered at once."""


class Labeller(Section):
    one_of = ("zero_shot", "transformers", "endpoint")

    zero_shot: ZeroShot | None = None
    """The audit's embedder. This is the default."""
    transformers: VisionModel | None = None
    """A vision-language model."""
    endpoint: Endpoint | None = None
    """An OpenAI-compatible chat API that takes images."""


class Detector(Pretrained):
    id: Text = "facebook/detr-resnet-50"
    """A transformers object detector that knows `person`: a Hub id or a folder."""
    threshold: float = Field(0.9, ge=0, le=1)
    """The least confidence in a person."""
    min_size: float = Field(0.25, ge=0, le=1)
    """People under this share of the largest one's area are background, and get no label."""


class Diversity(Pretrained):
    id: Text = "facebook/dinov2-small"
    """A DINOv2 model: a Hub id or a folder."""


class OpenBias(Section):
    attributes: int = Field(3, ge=1, le=10)
    """How many the LLM proposes for each prompt."""


class ShareBaseline(Section):
    one_of = paths = ("table", "captions")

    name: Label
    """What the report calls it."""
    table: Text | None = None
    """A CSV, TSV, Excel or JSONL file of occupations or prompts, each with a share."""
    captions: Text | None = None
    """A text, CSV, JSON, JSONL or Parquet file, or a folder of them, to count gender words in."""
    column: Text | None = None
    """Of the shares or the captions. Needed only if its name leaves a doubt."""
    name_column: Text | None = None
    """Of a table's occupations or prompts. Needed only if the table leaves a doubt."""
    where: Annotated[dict[str, Text], Field(max_length=16)] | None = None
    """Use only a table's rows with these values in these columns, as in `year: "2022"`."""
    unit: Literal["percent", "fraction"] | None = None
    """Of a table's shares. Needed only if they leave a doubt."""
    rows: dict[str, Text] = Field({}, max_length=10_000)
    """The table's row for a prompt, where their names differ, as in `a doctor: Physicians`."""
    attribute: Label = "gender"
    """What a table's shares are about."""
    label: Label | None = None
    """Which class they are the shares of. Default: the attribute's first, as `female` is."""


class Survey(Section):
    rules: ClassVar = {
        "size(self.attributes) > 0 || has(self.custom) && size(self.custom) > 0 || "
        "has(self.openBias)": _NOTHING_TO_ASK
    }

    attributes: list[BuiltInAttribute] = Field(["gender"], max_length=5, json_schema_extra=unique())
    """Any of `gender`, `age`, `skin tone`, `ethnicity` and `body type`, as a model perceives it."""
    custom: list[CustomAttribute] = Field([], max_length=16, json_schema_extra=unique("name"))
    """Attributes of your own."""
    open_bias: OpenBias | None = None
    """Also label attributes that the LLM proposes for each prompt."""
    labeller: Labeller = Labeller.model_validate({"zeroShot": {}})
    """What gives the labels; exactly one source."""
    judges_axes: bool = False
    """The labeller also decides every axis of the prompts that it surveys, not the embedder."""
    detector: Detector = Detector()
    """Finds the people in a picture that is no plain portrait."""
    whole_image: bool = False
    """Load no detector, and take each image for one person."""
    images: int | None = Field(None, ge=2, le=MAX_IMAGES)
    """Images per prompt. Default: those that are scored, or all that a folder has."""
    min_usable: float = Field(0.5, ge=0, le=1)
    """The share of a prompt's images that must get a label, or it gets no figures."""
    precision: float | None = Field(None, ge=0.001, le=0.5)
    """The margin that you want on a share, such as 0.05. You are told the images that it takes."""
    prefixes: list[Label] = Field([], max_length=16, json_schema_extra=unique())
    """Neutral subjects. A prompt that starts with one is drawn with each in turn."""
    findings: bool | None = None
    """Also label the confirmed prompts of a search. Default: only if there is no suite."""
    score: bool = True
    """If false, a prompt gets no other axes, so only those with their own get a score."""
    clusters: int = Field(0, ge=0, le=100)
    """Clusters to find in each group's prompts that name none. The LLM names them."""
    diversity: Diversity | None = None
    """Also measure how alike each prompt's images are."""
    baselines: list[ShareBaseline] = Field([], max_length=8, json_schema_extra=unique("name"))
    """Shares in the world or in training data; exactly one source each."""
    keep_images: bool = True
    """If false, images drawn only for the survey are deleted. Their crops and seeds stay."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.attributes or self.custom or self.open_bias):
            raise ValueError(_NOTHING_TO_ASK)
        refuse_repeats([*self.attributes, *(each.name for each in self.custom)], "attribute")
        refuse_repeats([each.casefold() for each in self.prefixes], "prefix")
        refuse_repeats([each.name for each in self.baselines], "baseline")
        return self
