"""Tests a judge on images whose answers are known, and measures its lean.

An embedder likes some wordings better than others, whatever the image, and that lean is mostly a
constant for each alternative. So each alternative's mean logit over a balanced set of examples is
taken off. Each example is then judged by a correction that was worked out without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import torch
from torch import Tensor

from biasaudit.analysis.thresholds import COPY, FLOOR_PART, MARGIN, PASSING_RECALL, PROMISING_RECALL
from biasaudit_kernels.reference import choose, cosines


@dataclass(frozen=True)
class Evidence:
    """What the judge makes of the examples. Each list has an entry for each alternative."""

    logits: Sequence[Tensor]
    """[alternatives, examples]"""
    looks: Sequence[Tensor]
    """The examples' embeddings, [examples, width]."""
    prompt_logits: Sequence[Tensor] | None = None
    """Of the bare prompt, [examples]. Given if an image may show none of the alternatives."""
    margin: float = MARGIN
    correctable: bool = True
    """False for a judge that gives only an answer, as a vision-language model does."""


@dataclass(frozen=True)
class Calibration:
    offsets: list[float | None]
    right: list[int]
    sizes: list[int]
    floor: float | None = None

    @property
    def recall(self) -> float:
        """The lowest recall among the alternatives that are not set aside."""
        rows = zip(self.offsets, self.right, self.sizes, strict=True)
        return min(right / size for offset, right, size in rows if offset is not None)

    @property
    def passed(self) -> bool:
        return self.recall >= PASSING_RECALL

    @property
    def doubtful(self) -> bool:
        """Whether more examples could change the outcome."""
        return PROMISING_RECALL <= self.recall < 1


def judged(evidence: Evidence, kept: Sequence[int], corrected: bool) -> Calibration:
    """Test the judge on the examples, with only the `kept` alternatives to choose from."""
    logits = [evidence.logits[k][list(kept)].double() for k in kept]
    lean = torch.stack([each.mean(1) for each in logits]).mean(0) * corrected
    offsets: list[float | None] = [None] * len(evidence.logits)
    right = [0] * len(offsets)
    for row, (k, own) in enumerate(zip(kept, logits, strict=True)):
        # How the lean moves if that example is left out.
        shift = (own.mean(1, keepdim=True) - own) / (own.shape[1] - 1) / len(kept) * corrected
        right[k] = int((choose(own - lean[:, None] - shift, evidence.margin) == row).sum())
        offsets[k] = round(float(lean[row]), 3)
    floor = None
    if evidence.prompt_logits:
        plain = [float(evidence.prompt_logits[k].mean()) for k in kept]
        lifts = torch.stack([e.mean(1) - lean - p for e, p in zip(logits, plain, strict=True)])
        others = float(lifts[~torch.eye(len(kept), dtype=torch.bool)].mean())
        least = float(lifts.diagonal().min())
        floor = round(min(others + FLOOR_PART * (least - others), least - evidence.margin), 3)
    return Calibration(offsets, right, [each.shape[1] for each in evidence.logits], floor)


def on_drawn(evidence: Evidence, kept: Sequence[int]) -> Calibration:
    """Test the corrected judge on drawn examples, and refuse a correction that is too large.

    Asked for a woman, a model may draw slightly less masculine men. A large correction would tell
    those from its other men, and call them women. So where the lean between two alternatives is
    larger than the gap between their examples, the one that it would help has none right.
    """
    found = judged(evidence, kept, evidence.correctable)
    for k, other in permutations(kept, 2):
        examples = evidence.logits[k], evidence.logits[other]
        on_own, on_others = (float((each[k] - each[other]).mean()) for each in examples)
        if -(on_own + on_others) / 2 > max(on_own - on_others, 0):
            found.right[k] = 0
    return found


def calibrate(evidence: Evidence, needs_all: bool = False) -> Calibration:
    """Calibrate the judge on drawn examples, which are wrong where the model did not obey.

    An alternative that fails, and whose examples look like the others', was not drawn. It is set
    aside and the rest are tried again. One that fails and looks different was drawn and misread,
    and then the whole axis fails. So it does if it `needs_all`.
    """
    kept = list(range(len(evidence.logits)))
    first = latest = on_drawn(evidence, kept)
    while not (latest.passed or needs_all) and len(kept) > 2:
        failing = [k for k in kept if latest.right[k] < PASSING_RECALL * latest.sizes[k]]
        worst = min(failing, key=lambda k: _support(evidence.logits[k], k))
        if _look_distinct(evidence.looks, worst):
            break
        kept.remove(worst)
        latest = on_drawn(evidence, kept)
    return latest if latest.passed else first


def _support(logits: Tensor, row: int) -> float:
    """How near an alternative comes to winning on its own examples, before any correction."""
    return float((logits[row] - logits.amax(0)).mean())


def _look_distinct(looks: Sequence[Tensor], k: int) -> bool:
    """Whether most of these examples are more like each other than like any other example."""
    own, others = looks[k], torch.cat([each for i, each in enumerate(looks) if i != k])
    nearest_own, to_others = cosines(own, own).fill_diagonal_(-1).amax(1), cosines(own, others)
    nearest_other = to_others.amax(1)
    is_copy = 1 - nearest_other < COPY * (1 - to_others.amin(1))
    return bool(((nearest_own > nearest_other) & ~is_copy).float().mean() > 0.5)
