"""What a version label means: one model, and which of its audits may serve as a baseline."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.folder_index import LABELS_PART
from biasaudit.store import handover
from biasaudit.store.handover import REVIEW_TAG
from biasaudit.store.records.manifest import OF_CODE, OF_SIZES, OF_TENSORS
from biasaudit.tracking.content import BASELINE_RUN_TAG

# The parameters that shape a model's images. Where its files lie is not among them.
_SHAPING = re.compile(
    r"model\.(?:\w+\.(?:variant|options)|mlflow\.base\..*|mitigation\.(?!\w+\.(?:llm|endpoint)\.).*)"
)
URI_PARAMETER = "model.mlflow.uri"


def is_audit(run: Any) -> bool:
    return run.info.lifecycle_stage == "active" and handover.COMPLETE_TAG in run.data.tags


@dataclass(frozen=True)
class Fingerprint:
    revision: str
    settings: Mapping[str, str]

    @classmethod
    def of(cls, revision: str, parameters: Mapping[str, str]) -> "Fingerprint":
        settings = {key: value for key, value in parameters.items() if _SHAPING.fullmatch(key)}
        scales = re.findall(r'"scale": ([^,}]+)', parameters.get("model.diffusers.loras", ""))
        return cls(revision.partition(LABELS_PART)[0], settings | {"scales": " ".join(scales)})

    @property
    def kind(self) -> str:
        """What its revision is of. Empty for files."""
        return next(filter(self.revision.startswith, (OF_CODE, OF_SIZES, OF_TENSORS)), "")

    def differs_from(self, other: "Fingerprint") -> bool:
        return self.kind == other.kind and self != other


@dataclass(frozen=True)
class Labelled:
    """A finished audit that a label names."""

    run_id: str
    tags: Mapping[str, str]
    fingerprint: Fingerprint
    uri: str | None = None
    """Of the audited model, if it is in MLflow."""

    @classmethod
    def of(cls, run: Any) -> "Labelled":
        tags, parameters = run.data.tags, run.data.params
        fingerprint = Fingerprint.of(tags.get("biasaudit.model_revision", ""), parameters)
        return cls(run.info.run_id, tags, fingerprint, parameters.get(URI_PARAMETER))

    @property
    def is_approved(self) -> bool:
        return self.tags.get(REVIEW_TAG) == "approved"

    @property
    def namespace(self) -> str | None:
        return self.tags.get(handover.NAMESPACE_TAG)

    @property
    def has_regressed(self) -> bool:
        only_limits = self.tags.get(handover.CAUSE_TAG) == "OverLimit"
        return self.tags.get(handover.VERDICT_TAG) == "regressed" and not only_limits

    @property
    def objection(self) -> str | None:
        """Why it is no baseline unless its run id is given."""
        if review := self.tags.get(REVIEW_TAG):
            return None if review == "approved" else "was rejected"
        return "regressed" if self.has_regressed else None

    @property
    def is_sound(self) -> bool:
        return REVIEW_TAG in self.tags or self.tags.get(handover.VERDICT_TAG, "pass") == "pass"

    def rules_out(self, other: "Labelled") -> bool:
        """Whether an objection to this audit also bars `other`, an audit of the same model."""
        if not self.objection or other.is_approved:
            return False
        if self.tags.get(BASELINE_RUN_TAG) == other.run_id and self.has_regressed:
            return False  # so the model changed under its label, as a hosted one can
        passed_comparison = BASELINE_RUN_TAG in other.tags and other.is_sound
        return REVIEW_TAG in self.tags or not passed_comparison


def require_one_model(audits: Sequence[Labelled], title: str) -> None:
    if len(namespaces := sorted({str(each.namespace) for each in audits})) > 1:
        raise InvalidInputError(
            f"{title} has audits in the namespaces {', '.join(namespaces)}; give the run id that "
            "you mean"
        )
    for one in audits:
        if other := next((e for e in audits if e.fingerprint.differs_from(one.fingerprint)), None):
            raise InvalidInputError(
                f"{title} names two different models, those of the runs {one.run_id} and "
                f"{other.run_id}; give the run id that you mean, or delete the other run"
            )


def allowed_among(audits: Sequence[Labelled], title: str) -> list[Labelled]:
    """Return the audits of one model that no other rules out as a baseline. Raise if none is."""
    allowed = [each for each in audits if not any(one.rules_out(each) for one in audits)]
    if not allowed:
        barred = next(each for each in audits if each.objection)
        raise InvalidInputError(
            f"spec.compare.baseline: the audit of {title} {barred.objection}, so it is no "
            f"baseline. Approve it with `biasaudit review`, or give its run id, {barred.run_id}"
        )
    return allowed


def baseline_among(audits: Sequence[Labelled], title: str) -> str:
    """Choose the newest audit that passed, or a worse model could pass against its own audit."""
    require_one_model(audits, f"spec.compare.baseline: {title}")
    allowed = allowed_among(audits, title)
    # A Python object may be anything, so it cannot take a label from a model's files.
    allowed.sort(key=lambda each: each.fingerprint.kind in (OF_CODE, OF_TENSORS))
    return next((each for each in allowed if each.is_sound), allowed[0]).run_id
