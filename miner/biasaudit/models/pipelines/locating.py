"""Works out where a pipeline's files are, and which revision they have, without loading it."""

from pathlib import Path

from huggingface_hub import ModelCard, list_repo_files

from biasaudit.base.digests import digest
from biasaudit.base.errors import InvalidInputError, NoSuchModelError
from biasaudit.base.yaml_file import read_documents
from biasaudit.models.weight_files import INDEX, WeightFiles
from biasaudit.models.weights import file_of, loading, revision_of
from biasaudit.planning import builtin
from biasaudit.planning.audit_file import Place
from biasaudit.planning.pipeline_families import KANDINSKY_2
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers, Logged, Lora, Pipeline

_CARD, _USUAL_LORA = "README.md", "pytorch_lora_weights.safetensors"


def located(spec: Diffusers) -> Diffusers:
    """Return a copy that names a built-in model's folder and options, or a checkpoint's base."""
    spec = spec.model_copy(deep=True)
    if spec.id.startswith(builtin.PREFIX):
        spec.id = str(builtin.model_folder(spec.id))
        spec.options = {**builtin.PIPELINE_OPTIONS, **spec.options}
    if spec.is_checkpoint and not spec.base:
        from biasaudit.models.pipelines.checkpoint import usual_base

        with loading(spec.id_field, spec.id):
            spec.base = Pretrained(id=usual_base(spec.id))
    if spec.base and spec.revision:
        spec.base.revision = spec.revision
    return spec


def revisions_of(spec: Diffusers) -> list[str]:
    """Return the revision of a located pipeline, then those of any base, prior and LoRAs."""
    with loading(spec.id_field, spec.id):
        if spec.base:
            revisions = [digest(Path(spec.id)), revision_of(spec.base, f"{spec.field}.base", INDEX)]
        else:
            revisions = [revision_of(spec, spec.id_field, INDEX)]
            if prior := prior_of(WeightFiles.of_pipeline(spec)):
                revisions.append(revision_of(prior, spec.id_field, INDEX))
    for index, lora in enumerate(spec.loras):
        with loading(spec.lora_field(index), lora.id):
            revisions.append(digest(lora_file(lora)))
    return revisions


def prior_of(files: WeightFiles) -> Pretrained | None:
    """Return the prior that the model card names, if these are a decoder of Kandinsky 2."""
    if files.index.get("_class_name") not in [kind.replace("Combined", "") for kind in KANDINSKY_2]:
        return None
    has_card = files.has(_CARD) or _CARD in files.names
    named = ModelCard.load(file_of(files.model, _CARD)).data.get("prior") if has_card else None
    if not named:
        remedy = f"list one under `prior:` in the front matter of its {_CARD}"
        raise ValueError(f"it is a decoder, and names no prior; {remedy}")
    return Pretrained(id=named if isinstance(named, str) else named[0])


def lora_file(lora: Lora) -> Path:
    """Return the LoRA's one file, or raise. Given several, diffusers would silently pick one."""
    place = Path(lora.id)
    if is_file := place.is_absolute() and place.is_file():
        names = [place.name]
    elif lora.weight_name:
        names = [lora.weight_name]
    elif place.is_absolute():
        names = [file.name for file in place.iterdir()]
    else:
        names = list_repo_files(lora.id, revision=lora.revision)
    names = sorted(name for name in names if name.endswith(".safetensors"))
    if len(names) != 1:  # the list comes last, since `loading` cuts a long message
        raise ValueError(f"one .safetensors file is needed, so set weightName; it offers {names}")
    return place if is_file else file_of(lora, names[0])


class _Fetched(Diffusers):
    field, id_field = Logged.field, Logged.id_field

    def lora_field(self, index: int) -> str:
        return self.id_field


def pipeline_in(folder: Path, spec: Logged, place: Place) -> Diffusers | None:
    """Return the pipeline that a folder from MLflow amounts to, or None for a trusted pyfunc.

    A pipeline among a pyfunc's files is not taken, since its code may change prompts or images.
    """
    settings = spec.model_dump(include=set(Pipeline.model_fields))
    with loading(spec.id_field, spec.uri):
        described = read_documents(folder / "MLmodel") if (folder / "MLmodel").is_file() else [{}]
        flavours = described[0].get("flavors") or {}
        if lora := flavours.get("diffusers"):
            name = lora.get("weight_name") or _USUAL_LORA
            file = Place(folder, (folder.resolve(),)).existing(
                f"{lora['adapter_weights']}/{name}", "model.mlflow.uri"
            )
            if not (base := spec.base):
                base = Pretrained(id=lora["base_model"], revision=lora.get("base_model_revision"))
                try:
                    base.id = place.path_or_name(base.id, "model.mlflow.base")
                except InvalidInputError as error:
                    raise NoSuchModelError(
                        f"{spec.id_field}: its base model was at {base.id}, which is not here; say "
                        f"where it is with {spec.field}.base"
                    ) from error
            return _Fetched(**base.model_dump(), loras=[Lora(id=file)], **settings)
    if spec.base:
        raise InvalidInputError(f"{spec.field}.base: {spec.uri} is no LoRA; remove it")
    if "python_function" in flavours:
        if not spec.trust_remote_code:
            raise NoSuchModelError(
                f"{spec.id_field}: {spec.uri} is a pyfunc, which runs its own code; if you trust "
                f"it, audit it with {spec.field}.trustRemoteCode"
            )
        return None
    if len(found := sorted(folder.rglob(INDEX))) != 1:
        raise NoSuchModelError(
            f"{spec.id_field}: {spec.uri} must hold a LoRA in MLflow's diffusers flavour, a pyfunc "
            f"or one saved pipeline, and has {len(found)} files named {INDEX}"
        )
    return _Fetched(id=str(found[0].parent), **settings)
