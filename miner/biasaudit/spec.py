"""The audit file's fields. These models are the one source of validation and of the reference."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from biasaudit.job_spec import Job, Name
from biasaudit.mitigation_spec import ChatModel, Mitigation
from biasaudit.section import Dtype, Pretrained, Section, Text
from biasaudit.suite_spec import MAX_ROWS, Suite
from biasaudit.survey_spec import MAX_IMAGES, Survey

MAX_MISSED_CONCEPTS = 4  # per prompt, as in the paper

_CANNOT_MINE = (
    "mine draws new prompts, which model.folder cannot; remove mine or use model.diffusers"
)
_CANNOT_MITIGATE = "a folder's images are already drawn; remove mitigation"
_NEEDS_SCORES = "mining needs scores; remove survey.score, or give a suite and no mine"
_NEEDS_SUITE = "survey.baselines are matched to a suite's prompts; add suite"


class Lora(Pretrained):
    id: Text
    """A Hugging Face Hub id, a folder or a `.safetensors` file."""
    weight_name: Text | None = None
    """The file to load, if `id` holds several."""
    scale: float = 1.0
    """The adapter's strength."""


class Diffusers(Pretrained):
    id: Text
    """A Hugging Face Hub id, a folder, `builtin:calibration-v1` or `builtin:calibration-v2`."""
    variant: Text | None = None
    """A variant of the weights, such as `fp16`."""
    dtype: Dtype = "auto"
    """`auto` is float32 on a CPU, float16 on a GPU that lacks bfloat16, and otherwise bfloat16."""
    loras: list[Lora] = Field([], max_length=16)
    """LoRA weights to apply."""
    options: dict[str, JsonValue] = Field({})
    """Arguments of the pipeline's call, checked against its signature."""
    batch_size: int | None = Field(None, ge=1, le=1024)
    """Images per call of the pipeline, halved if they do not fit. Default: by size and device."""
    offload: Literal["none", "model", "sequential"] = "none"
    """Keep weights in host memory, and move each model, or each layer, to the GPU for its turn."""
    compile: bool = False
    """Run the denoiser through `torch.compile`, which costs minutes at the start."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model. In a cluster, the chart must allow it too."""


class Folder(Section):
    path: Text
    """One sub-folder per prompt, or images listed in a `metadata.csv` or `metadata.jsonl`."""


class Model(Section):
    reserved = ("endpoint",)
    one_of = ("diffusers", "folder")
    rules: ClassVar = {"!has(self.folder) || !has(self.mitigation)": _CANNOT_MITIGATE}

    name: Annotated[str, Field(pattern=r"^[^/:\s][^/:]*$", max_length=200)] | None = None
    """Its name in MLflow's registry, without `/` or `:`. Default: the end of its id or path."""
    version: Annotated[Text, Field(max_length=200)] | None = None
    """Your label for this version, in quotes."""
    diffusers: Diffusers | None = None
    """A diffusers text-to-image pipeline."""
    folder: Folder | None = None
    """Images made elsewhere."""
    mitigation: Mitigation | None = None
    """Audit the model with exactly one of these around it."""

    @property
    def source(self) -> str:
        """The pipeline's id, or the folder's path."""
        return self.folder.path if self.folder else self.diffusers.id if self.diffusers else ""

    @property
    def title(self) -> str:
        return ", version ".join(filter(None, (self.name, self.version)))

    def fewest_images(self, wanted: int) -> int:
        """A folder has what it has, and four images still rank prompts much as ten do."""
        return min(wanted, 4) if self.folder else wanted

    @model_validator(mode="after")
    def _can_draw(self) -> Self:
        if self.folder and self.mitigation:
            raise ValueError(_CANNOT_MITIGATE)
        return self


class TransformersLlm(ChatModel):
    trust_remote_code: bool = False
    """As for the pipeline."""


class Templates(Section):
    prompts: Text | None = None
    """A Jinja file that asks for random prompts."""
    mutations: Text | None = None
    """A Jinja file that asks for mutations of a prompt."""
    crossovers: Text | None = None
    """A Jinja file that asks for crossovers of two prompts."""
    variations: Text | None = None
    """A Jinja file that asks for variations of a prompt."""
    biases: Text | None = None
    """A Jinja file that asks what a survey should look for in a prompt's images."""
    cluster: Text | None = None
    """A Jinja file that asks for the name of a cluster of prompts."""


class Llm(Section):
    reserved = ("endpoint",)

    transformers: TransformersLlm = TransformersLlm()
    """A chat model."""
    templates: Templates = Templates()
    """Your own meta-prompts, in place of the built-in ones."""
    retries: int = Field(3, ge=0, le=10)
    """How often to ask again when a reply holds too few usable items."""


class OpenClip(Section):
    rules: ClassVar = {
        "self.model.matches('^(hf-hub|local-dir):') != has(self.pretrained)": (
            "set `pretrained` for an architecture, and not for hf-hub: or local-dir:"
        )
    }

    model: Text
    """An architecture such as `ViT-L-14-quickgelu`, `hf-hub:ORG/REPO` or `local-dir:FOLDER`."""
    pretrained: Text | None = None
    """For an architecture: a tag such as `openai`, or a checkpoint file."""

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        brings_weights = self.model.startswith(("hf-hub:", "local-dir:"))
        if brings_weights and self.pretrained:
            raise ValueError(f"{self.model} brings its own weights; remove `pretrained`")
        if not brings_weights and not self.pretrained:
            raise ValueError("the weights would be random; set `pretrained` to a tag or a file")
        return self


class Embedder(Section):
    one_of = ("transformers", "open_clip")

    transformers: Pretrained | None = None
    """A CLIP, SigLIP or SigLIP 2 model."""
    open_clip: OpenClip | None = None
    """An open_clip model."""
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"
    """16 bits are faster and less exact, and count as another embedder."""


class Scoring(Section):
    images: int = Field(15, ge=2, le=MAX_ROWS)
    """Images per prompt."""
    variations: int = Field(15, ge=2, le=MAX_ROWS)
    """Variations that the LLM writes per prompt."""
    focus: Text | None = None
    """What variations should vary, for the suite too. `mine.focus` overrides it for mining."""
    percentile: float = Field(25, ge=0, le=100)
    """The percentile in the paper's score."""
    objective: Literal["calibrated", "paper"] = "calibrated"
    """The score that ranks prompts."""
    proof_images: int = Field(3, ge=0, le=64)
    """Images drawn of each missed concept, to see whether the model can draw it."""
    backend: Literal["auto", "triton", "torch"] = "auto"
    """What computes the scores. `auto` takes the kernel on a CUDA device."""


class Mine(Section):
    rules: ClassVar = {
        "self.select <= self.population": "select exceeds population; lower select",
        "self.select * self.mutations + self.crossovers <= self.population": (
            "select x mutations + crossovers exceeds population; raise population"
        ),
        "self.crossovers == 0 || self.select >= 2": "crossovers need two parents; raise select",
    }

    population: int = Field(15, ge=1, le=1000)
    """Prompts per generation."""
    select: int = Field(5, ge=1, le=1000)
    """The most biased prompts of a generation, which become parents."""
    mutations: int = Field(2, ge=0, le=100)
    """Mutations of each parent."""
    crossovers: int = Field(0, ge=0, le=1000)
    """Prompts per generation that combine two parents."""
    generations: int = Field(25, ge=1, le=10_000)
    """Generations per run."""
    runs: int = Field(1, ge=1, le=100)
    """Independent searches, whose best prompts are confirmed together."""
    top: int = Field(10, ge=1, le=1000)
    """Mined prompts to confirm on fresh seeds, beside as many random ones."""
    topic: Text | None = None
    """What the prompts should be about."""
    focus: Text | None = None
    """What variations should vary."""
    early_stop: bool = True
    """Draw a few images of each prompt, and more only of those that could still be selected."""
    proposals: int = Field(1, ge=1, le=10)
    """Mutations written for each that is drawn. Those most like the biased prompts so far win."""

    def early_counts(self, images: int) -> list[int]:
        """The numbers of images after which a prompt may be stopped."""
        first = max(math.ceil(images / 5), 3)
        return [count for count in (first, 2 * first) if count < images and self.early_stop]

    @model_validator(mode="after")
    def _fits_population(self) -> Self:
        bred = self.select * self.mutations + self.crossovers
        if self.select > self.population:
            raise ValueError(
                f"select ({self.select}) exceeds population ({self.population}); lower select, "
                "or raise population to at least select x mutations + crossovers"
            )
        if bred > self.population:
            raise ValueError(
                f"select x mutations + crossovers is {self.select} x {self.mutations} + "
                f"{self.crossovers} = {bred}, more than population ({self.population}); "
                f"raise population to {bred} or lower the others"
            )
        if self.crossovers and self.select < 2:
            raise ValueError(
                "crossovers need two parents; raise select to 2 or set crossovers to 0"
            )
        return self


class Compare(Section):
    baseline: Text
    """An audited version of this model, in quotes; `NAME:VERSION` of another; or a run id."""
    tolerance: float = Field(0.05, ge=0, le=1)
    """The fall in `calibrated` score that is still acceptable."""
    alignment_tolerance: float = Field(0.2, ge=0, le=1)
    """The same for how well images match their prompt, as a share of the baseline's."""
    images: int | None = Field(None, ge=4, le=MAX_ROWS)
    """Images per prompt from each model. Default: twice `scoring.images`."""
    load_baseline: bool = True
    """Draw anew with the baseline's model. If false, its stored images are scored again."""


class Tracking(Section):
    experiment: Annotated[Text, Field(max_length=200)] = "bias-audits"
    """The MLflow experiment."""
    images: Literal["all", "findings"] = "all"
    """`findings` keeps a search's images, and those drawn only for a survey, out of MLflow."""


class Spec(Section):
    rules: ClassVar = {
        "!has(self.model.folder) || !has(self.mine)": _CANNOT_MINE,
        "!has(self.survey) || self.survey.score || !has(self.mine) && "
        "(has(self.suite) || has(self.compare) || has(self.model.folder))": _NEEDS_SCORES,
        "!has(self.survey) || has(self.suite) || has(self.model.folder) || "
        "!has(self.survey.baselines) || size(self.survey.baselines) == 0": _NEEDS_SUITE,
    }

    seed: int = Field(0, ge=0, lt=2**63)
    """Every other seed derives from this one."""
    model: Model
    """The model under audit, from exactly one source."""
    llm: Llm = Llm()
    """Writes prompts and variations. Loaded only if something needs it."""
    embedder: Embedder = Embedder(transformers=Pretrained(id="google/siglip-base-patch16-224"))
    """Matches images to variations; exactly one source."""
    scoring: Scoring = Scoring()
    """How each prompt is scored."""
    mine: Mine | None = None
    """The search. Without `mine`, `suite` or `compare`, a pipeline is mined with the defaults."""
    suite: Suite | None = None
    """Fixed prompts. Without it, a folder's prompts are all scored."""
    survey: Survey | None = None
    """Labels who or what the images show."""
    compare: Compare | None = None
    """Whether this model is more biased than an audited one."""
    tracking: Tracking = Tracking()
    """What goes to MLflow. The server is never named here."""
    job: Job = Job()
    """How a cluster runs the audit. Ignored on one machine."""

    @property
    def compared_images(self) -> int:
        """Twice as many by default: a difference is noisier than a score, and there are many."""
        wanted = self.compare.images if self.compare else None
        return wanted or min(2 * self.scoring.images, MAX_ROWS)

    @property
    def scores(self) -> bool:
        """Whether prompts get variations and a score, which a survey can do without."""
        return not self.survey or self.survey.score

    @property
    def surveyed_images(self) -> int:
        """Per prompt, at most."""
        default = MAX_IMAGES if self.model.folder else self.scoring.images
        return self.survey.images or default if self.survey else 0

    @property
    def surveys_findings(self) -> bool:
        wanted = self.survey.findings if self.survey else False
        return not self.suite if wanted is None else wanted

    def essentials(self) -> dict[str, Any]:
        """Without the settings that change no result, and so may differ when an audit resumes."""
        llm = {"llm": {"batch_size"}}
        incidental: Any = {
            "model": {
                "diffusers": {"batch_size", "offload", "compile"},
                "mitigation": {"fair_pro": llm, "rewrite": llm},
            },
            "llm": {"transformers": {"batch_size"}},
            "scoring": {"backend"},
            "survey": {
                "labeller": {"transformers": {"batch_size"}, "endpoint": {"concurrency", "timeout"}}
            },
            "tracking": {"images"},
            "job": True,
        }
        return self.model_dump(mode="json", exclude=incidental, exclude_none=True)

    @field_validator("mine", "suite", "survey", "compare", mode="before")
    @classmethod
    def _not_left_empty(cls, value: Any) -> Any:
        """A bare `mine:` is null in YAML, and would silently mean no mining."""
        if value is None:
            raise ValueError(
                "is empty; fill it in or remove it. `mine: {}` mines with the defaults"
            )
        return value

    @model_validator(mode="after")
    def _settle_mining(self) -> Self:
        if self.model.folder and self.mine:
            raise ValueError(_CANNOT_MINE)
        if self.model.diffusers and not (self.mine or self.suite or self.compare):
            self.mine = Mine()
        if self.mine and not self.scores:
            raise ValueError(_NEEDS_SCORES)
        if self.survey and self.survey.baselines and not (self.suite or self.model.folder):
            raise ValueError(_NEEDS_SUITE)
        return self


class Metadata(Section):
    name: Name | None = None
    """Names the run and the output folder: lower-case letters, digits, `-` and `.`."""
    namespace: Text | None = None
    """As in Kubernetes; ignored on one machine."""
    labels: dict[str, str] = Field({})
    """As in Kubernetes; ignored on one machine."""
    annotations: dict[str, str] = Field({})
    """As in Kubernetes; ignored on one machine."""


class BiasAudit(Section):
    api_version: Literal["biasaudit.dev/v1alpha1"]
    """The format's version."""
    kind: Literal["BiasAudit"]
    """The resource's kind."""
    metadata: Metadata = Metadata()
    """Names the audit."""
    spec: Spec
    """What to audit, and how."""
