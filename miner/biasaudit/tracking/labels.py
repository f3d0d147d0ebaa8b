"""What a version label means: one model, and which of its audits may serve as a baseline."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.folder_index import LABELS_PART
from biasaudit.store import handover
from biasaudit.store.handover import REVIEW_TAG, like
from biasaudit.store.records.manifest import OF_CODE, OF_SIZES, OF_TENSORS
from biasaudit.tracking.client import MISSING, tolerating
from biasaudit.tracking.content import BASELINE_RUN_TAG, VERSION_TAG
from biasaudit.tracking.registry import versions_for

# The parameters that shape a model's images. Where its files lie is not among them.
_SHAPING = re.compile(
    r"model\.(?:\w+\.(?:variant|options)|mlflow\.base\..*|mitigation\.(?!\w+\.(?:llm|endpoint)\.).*)"
)
_URI = "model.mlflow.uri"
_NUMBER = re.compile("[1-9][0-9]{0,8}")  # as a registry writes one, in 32 bits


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
        return cls(run.info.run_id, tags, fingerprint, parameters.get(_URI))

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


def newest_labels(client: Any, name: str, count: int, namespace: str | None = None) -> list[str]:
    labels: list[str] = []
    for version in versions_for(client, name):
        is_seen = not namespace or version.tags.get(handover.NAMESPACE_TAG) == namespace
        if is_seen and (label := version.tags.get(VERSION_TAG)) and label not in labels:
            labels.append(label)
        if len(labels) == count:
            break
    return labels


def labelled(
    client: Any, name: str, label: str, numbers: bool = True, namespace: str | None = None
) -> list[Labelled]:
    """Find a label's audits, newest first. With `numbers`, a registry number serves as a label.

    A namespace has only its own. Outside a cluster, a namespace's serve if there are no others.
    """
    condition = f"tags.`{VERSION_TAG}` LIKE '{like(label)}'"
    similar = versions_for(client, name, condition) if label else ()
    named = [each for each in similar if each.tags[VERSION_TAG] == label]
    if by_number := numbers and not named and _NUMBER.fullmatch(label):
        numbered = versions_for(client, name, f"version_number = {label}")
        named = [each for each in numbered if VERSION_TAG not in each.tags]
        # Format 1 numbered its audits under the model's own name, and those keep their numbers.
        named.sort(key=lambda each: each.name != name)
    found = []
    for run_id in dict.fromkeys(each.run_id for each in named if each.run_id):
        with tolerating(MISSING), tolerating("PERMISSION_DENIED"):  # as another team's may be
            run = client.get_run(run_id)
            if is_audit(run):  # and not one of the team's own versions
                found.append(Labelled.of(run))
    own = [each for each in found if each.namespace == namespace]
    found = own if own or namespace else found
    return found[:1] if by_number else found


def of_version(client: Any, uri: str, namespace: str | None) -> list[Labelled]:
    """Find the finished audits of a registered version, under any name or label, newest first."""
    experiments = [each.experiment_id for each in client.search_experiments(max_results=5000)]
    query = f"params.`{_URI}` LIKE '{like(uri)}' AND tags.`{handover.COMPLETE_TAG}` = 'true'"
    runs = client.search_runs(experiments, query, order_by=["attributes.start_time DESC"])
    plain = (r for r in runs if not any(k.startswith("model.mitigation.") for k in r.data.params))
    found = (each for each in map(Labelled.of, plain) if each.uri == uri)
    return [each for each in found if not namespace or each.namespace in (None, namespace)]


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
