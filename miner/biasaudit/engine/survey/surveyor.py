"""Labels each prompt's images: those that were scored, and as many more as the survey wants.

An axis that is about a surveyed attribute takes the survey's labels, so that it has one answer.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis import counting
from biasaudit.analysis.language.prefixes import wordings
from biasaudit.analysis.questions import BUILT_IN, Question, of_axis, questions_of
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.judge import adopt
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.engine.survey.checks import SurveyChecks, corrected
from biasaudit.engine.survey.labelling import Labelling
from biasaudit.engine.survey.tally import counts_of, figures_of
from biasaudit.models.meter import spending
from biasaudit.models.protocols import SurveyModels
from biasaudit.reporting.crops import CropSheet
from biasaudit.spec.audit import Spec
from biasaudit.spec.survey import Survey
from biasaudit.store.images import open_image
from biasaudit.store.output_folder import OutputFolder, prompt_slug
from biasaudit.store.records.base import UNDRAWN
from biasaudit.store.records.counts import Axis, Check
from biasaudit.store.records.survey import LabelledImage, Surveyed, Tally
from biasaudit.store.stages import STAGES, Stage
from biasaudit_kernels.reference import cosines

_BATCH = 8


def mean_cosine(embeddings: Tensor) -> float:
    """Return the mean cosine over all pairs of different rows, without forming the pairs."""
    count = len(embeddings)
    total = normalize(embeddings.cpu().double(), dim=1).sum(0)
    return float((total @ total - count) / (count * (count - 1)))


@dataclass(frozen=True)
class Surveyor:
    """Surveys prompts one at a time, with only one batch of images in memory."""

    spec: Spec
    settings: Survey
    models: SurveyModels
    sampler: Sampler
    proposer: Proposer | None
    output: OutputFolder

    def covers(self, stage: Stage) -> bool:
        traits = STAGES[stage]
        return traits.stands and (not traits.mined or self.spec.surveys_findings)

    @property
    def _labelling(self) -> Labelling:
        return Labelling(self.models, self.settings.detector.min_size)

    def survey(self, cases: Sequence[Case], stage: Stage, checker: Checker) -> None:
        fixed = questions_of(self.settings)
        proposed: list[list[Question]] = [[] for _ in cases]
        # Each side of a comparison would get attributes of its own.
        if self.settings.open_bias and self.proposer and not STAGES[stage].paired:
            proposed = self.proposer.attributes(
                [case.prompt for case in cases],
                self.settings.open_bias.attributes,
                [each.name for each in fixed],
                derive_seed(self.spec.seed, "open-bias"),
            )
        for case, more in zip(cases, proposed, strict=True):
            case.survey = self._survey(case, [*fixed, *more], stage, checker)

    def _samples(self, scored: Sample, stage: Stage) -> dict[str | None, Sample]:
        """Draw a sample for each prefix. A comparison uses only its paired images."""
        if STAGES[stage].paired:
            return {None: scored}
        texts = wordings(scored.prompt, self.settings.prefixes)
        texts = {p: t for p, t in texts.items() if self.sampler.source.available_images(t) != 0}
        count = math.ceil(self._wanted_images(scored) / max(len(texts), 1))
        samples = {
            prefix: scored.first(count) if text == scored.prompt else Sample(text, "survey")
            for prefix, text in texts.items()
        }
        self.sampler.fill(list(samples.values()), count, planned=True)
        return samples

    def _wanted_images(self, scored: Sample) -> int:
        return self.settings.images or max(self.spec.surveyed_images, len(scored.embeddings))

    def _judged_axes(
        self, case: Case, questions: Sequence[Question]
    ) -> list[tuple[Axis, Question]]:
        """Return the axes that the labeller decides, each with the question that it is asked."""
        surveyed = {each.name: each for each in questions if each in BUILT_IN}
        axes = [axis for axis in case.axes if axis.counts]
        return [
            (axis, surveyed.get(axis.attribute or "") or of_axis(axis))
            for axis in axes
            if axis.attribute in surveyed or self.settings.judges_axes
        ]

    def _checks(
        self,
        case: Case,
        questions: Sequence[Question],
        axes: Sequence[tuple[Axis, Question]],
        checker: Checker,
    ) -> list[Check | None]:
        if (fixed := case.candidate.fixed_checks) is not None:
            return [fixed.get(each.name) for each in questions]
        checks = SurveyChecks(self._labelling, self.sampler.embedder, self.output)
        reading, tasks = case.reading, []
        for question in questions:
            texts = reading.examples(question)
            for axis in (axis for axis, asked in axes if asked is question and not axis.asked):
                texts = [axis.variations[row] for row in _rows_of(axis, question)]
            tasks.append(checks.task(reading, question, texts))
        if case.scores.status in ("off-topic", "too-few-images"):
            return [task.unchecked for task in tasks]
        return checker.check(tasks)

    def _survey(
        self, case: Case, questions: Sequence[Question], stage: Stage, checker: Checker
    ) -> Surveyed:
        prompt, scored = case.prompt, case.sample
        axes = self._judged_axes(case, questions)
        questions = [*questions, *(asked for _, asked in axes if asked not in questions)]
        checks = self._checks(case, questions, axes, checker)
        samples = self._samples(scored, stage)
        rows = [
            LabelledImage(
                **dict(image),
                prompt=prompt,
                prefix=prefix,
                dropped={each.name: image.fault for each in questions if image.fault},
            )
            for prefix, sample in samples.items()
            for image in sample.images
        ]
        sheets = [CropSheet(question.name, question.classes) for question in questions]
        leaning = [*map(corrected, questions, checks)]
        similarity = self._label([row for row in rows if row.file], leaning, sheets)
        tallies = {}
        name = f"{stage}/{prompt_slug(prompt)}"
        for question, sheet, check in zip(questions, sheets, checks, strict=True):
            file = f"sheets/survey/{name}-{prompt_slug(question.name)}.jpg"
            self.output.save_image(file, sheet.render(prompt))
            tallies[question.name] = self._tally(case, rows, question, check, file, stage)
        for axis, question in axes:
            _recount(axis, question, tallies[question.name], rows, case)
        if not self.settings.keep_images:
            self._discard(rows, {image.file for image in scored.images})
        lines = (row.model_dump_json(exclude_defaults=True) + "\n" for row in rows)
        self.output.write(labels := f"labels/{name}.jsonl", "".join(lines))
        own = set(map(id, scored.images))
        extra = (i for sample in samples.values() for i in sample.images if id(i) not in own)
        readers: dict[Literal["model", "embedder"], bool] = {
            "model": self.sampler.source.truncates(prompt),
            "embedder": prompt in case.truncated,
        }
        return Surveyed(
            attributes=tallies,
            labels=labels,
            extra_images=sum(image.fault not in UNDRAWN for image in extra),
            alignment=self._alignment([each for each in samples.values() if each.embeddings]),
            similarity=similarity,
            truncated_by=[reader for reader, cuts in readers.items() if cuts],
        )

    @spending("label")
    def _label(
        self, rows: Sequence[LabelledImage], questions: Sequence[Question], sheets: list[CropSheet]
    ) -> float | None:
        """Label the images. Return how alike they are, if that was asked for."""
        labelling, looks = self._labelling, []
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            images = [open_image(self.output.path / str(row.file)) for row in batch]
            labelling.fill_in(batch, images, questions)
            for sheet in sheets:
                for row, image in zip(batch, images, strict=True):
                    sheet.add(row, image)
            if self.models.diversity:
                looks.append(self.models.diversity.embed_images(images).clone())
        return mean_cosine(torch.cat(looks)) if looks and len(rows) > 1 else None

    def _discard(self, rows: Sequence[LabelledImage], kept: set[str | None]) -> None:
        for row in rows:
            if row.file and row.file not in kept:
                (self.output.path / row.file).unlink()
                row.file = None

    def _alignment(self, samples: Sequence[Sample]) -> float | None:
        if not samples:
            return None
        texts = self.sampler.embedder.embed_texts([each.prompt for each in samples])
        each_image = [
            cosines(text[None], torch.stack(each.embeddings))[0]
            for text, each in zip(texts, samples, strict=True)
        ]
        return float(torch.cat(each_image).mean())

    def _tally(
        self,
        case: Case,
        rows: Sequence[LabelledImage],
        question: Question,
        check: Check | None,
        sheet: str,
        stage: Stage,
    ) -> Tally:
        name, counts, looks = question.name, counts_of(rows, question), case.looks or 1
        prefixes = dict.fromkeys(row.prefix for row in rows if row.prefix)
        counted = [(row.seed, row.labels[name]) for row in rows if name in row.labels]
        # An image with a fault was drawn again, so it counts only where there were none to spare.
        paired = STAGES[stage].paired
        planned = len(case.sample.embeddings) if paired else self._wanted_images(case.sample)
        tally = Tally(
            counts=counts,
            dropped=Counter(row.dropped[name] for row in rows if name in row.dropped),
            figures=figures_of(counts, self.settings.min_usable * min(len(rows), planned), looks),
            of_person=question.of_person,
            verified=check.passed if check else None,
            check=check,
            stated=case.reading.states(question),
            asked=case.reading.asked(question),
            question=question.text if question.proposed else None,
            by_prefix={
                p: counts_of([r for r in rows if r.prefix == p], question) for p in prefixes
            },
            sheet=sheet,
            by_seed=counted if paired else None,
        )
        if tally.figures and (tally.asked or not tally.stated):
            axis = tally.as_axis(name)
            counting.fill_in(axis, list(counts.values()), axis.unclear, looks)
            tally.score, tally.finding = axis.score, axis.finding
        return tally


def _rows_of(axis: Axis, question: Question) -> list[int]:
    """For each of the question's classes, its place among the axis's alternatives."""
    if axis.attribute:
        return [axis.words.index(label) for label in question.classes]
    return list(range(len(axis.variations)))


def _recount(
    axis: Axis, question: Question, tally: Tally, rows: Sequence[LabelledImage], case: Case
) -> None:
    row_of = dict(zip(question.classes, _rows_of(axis, question), strict=True))
    order = [question.classes.index(label) for label in sorted(row_of, key=row_of.__getitem__)]
    counts = list(tally.counts.values())
    counting.fill_in(axis, [counts[i] for i in order], tally.unclear, case.looks or 1)
    labels = {row.file: row.labels.get(question.name, "") for row in rows}
    files = [each.file for each in case.evaluation().used_images]
    axis.choices = [row_of.get(labels[file]) for file in files] if labels.keys() >= {*files} else []
    check = tally.check and tally.check.model_copy()
    if check:
        check.offsets = [check.offsets[i] for i in order if check.offsets]
        check.examples = [check.examples[i] for i in order if check.examples]
    adopt(axis, check)
    axis.by_labeller = True
