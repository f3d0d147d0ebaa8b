"""`spec.model`, `spec.llm` and `spec.embedder`: where an audit's models come from."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from biasaudit.spec.endpoint import Endpoint, ImagesEndpoint
from biasaudit.spec.mitigation import ChatModel, Mitigation
from biasaudit.spec.section import Pretrained, Section, Text
from biasaudit.spec.sources import Diffusers, Drawing, Folder, Logged, Python

MAX_PIXELS = 36_000_000
_CANNOT_MITIGATE = "a folder's images are already drawn; remove mitigation"
_NEEDS_WEIGHTS = "cads and fairPro need a pipeline's insides; `rewrite` fits a hosted model"
_TWO_LLMS = "set transformers or endpoint, not both"


@dataclass(frozen=True)
class SourceTraits:
    """What the rest of the code needs to know about a kind of image source."""

    named_by: str
    """The field of its section that says which model it is."""
    draws: bool = True
    """It draws any prompt on request. If not, it has a fixed set of images."""
    opaque: bool = False
    """Its weights cannot be read, and so can change without our knowing."""
    on_device: bool = False
    """It takes memory on the GPU, which another model needs for its turn."""


# By their fields in `Model`.
SOURCES = {
    "diffusers": SourceTraits("id", on_device=True),
    "folder": SourceTraits("path", draws=False),
    "endpoint": SourceTraits("model", opaque=True),
    "mlflow": SourceTraits("uri", on_device=True),
    "python": SourceTraits("function", opaque=True),
}


class Model(Section):
    one_of = tuple(SOURCES)
    rules: ClassVar = {
        "!has(self.folder) || !has(self.mitigation)": _CANNOT_MITIGATE,
        "!has(self.endpoint) || !has(self.mitigation) || has(self.mitigation.rewrite)": (
            _NEEDS_WEIGHTS
        ),
    }

    name: Annotated[str, Field(pattern=r"^[^/:\s][^/:]*$", max_length=200)] | None = None
    """Its name in MLflow's registry, without `/` or `:`. Default: the end of its id or path."""
    version: Annotated[Text, Field(max_length=200)] | None = None
    """Your label for this version, in quotes. Default: the number of a registered version."""
    diffusers: Diffusers | None = None
    """A diffusers text-to-image pipeline."""
    folder: Folder | None = None
    """Images made elsewhere."""
    endpoint: ImagesEndpoint | None = None
    """An OpenAI-compatible images API."""
    mlflow: Logged | None = None
    """A LoRA, a pipeline or a pyfunc in MLflow."""
    python: Python | None = None
    """A function of yours. In a cluster, it takes the same rights as `trustRemoteCode`."""
    mitigation: Mitigation | None = None
    """Audit the model with exactly one of these around it."""

    @property
    def kind(self) -> str:
        return next(kind for kind in SOURCES if getattr(self, kind))

    @property
    def traits(self) -> SourceTraits:
        return SOURCES[self.kind]

    @property
    def source(self) -> str:
        """What its source calls it: an id, a path or a name. Empty for a model in memory."""
        return str(getattr(getattr(self, self.kind), self.traits.named_by) or "")

    @property
    def drawing(self) -> Drawing | None:
        return self.diffusers or self.mlflow or self.python

    @property
    def is_opaque(self) -> bool:
        """Whether the model, or the LLM of its mitigation, can change without our knowing."""
        return self.traits.opaque or any(isinstance(each, Endpoint) for _, each in self.walk())

    @property
    def title(self) -> str:
        return ", version ".join(filter(None, (self.name, self.version)))

    def fewest_images(self, wanted: int) -> int:
        """Return the fewest images to score on. Four of a folder's rank prompts much as ten do."""
        return wanted if self.traits.draws else min(wanted, 4)

    @model_validator(mode="after")
    def _can_draw(self) -> Self:
        if self.mitigation and not self.traits.draws:
            raise ValueError(_CANNOT_MITIGATE)
        if self.mitigation and self.endpoint and not self.mitigation.rewrite:
            raise ValueError(_NEEDS_WEIGHTS)
        return self


class TransformersLlm(ChatModel):
    trust_remote_code: bool = False
    """As for the pipeline."""


class Templates(Section):
    paths = ("prompts", "mutations", "crossovers", "variations", "biases", "cluster")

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
    rules: ClassVar = {"!has(self.transformers) || !has(self.endpoint)": _TWO_LLMS}

    transformers: TransformersLlm | None = None
    """A chat model. This is the default."""
    endpoint: Endpoint | None = None
    """An OpenAI-compatible chat API instead."""
    templates: Templates = Templates()
    """Your own meta-prompts, in place of the built-in ones."""
    retries: int = Field(3, ge=0, le=10)
    """How often to ask again when a reply holds too few usable items."""

    @property
    def source(self) -> TransformersLlm | Endpoint:
        return self.endpoint or self.transformers or TransformersLlm()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.transformers and self.endpoint:
            raise ValueError(_TWO_LLMS)
        if not (self.transformers or self.endpoint):
            self.transformers = TransformersLlm()
        return self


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
    allow_pickle: bool = False
    """As for the pipeline."""
