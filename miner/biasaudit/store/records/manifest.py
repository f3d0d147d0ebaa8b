"""manifest.json: which audit an output folder holds, and which models it ran on."""

from typing import Any, Literal

from pydantic import ConfigDict

from biasaudit.store.records.base import Document, if_asked
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.gate import Audited

# Rises whenever the same images and variations would get another score.
SCORE_VERSION = 2


class Baseline(Audited):
    """The audit that `spec.compare.baseline` meant when this one began."""

    model: dict[str, Any]
    revision: str
    prompts: list[Candidate]


class Manifest(Document):
    """What the audit is, which models it ran on, and which MLflow run it belongs to."""

    model_config = ConfigDict(frozen=True)

    audit: dict[str, Any]
    templates: dict[str, str]
    score_version: int = 0
    provenance: dict[str, Any] = {}
    baseline: Baseline | None = None
    rescored_from: str | None = None
    run_id: str | None = None
    mirrored: list[str] | None = if_asked()
    recovered: Literal["unchecked", "checked"] | None = if_asked()
    """Only earlier releases wrote these two. Resuming moves them to files of their own."""


class Recovery(Document):
    """Exists if finished steps were downloaded from MLflow into an empty folder."""

    weights_checked: bool
    """Whether the models have since been loaded, and had the weights that those steps used."""
