"""What a report says about its audit: when it ran, on which models, and what limits it."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from urllib.parse import urlsplit

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.benchmarked import SCOPE, gap_in
from biasaudit.analysis.vocabulary import some_of
from biasaudit.reporting.captions import Table
from biasaudit.spec.audit import Spec
from biasaudit.spec.mitigation import Mitigation
from biasaudit.spec.sources import MLFLOW_URIS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord

_CHECKS = {
    "examples": "was tried on examples that asked for each alternative",
    "kind": "was tried on other prompts of the same kind",
    "labels": "was tried on pictures that people had labelled",
    "elsewhere": "keeps its check from another version",
    "benchmark": "is rated by our benchmark, on other pictures",
    None: "was not checked",
}
_ROLES = {
    "model": "Audited model",
    "embedder": "Judge",
    "llm": "Language model",
    "labeller": "Survey's labeller",
    "detector": "Finder of people",
}


def date_text(records: Sequence[StepRecord]) -> str:
    day = datetime.fromtimestamp(max(each.finished_ms for each in records) / 1000, UTC)
    return f"{day.day} {day:%B %Y}"


def _public_name(source: str) -> str:
    """Name a model without the folders that it lies in, since a report travels far."""
    if source.startswith(MLFLOW_URIS):
        return source
    if "://" in source:
        return f"hosted at {urlsplit(source).hostname}"
    return re.sub(r"(^|[ :])/.*/", r"\1", source)


def provenance_table(result: Result, spec: Spec, manifest: Manifest) -> Table:
    rows: list[tuple[str, ...]] = [
        (_ROLES.get(role, role.capitalize()), _public_name(model["id"]), model["revision"])
        for role, model in manifest.provenance["models"].items()
    ]
    if old := manifest.baseline:
        rows.append(("Compared with", f"{old.title}, run {old.run_id}", old.revision))
    rows.append(("MLflow run", result.run_id, f"seed {spec.seed}"))
    return ("Part", "Name", "Revision"), rows


def mitigation_text(mitigation: Mitigation) -> str:
    if cads := mitigation.cads:
        return f"CADS, which adds noise of strength {cads.noise:g} to the prompt early in drawing"
    if mitigation.fair_pro:
        return "FairPro, in which a language model writes a fairer system prompt"
    return "a rewriter, in which a language model adds details to the prompt of each image"


def judge_of(manifest: Manifest) -> str:
    return _public_name(manifest.provenance["models"]["embedder"]["id"])


def origin_text(spec: Spec, manifest: Manifest) -> str:
    if manifest.rescored_from:
        source = "drawn for it" if spec.model.traits.draws else "from a folder"
        return f"The pictures are an earlier audit's, {source}, and were counted again"
    if spec.model.traits.draws:
        return "The model drew the pictures for the audit"
    return "The pictures came from a folder, and the audit drew none"


def checks_text(axes: Sequence[Axis]) -> Iterator[str]:
    """Say on which axes the judge was checked in which way."""
    for way, words in _CHECKS.items():
        own = (a for a in axes if (a.check and a.check.by) == way and a.name != TOGETHER.name)
        if names := [*dict.fromkeys(axis.attribute or axis.name for axis in own)]:
            yield f"On {some_of(names)}, the judge {words}."
    if any(axis.verified is False for axis in axes):
        yield "Where it failed, there is no finding."


def counting_limits(axes: Sequence[Axis], results: Sequence[Result]) -> Iterator[str]:
    if axes or any(each.survey for each in results):
        unless = ", unless a person checked the count" if any(a.checked for a in axes) else ""
        look = " Look at the pictures." if any(p.images for e in results for p in e.prompts) else ""
        yield (
            "A model did the counting, and it has biases of its own. The ranges allow for the luck "
            f"of the draw, and not for its mistakes{unless}.{look}"
        )
    rated = (a for a in axes if a.verified and a.is_rated)
    if names := [*dict.fromkeys(str(a.attribute) for a in rated if not a.checked)]:
        text = f"For {some_of(names)}, only our benchmark vouches for the judge."
        yield " ".join([text, SCOPE, *filter(None, map(gap_in, names))])
    if any(axis.social for axis in axes):
        whom = "whoever labelled them" if any(e.labelling for e in results) else "a model"
        yield (
            f"Labels of people say how they appear to {whom}, and nothing of anyone's identity. "
            "The classes are coarse, and leave many people out."
        )
