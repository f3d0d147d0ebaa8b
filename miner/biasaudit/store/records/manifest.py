"""manifest.json: which audit an output folder holds, and which models it ran on."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.audit import BiasAudit
from biasaudit.store.records.base import Document, if_asked, if_true
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.gate import Audited, Hold
from biasaudit.store.records.history import History

# Rises whenever the same images and variations would get another score.
SCORE_VERSION = 4
# How a revision starts if it is not of a model's files, and so cannot be set against theirs.
OF_CODE, OF_TENSORS, OF_SIZES = "code:", "tensors:", "listing:"  # the last: folders in format 1


class Baseline(Audited):
    """The audit that `spec.compare.baseline` meant when this one began."""

    model: dict[str, Any]
    revision: str
    prompts: list[Candidate]
    history: History | None = if_asked()
    alias_holder: str | None = if_asked()
    """The URI of the version that had `aliasOnPass` then."""
    holds: list[Hold] = []
    is_labelled: bool = if_true()

    def covered(self, prompt: str) -> list[str]:
        return self.history.covered.get(prompt, []) if self.history else []


class Manifest(Document):
    """What the audit is, which models it ran on, and which MLflow run it belongs to."""

    model_config = ConfigDict(frozen=True)

    audit: dict[str, Any]
    templates: dict[str, str]
    score_version: int = 0
    provenance: dict[str, Any] = {}
    baseline: Baseline | None = None
    holds: list[Hold] = Field([], exclude_if=lambda holds: not holds)
    """As of the audit's latest verdict."""
    rescored_from: str | None = None
    run_id: str | None = None
    mirrored: list[str] | None = if_asked()
    recovered: Literal["unchecked", "checked"] | None = if_asked()
    """Only format 1's release wrote these two. Its audits do not resume under the present score."""


class Recovery(Document):
    """Exists if finished steps were downloaded from MLflow into an empty folder."""

    weights_checked: bool = True


def field_of(role: str) -> str:
    """Where the audit file names one of the provenance's models."""
    return f"spec.{role}" if role in ("model", "embedder", "llm") else f"spec.survey.{role}"


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}")
    elif old != new:
        yield path


def manifest_differences(old: Manifest, new: Manifest) -> list[str]:
    """List the differences that would change a result. Weights count once both have loaded them."""
    models = [each.provenance.get("models", {}) for each in (old, new)]
    return [
        *_differences(audit_of(old).spec.essentials(), audit_of(new).spec.essentials(), "spec"),
        *_differences(old.score_version, new.score_version, "the version of the score"),
        *_differences(old.rescored_from, new.rescored_from, "the audit that it scores again"),
        # A later release may have more.
        *(f"spec.llm.templates.{k}" for k, v in old.templates.items() if new.templates.get(k) != v),
        *(
            f"the weights of {field_of(role)}"
            for role in sorted(models[0].keys() & models[1].keys())
            if models[0][role]["revision"] != models[1][role]["revision"]
        ),
    ]


def audit_of(manifest: Manifest) -> BiasAudit:
    """Parse the manifest's audit, which fills in fields that an earlier release lacked."""
    try:
        return BiasAudit.model_validate(manifest.audit)
    except ValidationError as error:
        raise InvalidInputError(
            "The stored manifest.json holds an audit that this release cannot read",
            "Upgrade biasaudit, or choose another --output",
        ) from error
