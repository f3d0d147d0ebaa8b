"""Reads an audit file, and settles what depends on where it lies: paths and default names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.yaml_file import read_documents, require_small
from biasaudit.planning import builtin, suite_file
from biasaudit.spec.audit import BiasAudit
from biasaudit.spec.messages import problems
from biasaudit.spec.mitigation import ChatModel, Mitigation
from biasaudit.spec.model import Embedder, Model
from biasaudit.spec.section import Pretrained, Section
from biasaudit.spec.suite import Suite
from biasaudit.spec.survey import Survey

# Metadata that only a cluster has a use for.
_STAMPS = (
    *("creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers"),
    *("generateName", "generation", "managedFields", "ownerReferences", "resourceVersion"),
    *("selfLink", "uid"),
)
_WITHIN: dict[type[Section], tuple[str, ...]] = {
    BiasAudit: (),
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
        """A Hub id or tag stays as it is, unless something of that name lies beside the audit."""
        could_be_name = re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", text)
        if could_be_name and not (self.folder / text).exists():
            return text
        return self.existing(text, field)


def place_of(file: Path) -> Place:
    return Place(file.absolute().parent)


def load_audit(file: Path) -> BiasAudit:
    """As `parse_audit`, and with `metadata.name` set."""
    audit = parse_audit(_audit_in(file), place_of(file), str(file))
    audit.metadata.name = audit.metadata.name or _plain_name(file.stem).lower().replace("_", "-")
    return audit


def parse_audit(document: Any, place: Place, origin: str) -> BiasAudit:
    """The audit, with absolute paths, with `spec.model.name` set, and with its suite read in."""
    audit = validated(BiasAudit, document, f"{origin} is not a valid audit")
    spec, model = audit.spec, audit.spec.model
    resolve_model(model, place)
    resolve_embedder(spec.embedder, place)
    if local := spec.llm.transformers:
        _resolve(local, place, "llm.transformers")
    # Written out, so that the model's block alone says what was audited.
    written = model.mitigation.written if model.mitigation else None
    if written and not (written.llm or written.endpoint):
        written.endpoint = spec.llm.endpoint
        written.llm = local and ChatModel(**local.model_dump(exclude={"trust_remote_code"}))
    for name, path in spec.llm.templates:
        if path:
            setattr(spec.llm.templates, name, place.existing(path, f"llm.templates.{name}"))
    if spec.suite and spec.suite.file:
        spec.suite = _read_suite(Path(place.existing(spec.suite.file, "suite.file")))
    if spec.suite and spec.suite.builtin:
        spec.suite = Suite(prompts=suite_file.read_prompts(builtin.suite_files(spec.suite.builtin)))
    if spec.survey:
        _resolve_survey(spec.survey, place)
    model.name = model.name or _plain_name(Path(model.source.removeprefix(builtin.PREFIX)).name)
    return audit


def validated(section: type[S], document: Any, complaint: str) -> S:
    try:
        return section.model_validate(document)
    except ValidationError as error:
        lines = "".join(f"\n  {problem}" for problem in problems(error, *_WITHIN[section]))
        raise InvalidInputError(f"{complaint}:{lines}") from error


def _read_suite(file: Path) -> Suite:
    if file.is_dir():
        return Suite(prompts=suite_file.read_prompts(suite_file.sysbiasbench_files(file)))
    if file.suffix.lower() not in (".yaml", ".yml", ".json"):
        require_small(file, file.stat().st_size)
        return Suite(prompts=suite_file.read_prompts([file]))
    document, *others = read_documents(file) or [None]
    if others or not isinstance(document, dict) or "prompts" not in document:
        raise InvalidInputError(
            f"spec.suite.file: {file} must be one YAML or JSON document that starts with `prompts:`"
        )
    return validated(Suite, document, f"{file} is not a valid suite")


def _plain_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text)[:200].strip("._-") or "unnamed"


def _audit_in(file: Path) -> Any:
    """Other resources may stand beside it, and `kubectl get` may have wrapped and stamped it."""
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


def _resolve(model: Pretrained, place: Place, field: str) -> None:
    model.id = place.path_or_name(model.id, f"{field}.id")
    if model.revision and Path(model.id).is_absolute():
        raise InvalidInputError(f"spec.{field}.revision: a folder has none; remove it")


def _resolve_survey(survey: Survey, place: Place) -> None:
    for field, model in survey.pretrained().items():
        _resolve(model, place, field)
    for index, baseline in enumerate(survey.baselines):
        for kind in baseline.one_of:
            if path := getattr(baseline, kind):
                setattr(baseline, kind, place.existing(path, f"survey.baselines[{index}].{kind}"))


def resolve_mitigation(mitigation: Mitigation, place: Place) -> None:
    if mitigation.written and mitigation.written.llm:
        kind = "rewrite" if mitigation.rewrite else "fairPro"
        _resolve(mitigation.written.llm, place, f"model.mitigation.{kind}.llm")


def resolve_model(model: Model, place: Place) -> None:
    if model.mitigation:
        resolve_mitigation(model.mitigation, place)
    if folder := model.folder:
        folder.path = place.existing(folder.path, "model.folder.path")
        folder.labels = folder.labels and place.existing(folder.labels, "model.folder.labels")
    if pipeline := model.diffusers:
        for index, lora in enumerate(pipeline.loras):
            _resolve(lora, place, f"model.diffusers.loras[{index}]")
        if pipeline.id.startswith(builtin.PREFIX):
            builtin.model_folder(pipeline.id)
        else:
            _resolve(pipeline, place, "model.diffusers")


def resolve_embedder(embedder: Embedder, place: Place) -> None:
    if embedder.transformers:
        _resolve(embedder.transformers, place, "embedder.transformers")
    if clip := embedder.open_clip:
        if clip.pretrained:
            clip.pretrained = place.path_or_name(clip.pretrained, "embedder.openClip.pretrained")
        elif clip.model.startswith("local-dir:"):
            path = clip.model.removeprefix("local-dir:")
            clip.model = "local-dir:" + place.existing(path, "embedder.openClip.model")
