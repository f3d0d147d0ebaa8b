"""Checks a survey's labeller on examples, which it sees as it sees the images that it counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from PIL import Image

from biasaudit.analysis.embeddings.calibration import Evidence
from biasaudit.analysis.language.stating import Reading
from biasaudit.analysis.questions import BUILT_IN, Question, benchmarked
from biasaudit.engine.evaluation.checker import Task
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.engine.survey.labelling import Labelling
from biasaudit.models.labellers.zero_shot_labeller import ZeroShotLabeller
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Embedder
from biasaudit.store.images import open_image
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.counts import Check


def corrected(question: Question, check: Check | None) -> Question:
    offsets = check.offsets if check else []
    return replace(question, offsets=tuple(math.inf if e is None else e for e in offsets))


@dataclass(frozen=True)
class SurveyChecks:
    labelling: Labelling
    embedder: Embedder
    output: OutputFolder

    def task(self, reading: Reading, question: Question, texts: Sequence[str]) -> Task:
        """Build the check of one question. `texts` are prompts that ask for its classes."""
        labeller, benchmark = self.labelling.models.labeller, None
        if isinstance(labeller, ZeroShotLabeller) and question in BUILT_IN:
            benchmark = benchmarked(labeller.provenance["id"], question.name)
            if benchmark and reading.describes_another(question):
                benchmark = None
        read, judge = partial(self._evidence, question), repr(question)
        return Task(question.name, texts, question.classes, read, benchmark, judge)

    def _views(self, sample: Sample, question: Question) -> list[Image.Image]:
        images = [open_image(self.output.path / each.file) for each in sample.images if each.file]
        return self.labelling.main_subjects(images) if question.of_person else images

    @spending("label")
    def _evidence(self, question: Question, samples: Sequence[Sample]) -> Evidence:
        labeller = self.labelling.models.labeller
        looks = [torch.stack(each.embeddings) for each in samples]
        views = (self._views(each, question) for each in samples)
        if isinstance(labeller, ZeroShotLabeller):
            cropped = question.of_person and self.labelling.models.detector
            seen = [self.embedder.embed_images(each) for each in views] if cropped else looks
            logits = [labeller.logits(each, question).cpu() for each in seen]
            return Evidence(logits, looks, margin=labeller.margin)
        answers = ([answer for (answer,) in labeller.label(each, [question])] for each in views)
        hits = ([[answer == c for answer in each] for c in question.classes] for each in answers)
        logits = [torch.tensor(each).float() for each in hits]
        return Evidence(logits, looks, margin=0, correctable=False)
