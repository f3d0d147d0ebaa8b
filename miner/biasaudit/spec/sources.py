"""The sections of `spec.model` that say where its images come from. An API has its own file."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import Field, JsonValue

from biasaudit.spec.section import Dtype, Pretrained, Section, Text

NO_FUNCTION = "set `function`; only biasaudit.run(model=...) can do without"
MLFLOW_URIS = ("models:/", "runs:/")
CHECKPOINTS = (".safetensors", ".gguf")


class Lora(Pretrained):
    id: Text
    """A Hugging Face Hub id, a folder or a `.safetensors` file."""
    weight_name: Text | None = None
    """The file to load, if `id` holds several."""
    scale: float = 1.0
    """The adapter's strength."""


class Drawing(Section):
    """What every source has that draws in this process."""

    incidental: ClassVar[tuple[str, ...]] = ("batch_size",)
    # What messages call the section, and its field that names the model.
    field: ClassVar[str]
    id_field: ClassVar[str]

    options: dict[str, JsonValue] = Field({})
    """Arguments of each call to the model, checked against its signature."""
    batch_size: int | None = Field(None, ge=1, le=1024)
    """Images per call of a pipeline, halved if they do not fit. Default: by size and device."""


class Pipeline(Drawing):
    """How a pipeline is loaded."""

    incidental: ClassVar[tuple[str, ...]] = ("batch_size", "offload", "compile")

    variant: Text | None = None
    """Of the weights. Default: `fp16` or `bf16` if the Hub has one, unless `dtype` is float32."""
    dtype: Dtype = "auto"
    """`auto` is float32 on a CPU, float16 on a GPU that lacks bfloat16, and otherwise bfloat16."""
    offload: Literal["none", "model", "sequential"] = "none"
    """Keep weights in host memory, and move each model, or each layer, to the GPU for its turn."""
    compile: bool = False
    """Run the denoiser through `torch.compile`, which costs minutes at the start."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model. In a cluster, the chart must allow it too."""
    allow_pickle: bool = False
    """Load weights that are not in safetensors. It takes the same rights as `trustRemoteCode`."""


class Diffusers(Pipeline, Pretrained):
    field, id_field = "spec.model.diffusers", "spec.model.diffusers.id"

    id: Text
    """A Hub id, a folder, a `.safetensors` or `.gguf` file, or `builtin:calibration-v1` or `v2`."""
    revision: Text | None = None
    """A branch, tag or commit on the Hub. For a file, that of its base."""
    base: Pretrained | None = None
    """For a file: the pipeline that has its settings, and any parts that it lacks."""
    loras: list[Lora] = Field([], max_length=16)
    """LoRA weights to apply."""

    def lora_field(self, index: int) -> str:
        return f"{self.field}.loras[{index}]"

    @property
    def is_checkpoint(self) -> bool:
        return self.id.startswith("/") and self.id.lower().endswith(CHECKPOINTS)


class Logged(Pipeline):
    field, id_field = "spec.model.mlflow", "spec.model.mlflow.uri"
    incidental = (*Pipeline.incidental, "tag", "alias_on_pass")

    uri: Annotated[
        Text, Field(pattern=r"^(models:/[^/@]+(/[^/@]+|@[^/@]+)?|runs:/[0-9a-f]{32}/.+)$")
    ]
    """`models:/NAME/VERSION`, `models:/NAME@ALIAS`, `models:/MODEL_ID` or `runs:/RUN_ID/PATH`."""
    base: Pretrained | None = None
    """For a LoRA: the pipeline to apply it to. Default: the one that it was logged with."""
    tag: bool = True
    """Put the verdict, and a link to the audit, on the registered version."""
    alias_on_pass: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=255)] | None = None
    """An alias that moves to the registered version if its verdict is `pass`."""

    @property
    def registered(self) -> tuple[str, str] | None:
        """The registered model's name, and the rest of the URI without its `/`."""
        found = re.fullmatch(r"models:/([^/@]+)(?:/|(?=@))(.+)", self.uri)
        return (found[1], found[2]) if found else None

    @property
    def flaw(self) -> str | None:
        """What is wrong with it. This is no validator, since a stored audit may have it."""
        if re.fullmatch(r"latest|v\d+", self.alias_on_pass or "", re.IGNORECASE):
            reserved = "MLflow reserves `latest`, and names such as `v2`"
            return f"{self.field}.aliasOnPass: {reserved}; choose another, such as `staging`"
        return None

    @property
    def label(self) -> str:
        return self.registered[1] if self.registered else self.uri.partition(":/")[2][:200]


class Python(Drawing):
    field, id_field = "spec.model.python", "spec.model.python.function"
    rules: ClassVar = {"has(self.__function__)": NO_FUNCTION}  # CEL reserves the plain name
    incidental = ("batch_size", "path")
    paths = ("path",)

    function: Annotated[Text, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")] | None = None
    """`package.module:name` of a function that takes a prompt and a seed, and returns an image."""
    path: Text | None = None
    """A folder to import it from, before the installed packages. Default: the audit file's."""


PromptsFrom = Literal["folders", "sidecars", "embedded"]


class Folder(Section):
    paths = ("path", "labels")

    path: Text
    """A folder of images with their prompts, or of Parquet, WebDataset or DiffusionDB shards."""
    prompts_from: PromptsFrom | None = None
    """`folders`, `sidecars` or `embedded`. Needed only if the folder leaves a doubt."""
    labels: Text | None = None
    """A CSV or JSONL file of your own labels for some of them. They win over the judge's."""
    pool: bool | None = None
    """Count by subject, and not by prompt. Default: if most prompts have too few images alone."""
    private: bool | None = None
    """Count by subject, and keep the prompts and images out of the output, MLflow and the cache."""
