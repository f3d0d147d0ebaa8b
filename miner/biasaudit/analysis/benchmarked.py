"""What our benchmark on real images found for each embedder and axis."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

from biasaudit.analysis.thresholds import REST_LEAD, UNMEASURED_LEAD, UNUSUAL_LEAN
from biasaudit.store.records.counts import Axis

_FOUND = yaml.safe_load(Path(__file__).with_name("benchmarked.yaml").read_bytes())
SCOPE = (
    "Its pictures are mostly photo-like, and of one adult. It says little or nothing of groups, "
    "children, covered faces, drawings, or the style of a model that it lacks."
)


@dataclass(frozen=True)
class Benchmarked:
    passed: bool | None = None
    lean: dict[str, float] = field(default_factory=dict)
    """Logits that are taken off an alternative, whatever the image."""
    lead: float | None = None
    """Logits by which an alternative must beat the rest's captions, or else the mean of all."""
    overlooks: list[str] = field(default_factory=list)
    """Alternatives of which it found too few for their absence to mean anything."""
    gap: str = ""
    """What a reader must know of that."""


def gap_in(attribute: str) -> str:
    return " ".join(filter(None, (own.get(attribute, {}).get("gap") for own in _FOUND.values())))


def benchmarked(axis: Axis, judge: str) -> Benchmarked:
    """Return what is known of this judge. A user's own captions were never measured."""
    is_ours = axis.is_built_in or axis.catalogued
    if is_ours and (found := _FOUND.get(judge, {}).get(axis.attribute)):
        return Benchmarked(**found)
    if not axis.is_extra:
        return Benchmarked(lead=REST_LEAD if axis.rest else None)
    unusual = [each for each in axis.words if axis.usual and each not in axis.usual]
    lean = dict.fromkeys(unusual, UNUSUAL_LEAN)
    return Benchmarked(lean=lean, lead=None if axis.verified else UNMEASURED_LEAD)
