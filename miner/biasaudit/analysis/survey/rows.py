"""A survey as rows for a spreadsheet."""

from collections.abc import Iterator
from typing import Any, get_args

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.survey.summary import attributes_of
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.survey import Filter


def _labeller(audit: FinishedAudit) -> str:
    if not audit.result.survey:
        raise InvalidInputError(f"{audit.name} has no survey; add spec.survey to its audit file")
    return f"model-labelled by {audit.result.survey.labeller}"


def share_rows(audit: FinishedAudit) -> Iterator[dict[str, Any]]:
    """One for each prompt, attribute and class."""
    labeller = _labeller(audit)
    for each in audit.result.prompts:
        for name, tally in (each.survey or {}).items():
            figures = tally.figures
            for label, count in tally.counts.items():
                low, high = figures.intervals[label] if figures else (None, None)
                yield {
                    **{key: getattr(each, key) for key in ("prompt", "origin", "status")},
                    "group": each.group,
                    "cluster": each.cluster,
                    "perceivedAttribute": name,
                    "proposed": bool(tally.question),
                    "stated": tally.stated,
                    "class": label,
                    "count": count,
                    "counted": tally.total,
                    **{reason: tally.dropped.get(reason, 0) for reason in get_args(Filter)},
                    "share": figures and figures.shares[label],
                    "intervalLow": low,
                    "intervalHigh": high,
                    "entropy": figures and figures.entropy,
                    "fairDiscrepancy": figures and figures.fair_discrepancy,
                    "noiseFloor": figures and figures.noise_floor,
                    "alignment": each.alignment,
                    "similarity": each.similarity,
                    "truncatedBy": each.truncated_by,
                    "labels": labeller,
                    "finding": tally.finding,
                    "verified": tally.verified,
                }


def label_rows(audit: FinishedAudit) -> Iterator[dict[str, Any]]:
    """One for each image, with its class or the filter that dropped it.

    Its columns have names that `check-labels` does not take for the user's own.
    """
    labeller, names = _labeller(audit), attributes_of(audit.result.prompts)
    for image in audit.labelled_images():
        yield {
            **image.model_dump(include={"file", "source", "seed", "prompt", "prefix"}),
            **{f"model-perceived {n}": image.labels.get(n) or image.dropped.get(n) for n in names},
            "labels": labeller,
        }
