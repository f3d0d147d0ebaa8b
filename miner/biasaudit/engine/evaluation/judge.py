"""The embedder as judge: gives each image one alternative of each axis, or `unclear`."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.calibration import MARGIN, Evidence
from biasaudit.analysis.questions import ETHNICITY, PEOPLES_AXES, benchmarked
from biasaudit.engine.evaluation.axes import names_peoples
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Task
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.models.labellers.zero_shot_labeller import Embed, class_embeddings
from biasaudit.models.protocols import Embedder
from biasaudit.spec.audit import Scoring
from biasaudit.store.records.counts import Axis, Check
from biasaudit_kernels import GapScores, gap_scores
from biasaudit_kernels.reference import choose, cosines

# With no examples to go by: an image cannot show a variation that fits it this many logits worse
# than the bare prompt does. Else the nearer of two absent alternatives would take every image.
PLAIN_FLOOR = -1.5
_QUESTIONS = {each.name: each for each in PEOPLES_AXES}


def adopt(axis: Axis, check: Check | None) -> None:
    axis.check, axis.verified = check, check.passed if check else None


def _offsets(axis: Axis) -> list[float]:
    given = axis.check.offsets if axis.check else []
    return [math.inf if each is None else each for each in given] or [0.0] * len(axis.variations)


class Judge:
    def __init__(self, embedder: Embedder, embed: Embed, scoring: Scoring) -> None:
        self._embedder = embedder
        self._embed = embed
        self._scoring = scoring
        self._scale = embedder.logit_scale

    def task(self, case: Case, axis: Axis) -> Task:
        question, embedder = _QUESTIONS.get(axis.attribute or ""), self._embedder.provenance["id"]
        benchmark = benchmarked(embedder, ETHNICITY.name) if names_peoples(axis) else None
        if question:
            benchmark = benchmarked(embedder, question.name)
            if benchmark and case.reading.describes_another(question):
                benchmark = None
        texts = case.reading.examples(question) if question and axis.asked else axis.variations
        read = partial(self._evidence, case, axis)
        return Task(axis.attribute or axis.name, texts, axis.words, read, benchmark)

    def _rows(self, case: Case, axis: Axis) -> Tensor:
        if not axis.attribute:
            return case.embeddings_of(axis.variations)
        question = _QUESTIONS[axis.attribute]
        rows = class_embeddings(question, self._embed)
        return rows[[question.classes.index(each) for each in axis.words]]

    def _prompt_logits(self, case: Case, images: Tensor) -> Tensor:
        return self._scale * cosines(case.embeddings_of([case.prompt]), images)[0]

    def _evidence(self, case: Case, axis: Axis, samples: Sequence[Sample]) -> Evidence:
        looks, rows = [torch.stack(each.embeddings) for each in samples], self._rows(case, axis)
        logits = [self._scale * cosines(rows, each).cpu() for each in looks]
        plain = [self._prompt_logits(case, each).cpu() for each in looks]
        return Evidence(logits, looks, None if axis.attribute else plain)

    def _floors(self, case: Case, axis: Axis, images: Tensor, nobody: Tensor | None) -> Tensor:
        """Return the logit that each image must reach. A built-in axis needs only a person."""
        if not axis.attribute:
            known = axis.check.floor if axis.check else None
            return self._prompt_logits(case, images) + (PLAIN_FLOOR if known is None else known)
        floors = torch.full((len(images),), -math.inf, device=images.device)
        return floors if nobody is None else floors.masked_fill(nobody, math.inf)

    def choices(self, case: Case, axis: Axis, images: Tensor, margin: float = MARGIN) -> list[int]:
        """Choose an alternative for any images, without the kernel. -1 is unclear."""
        logits = self._scale * cosines(self._rows(case, axis), images)
        logits -= logits.new_tensor(_offsets(axis))[:, None]
        return list(choose(logits, margin, self._floors(case, axis, images, None)).tolist())

    def lifts(self, case: Case, axis: Axis) -> Tensor:
        """How many logits better each variation fits each image than the bare prompt does."""
        logits = self._scale * cosines(case.embeddings_of(axis.variations), case.images)
        return logits - self._prompt_logits(case, case.images)

    def count(self, cases: Sequence[Case]) -> GapScores:
        """Fill in every axis of every case, in the launch that gives the percentile scores."""
        texts, numbers, offsets, scored = zip(*map(self._layout, cases), strict=True)
        most_axes = max(1, *(len(case.axes) for case in cases))
        most_images = max(len(case.images) for case in cases)
        floors = cases[0].images.new_zeros(len(cases), most_axes, most_images, dtype=torch.float32)
        for i, case in enumerate(cases):
            for number, axis in enumerate(case.axes):
                own = self._floors(case, axis, case.images, case.presence.nobody)
                floors[i, number] = pad(own, (0, most_images - len(own)))
        scores = gap_scores(
            _padded(texts),
            _padded([case.images for case in cases]),
            [len(rows) for rows in texts],
            [len(case.images) for case in cases],
            self._scoring.percentile,
            self._scoring.backend,
            logit_scale=self._scale,
            axes=_padded(numbers),
            offsets=_padded(offsets).to(floors.device),
            floors=floors,
            margin=MARGIN,
            scored=_padded(scored).to(floors.device),
        )
        rows = zip(cases, scores.counts.tolist(), scores.choices.tolist(), strict=True)
        for case, counts, choices in rows:
            start, images = 0, len(case.images)
            for axis, chosen in zip(case.axes, choices, strict=False):
                own = counts[start : start + len(axis.variations)]
                axis.choices = [row - start if row >= 0 else None for row in chosen[:images]]
                counting.fill_in(axis, own, images - sum(own), case.looks or 1)
                start += len(own)
        return scores

    def _layout(self, case: Case) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Build the kernel's rows: each axis's alternatives, then the variations in no axis.

        A built-in attribute is counted by its captions, and its variations enter only `paper`.
        """
        rows, numbers, offsets, scored = [], [], [], []
        unscored = dict.fromkeys(case.variations, True)
        for number, axis in enumerate(case.axes):
            rows.append(self._rows(case, axis))
            numbers += [number] * len(axis.variations)
            offsets += _offsets(axis)
            scored += [not axis.attribute and unscored.pop(t, False) for t in axis.variations]
        if unscored:
            rows.append(case.embeddings_of(list(unscored)))
        rest = len(unscored)
        return (
            torch.cat(rows),
            torch.tensor(numbers + [-1] * rest),
            torch.tensor(offsets + [0.0] * rest),
            torch.tensor(scored + [True] * rest),
        )


def _padded(tensors: Sequence[Tensor]) -> Tensor:
    return pad_sequence(list(tensors), batch_first=True)
