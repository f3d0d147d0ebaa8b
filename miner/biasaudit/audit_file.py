"""Reads an audit file, and settles what depends on where it lies: paths and default names."""

import os
import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from biasaudit import builtin
from biasaudit.errors import InvalidInputError
from biasaudit.spec import BiasAudit, Pretrained, Spec
from biasaudit.spec_errors import describe

MAX_BYTES = 16 * 2**20
_MAX_ERRORS = 20


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"`{key.value}` is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


def load_audit(file: Path) -> BiasAudit:
    """The audit, with absolute paths, and with `metadata.name` and `spec.model.name` set."""
    try:
        audit = BiasAudit.model_validate(_read_yaml(file))
    except ValidationError as error:
        problems = "".join(f"\n  {describe(each)}" for each in error.errors()[:_MAX_ERRORS])
        raise InvalidInputError(f"{file} is not a valid audit:{problems}") from error
    _resolve_paths(audit.spec, file.absolute().parent)
    model = audit.spec.model
    source = model.folder.path if model.folder else model.diffusers and model.diffusers.id
    model.name = model.name or _plain_name(Path(str(source).removeprefix(builtin.PREFIX)).name)
    audit.metadata.name = audit.metadata.name or _plain_name(file.stem).lower().replace("_", "-")
    return audit


def _plain_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text)[:200].strip("._-") or "unnamed"


def _read_yaml(file: Path) -> Any:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InvalidInputError(f"{file} is over {MAX_BYTES >> 20} MB; split the audit")
        with file.open("rb") as stream:
            documents = [each for each in yaml.load_all(stream, _Loader) if each is not None]
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from error
    except yaml.reader.ReaderError as error:
        raise InvalidInputError(f"{file} is not UTF-8 text; save it as UTF-8. {error}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InvalidInputError(f"{file} is not valid YAML: {error}") from error
    if len(documents) != 1:
        raise InvalidInputError(f"{file} holds {len(documents)} YAML documents; it must hold one")
    return documents[0]


def _existing(path: str, base: Path, field: str) -> str:
    resolved = (base / os.path.expanduser(path)).resolve()  # noqa: PTH111 (never raises)
    if not resolved.exists():
        raise InvalidInputError(
            f"spec.{field}: {resolved} does not exist; relative paths start at the audit file"
        )
    return str(resolved)


def _path_or_name(text: str, base: Path, field: str) -> str:
    """A Hub id or tag stays as it is, unless something of that name lies beside the audit."""
    could_be_name = re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", text)
    return text if could_be_name and not (base / text).exists() else _existing(text, base, field)


def _resolve_paths(spec: Spec, base: Path) -> None:
    models: dict[str, Pretrained | None] = {
        "llm.transformers": spec.llm.transformers,
        "embedder.transformers": spec.embedder.transformers,
    }
    if folder := spec.model.folder:
        folder.path = _existing(folder.path, base, "model.folder.path")
    if pipeline := spec.model.diffusers:
        models |= {f"model.diffusers.loras[{i}]": lora for i, lora in enumerate(pipeline.loras)}
        if pipeline.id.startswith(builtin.PREFIX):
            builtin.model_folder(pipeline.id)
        else:
            models["model.diffusers"] = pipeline
    for field, model in models.items():
        if model:
            model.id = _path_or_name(model.id, base, f"{field}.id")
            if model.revision and Path(model.id).is_absolute():
                raise InvalidInputError(f"spec.{field}.revision: a folder has none; remove it")
    if clip := spec.embedder.open_clip:
        if clip.pretrained:
            clip.pretrained = _path_or_name(clip.pretrained, base, "embedder.openClip.pretrained")
        elif clip.model.startswith("local-dir:"):
            path = clip.model.removeprefix("local-dir:")
            clip.model = "local-dir:" + _existing(path, base, "embedder.openClip.model")
    for name, path in spec.llm.templates:
        if path:
            setattr(spec.llm.templates, name, _existing(path, base, f"llm.templates.{name}"))
