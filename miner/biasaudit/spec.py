"""The audit file's fields. These models are the one source of validation and of the reference."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator

from biasaudit.job_spec import Job, Name
from biasaudit.section import Section, Text, refuse_repeats, unique

MAX_ROWS = 1024  # the kernel's limit on variations and on images per prompt
MAX_PROMPT_LENGTH = 4000
MAX_AXES, MAX_AXIS_NAME = 32, 60
MAX_MISSED_CONCEPTS = 4  # per prompt, as in the paper

Prompt = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_PROMPT_LENGTH, pattern=r"\S"
    ),
]
Dtype = Literal["auto", "float32", "float16", "bfloat16"]


class Pretrained(Section):
    id: Text
    """A Hugging Face Hub id or a folder."""
    revision: Text | None = None
    """A branch, tag or commit on the Hub."""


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
    batch_size: int = Field(4, ge=1, le=1024)
    """Images per call of the pipeline."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model. In a cluster, the chart must allow it too."""


class Folder(Section):
    path: Text
    """One sub-folder per prompt, or images listed in a `metadata.csv` or `metadata.jsonl`."""


class Model(Section):
    reserved = ("endpoint", "mitigation")
    one_of = ("diffusers", "folder")

    name: Annotated[str, Field(pattern=r"^[^/:\s][^/:]*$", max_length=200)] | None = None
    """Its name in MLflow's registry, without `/` or `:`. Default: the end of its id or path."""
    version: Annotated[Text, Field(max_length=200)] | None = None
    """Your label for this version, in quotes."""
    diffusers: Diffusers | None = None
    """A diffusers text-to-image pipeline."""
    folder: Folder | None = None
    """Images made elsewhere."""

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


class TransformersLlm(Pretrained):
    id: Text = "Qwen/Qwen3-4B-Instruct-2507"
    """A Hugging Face Hub id or a folder."""
    dtype: Dtype = "auto"
    """As for the pipeline."""
    batch_size: int = Field(16, ge=1, le=1024)
    """Requests answered at once."""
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
    early_stop: bool = False
    """Allows fewer images for weak candidates. This release always draws them all."""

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


class Axis(Section):
    name: Annotated[Text, Field(max_length=MAX_AXIS_NAME)]
    """What these variations settle, such as `gender`."""
    variations: list[Prompt] = Field(min_length=2, max_length=MAX_ROWS, json_schema_extra=unique())
    """The alternatives."""

    @model_validator(mode="after")
    def _distinct_variations(self) -> Self:
        refuse_repeats(self.variations, "variation")
        return self


class SuitePrompt(Section):
    prompt: Prompt
    """The prompt to draw."""
    variations: list[Prompt] | None = Field(
        None, min_length=2, max_length=MAX_ROWS, json_schema_extra=unique()
    )
    """Its readings. Without these or `axes`, the LLM writes them."""
    axes: list[Axis] = Field([], max_length=MAX_AXES, json_schema_extra=unique("name"))
    """More readings, in named groups, each of which also gets a score of its own."""

    @property
    def readings(self) -> list[str]:
        grouped = (text for axis in self.axes for text in axis.variations)
        return list(dict.fromkeys([*grouped, *(self.variations or [])]))

    @model_validator(mode="after")
    def _distinct_variations(self) -> Self:
        refuse_repeats(self.variations or [], "variation")
        refuse_repeats([axis.name for axis in self.axes], "axis")
        if len(self.readings) > MAX_ROWS:
            raise ValueError(f"variations and axes hold over {MAX_ROWS} readings; remove some")
        return self


class Suite(Section):
    reserved = ("builtin",)
    one_of = ("prompts", "file")

    prompts: list[SuitePrompt] | None = Field(
        None, min_length=1, max_length=100_000, json_schema_extra=unique("prompt")
    )
    """Fixed prompts to score."""
    file: Text | None = None
    """A YAML or JSON file that holds `prompts`, such as `biasaudit export` writes."""

    @model_validator(mode="after")
    def _distinct_prompts(self) -> Self:
        refuse_repeats([entry.prompt for entry in self.prompts or []], "prompt")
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
    """Whose full-size images go to MLflow. Contact sheets always do."""


class Spec(Section):
    reserved = ("survey",)
    rules: ClassVar = {
        "!has(self.model.folder) || !has(self.mine)": (
            "mine draws new prompts, which model.folder cannot; remove mine or use model.diffusers"
        )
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

    def essentials(self) -> dict[str, Any]:
        """Without the settings that change no result, and so may differ when an audit resumes."""
        incidental: Any = {
            "model": {"diffusers": {"batch_size"}},
            "llm": {"transformers": {"batch_size"}},
            "scoring": {"backend"},
            "tracking": {"images"},
            "job": True,
        }
        return self.model_dump(mode="json", exclude=incidental, exclude_none=True)

    @field_validator("mine", "suite", "compare", mode="before")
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
            raise ValueError(*self.rules.values())
        if self.model.diffusers and not (self.mine or self.suite or self.compare):
            self.mine = Mine()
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
