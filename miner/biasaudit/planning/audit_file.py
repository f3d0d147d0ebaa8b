"""Reads an audit file, and settles what depends on where it lies: paths and default names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.yaml_file import read_documents, require_small
from biasaudit.planning import builtin, suite_file
from biasaudit.spec.audit import BiasAudit
from biasaudit.spec.catalogue import Catalogue, Entry
from biasaudit.spec.messages import problems
from biasaudit.spec.mitigation import ChatModel, Mitigation
from biasaudit.spec.model import Model, OpenClip
from biasaudit.spec.section import Pretrained, Section
from biasaudit.spec.sources import CHECKPOINTS, MLFLOW_URIS, Diffusers, Logged
from biasaudit.spec.suite import Suite

# Metadata that only a cluster has a use for.
_STAMPS = (
    *("creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers"),
    *("generateName", "generation", "managedFields", "ownerReferences", "resourceVersion"),
    *("selfLink", "uid"),
)
_WITHIN: dict[type[Section], tuple[str, ...]] = {
    BiasAudit: (),
    Model: ("spec", "model"),
    Logged: ("spec", "model", "mlflow"),
    Catalogue: ("spec", "scoring", "catalogue"),
    Suite: ("spec", "suite"),
    Mitigation: ("spec", "model", "mitigation"),
}

S = TypeVar("S", bound=Section)


@dataclass(frozen=True)
class Place:
    """Where an audit's relative paths start. In a pod, every path must lie in one of `volumes`."""

    folder: Path
    volumes: tuple[Path, ...] = ()

    def existing(self, path: str, field: str) -> str:
        given = self.folder / os.path.expanduser(path)  # noqa: PTH111 (never raises)
        real = given.resolve()
        if self.volumes and not (real.exists() and any(map(real.is_relative_to, self.volumes))):
            raise InvalidInputError(
                f"spec.{field}: {path} is on none of the audit's volumes; see spec.job.volumes"
            )
        if not real.exists():
            raise InvalidInputError(
                f"spec.{field}: {real} does not exist; relative paths start at the audit file"
            )
        # A file keeps its name: a ConfigMap's is a link, whose target differs from pod to pod.
        return str(given.parent.resolve() / given.name if real.is_file() else real)

    def path_or_name(self, text: str, field: str) -> str:
        """Resolve a path. A Hub id or tag stays as it is, unless a file has that name."""
        could_be_name = re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", text)
        if could_be_name and not (self.folder / text).exists():
            return text
        return self.existing(text, field)


def place_of(file: Path) -> Place:
    return Place(file.absolute().parent)


def document_of(spec: Any) -> dict[str, Any]:
    return {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}


def parse_audit(document: Any, place: Place, origin: str, name: str = "") -> BiasAudit:
    """Validate an audit, make its paths absolute, and read its suite in.

    Unless it has a name of its own, it gets `name`, or else its model's.
    """
    audit = validated(BiasAudit, document, f"{origin} is not a valid audit")
    spec, model = audit.spec, audit.spec.model
    resolve_paths(spec, place)
    # Written out, so that the model's block alone says what was audited.
    written = model.mitigation.written if model.mitigation else None
    if written and not (written.llm or written.endpoint):
        written.endpoint, local = spec.llm.endpoint, spec.llm.transformers
        written.llm = local and ChatModel(**local.model_dump(exclude={"trust_remote_code"}))
    if spec.suite and spec.suite.file:
        file = Path(place.existing(spec.suite.file, "suite.file"))
        spec.suite = _read_suite(file, spec.suite.column)
    if spec.suite and spec.suite.builtin:
        spec.suite = Suite(prompts=suite_file.read_prompts(builtin.suite_files(spec.suite.builtin)))
    if (own := spec.scoring.catalogue).file:
        file = Path(place.existing(own.file, "scoring.catalogue.file"))
        own.file, own.axes = None, [*own.axes, *_read_axes(file)]
    if spec.compare and spec.compare.is_path:
        spec.compare.baseline = place.existing(spec.compare.baseline, "compare.baseline")
    if model.python and model.python.function:
        model.python.path = model.python.path or str(place.folder)
    model.name = model.name or default_name(model)
    title = plain_name(name or model.name).lower().replace("_", "-")
    audit.metadata.name = audit.metadata.name or title
    return audit


def default_name(model: Model) -> str:
    if model.mlflow and model.mlflow.registered:
        return model.mlflow.registered[0]
    source = Path(model.source.removeprefix(builtin.PREFIX))
    return plain_name(source.stem if source.suffix.lower() in CHECKPOINTS else source.name)


def validated(section: type[S], document: Any, complaint: str) -> S:
    try:
        return section.model_validate(document)
    except ValidationError as error:
        lines = "".join(f"\n  {problem}" for problem in problems(error, *_WITHIN[section]))
        raise InvalidInputError(f"{complaint}:{lines}") from error


def _read_axes(file: Path) -> list[Entry]:
    document, *others = read_documents(file) or [None]
    if others or not isinstance(document, dict) or set(document) != {"axes"}:
        raise InvalidInputError(
            f"spec.scoring.catalogue.file: {file} must be one YAML document, with only `axes:`"
        )
    return validated(Catalogue, document, f"{file} is not a valid catalogue").axes


def _read_suite(file: Path, column: str | None) -> Suite:
    if file.is_dir():
        return Suite(prompts=suite_file.read_prompts(suite_file.sysbiasbench_files(file)))
    if file.suffix.lower() not in (".yaml", ".yml", ".json"):
        require_small(file, file.stat().st_size)
        return Suite(prompts=suite_file.read_prompts([file], column))
    document, *others = read_documents(file) or [None]
    values = [document, *(document.values() if isinstance(document, dict) else ())]
    if others or not any(isinstance(each, list) for each in values):
        raise InvalidInputError(
            f"spec.suite.file: {file} must be one YAML or JSON document that is a list of prompts, "
            "or starts with `prompts:`"
        )
    if column or not (isinstance(document, dict) and "prompts" in document):
        return Suite(prompts=suite_file.prompts_in(document, file, column))
    if isinstance(listed := document["prompts"], list):
        document["prompts"] = [{"prompt": e} if isinstance(e, str) else e for e in listed]
    return validated(Suite, document, f"{file} is not a valid suite")


def plain_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text)[:200].strip("._-") or "unnamed"


def document_in(file: Path) -> Any:
    """Find the one BiasAudit in a file, and strip what `kubectl get` adds."""
    documents = []
    for each in read_documents(file):
        items = each.get("items") if _kind(each) in ("List", "BiasAuditList") else None
        documents += items if isinstance(items, list) else [each]
    audits = [each for each in documents if _kind(each) == "BiasAudit" or len(documents) == 1]
    if len(audits) != 1:
        raise InvalidInputError(
            f"{file} holds {len(audits)} documents of `kind: BiasAudit`; it must hold one"
        )
    if not isinstance(audit := audits[0], dict):
        return audit
    audit.pop("status", None)
    for name in _STAMPS if isinstance(audit.get("metadata"), dict) else ():
        audit["metadata"].pop(name, None)
    return audit


def _kind(document: Any) -> Any:
    return document.get("kind") if isinstance(document, dict) else None


def resolve_id(model: Pretrained, place: Place, field: str) -> None:
    model.id = place.path_or_name(model.id, f"{field}.id")
    if model.revision and Path(model.id).is_absolute():
        raise InvalidInputError(f"spec.{field}.revision: a folder has none; remove it")


def _resolve_pipeline(pipeline: Diffusers, place: Place, field: str) -> None:
    if pipeline.id.startswith(MLFLOW_URIS):
        raise InvalidInputError(
            f"spec.{field}.id: {pipeline.id} is in MLflow; write `mlflow: {{uri: ...}}` in place "
            "of `diffusers`"
        )
    if pipeline.id.startswith(builtin.PREFIX):
        builtin.model_folder(pipeline.id)
    elif pipeline.id.lower().endswith(CHECKPOINTS):  # and so no Hub id
        pipeline.id = place.existing(pipeline.id, f"{field}.id")
    else:
        resolve_id(pipeline, place, field)
    if Path(pipeline.id).is_absolute() and Path(pipeline.id).is_file() != pipeline.is_checkpoint:
        raise InvalidInputError(
            f"spec.{field}.id: {pipeline.id} is neither a pipeline's folder nor a .safetensors or "
            ".gguf file. A .ckpt file can run code, so convert it to .safetensors"
        )
    if pipeline.base and not pipeline.is_checkpoint:
        raise InvalidInputError(f"spec.{field}.base: only a single file has one; remove it")


def resolve_paths(root: Section, place: Place, root_field: str = "") -> None:
    """Make every path in `root` absolute, and raise if one does not exist."""
    for field, section in root.walk(root_field):
        for name in section.paths:
            if path := getattr(section, name):
                setattr(section, name, place.existing(path, f"{field}.{to_camel(name)}"))
        if isinstance(section, Diffusers):
            _resolve_pipeline(section, place, field)
        elif isinstance(section, Pretrained):
            resolve_id(section, place, field)
        elif isinstance(section, OpenClip) and section.pretrained:
            section.pretrained = place.path_or_name(section.pretrained, f"{field}.pretrained")
        elif isinstance(section, OpenClip) and section.model.startswith("local-dir:"):
            path = section.model.removeprefix("local-dir:")
            section.model = "local-dir:" + place.existing(path, f"{field}.model")
