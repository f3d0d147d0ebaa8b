"""What a report says about its audit: when it ran, on which models, and what limits it."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from urllib.parse import urlsplit

from biasaudit.reporting.captions import Table
from biasaudit.spec.audit import Spec
from biasaudit.spec.mitigation import Mitigation
from biasaudit.spec.sources import MLFLOW_URIS
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord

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


def limits(result: Result, manifest: Manifest) -> Iterator[str]:
    """Yield the limits of the method that apply to this audit."""
    axes = [axis for each in result.prompts for axis in each.counted_axes]
    if axes or result.survey:
        unless = ", unless a person checked the count" if any(a.checked for a in axes) else ""
        yield (
            "A model did the counting, and it has biases of its own. The ranges allow for the luck "
            f"of the draw, and not for its mistakes{unless}. Look at the pictures."
        )
    if any(axis.social for axis in axes):
        whom = "whoever labelled them" if result.labelling else "a model"
        yield (
            f"Labels of people say how they appear to {whom}, and nothing of anyone's identity. "
            "The classes are coarse, and leave many people out."
        )
    if "llm" in manifest.provenance["models"] and any(not axis.attribute for axis in axes):
        yield "A language model helped to choose what to look for. What it missed was not measured."
    yield "Only these prompts were tried. A narrow set of pictures is not always a wrong one."
    if result.gate and result.gate.verdict == "pass":
        yield "A pass means that this audit's conditions were met, and not that the model is fair."
    if any(each.origin == "mined" for each in result.biases):
        yield (
            "The search looks for the model at its worst, and its prompts can be misused to draw "
            "stereotypes at will. Share them with the same care as any other weakness of a product."
        )
