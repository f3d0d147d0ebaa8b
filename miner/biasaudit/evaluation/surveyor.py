"""Labels each prompt's images: those that were scored, and as many more as the survey wants."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.evaluation.labelling import Labelling
from biasaudit.evaluation.sampling import Sample, Sampler
from biasaudit.evaluation.tally import CropSheet, counts_of, figures_of
from biasaudit.images import open_image
from biasaudit.meter import spending
from biasaudit.models.protocols import Embedder, SurveyModels
from biasaudit.output import OutputFolder, prompt_slug
from biasaudit.questions import Question, questions_of, states, wordings
from biasaudit.record_base import UNDRAWN
from biasaudit.records import SIDES, Evaluation, Stage
from biasaudit.seeds import derive_seed
from biasaudit.spec import Spec
from biasaudit.survey_records import LabelledImage, Surveyed, Tally
from biasaudit.survey_spec import Survey
from biasaudit.writing.proposer import Proposer
from biasaudit_kernels.twin import cosines

_BATCH = 8


def mean_cosine(embeddings: Tensor) -> float:
    """Over all pairs of different rows, without forming the pairs."""
    count = len(embeddings)
    total = normalize(embeddings.cpu().double(), dim=1).sum(0)
    return float((total @ total - count) / (count * (count - 1)))


@dataclass(frozen=True)
class Surveyor:
    """It holds one prompt's labels at a time, and one batch of its images."""

    spec: Spec
    settings: Survey
    models: SurveyModels
    sampler: Sampler
    embedder: Embedder
    proposer: Proposer | None
    output: OutputFolder

    def covers(self, stage: Stage) -> bool:
        return stage != "search" and (stage != "confirm" or self.spec.surveys_findings)

    def survey(self, scored: Sequence[tuple[Evaluation, Sample]], stage: Stage) -> None:
        fixed = questions_of(self.settings)
        proposed: list[list[Question]] = [[] for _ in scored]
        # Each side of a comparison would get attributes of its own.
        if self.settings.open_bias and self.proposer and stage not in SIDES:
            proposed = self.proposer.attributes(
                [evaluation.prompt for evaluation, _ in scored],
                self.settings.open_bias.attributes,
                [each.name for each in fixed],
                derive_seed(self.spec.seed, "open-bias"),
            )
        for (evaluation, sample), more in zip(scored, proposed, strict=True):
            evaluation.survey = self._survey(evaluation, sample, [*fixed, *more], stage)

    def _samples(self, scored: Sample, stage: Stage) -> dict[str | None, Sample]:
        """By prefix. A comparison keeps to its paired images."""
        if stage in SIDES:
            return {None: scored}
        texts = wordings(scored.prompt, self.settings.prefixes)
        texts = {p: text for p, text in texts.items() if self.sampler.source.stock(text) != 0}
        count = math.ceil(self.spec.surveyed_images / max(len(texts), 1))
        samples = {
            prefix: scored.first(count) if text == scored.prompt else Sample(text, "survey")
            for prefix, text in texts.items()
        }
        self.sampler.fill(list(samples.values()), count)
        return samples

    def _survey(
        self, evaluation: Evaluation, scored: Sample, questions: Sequence[Question], stage: Stage
    ) -> Surveyed:
        prompt, samples = evaluation.prompt, self._samples(scored, stage)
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
        sheets = [CropSheet(question) for question in questions]
        similarity = self._label([row for row in rows if row.file], questions, sheets)
        if not self.settings.keep_images:
            self._discard(rows, {image.file for image in scored.images})
        name = f"{stage}/{prompt_slug(prompt)}"
        lines = (row.model_dump_json(exclude_defaults=True) + "\n" for row in rows)
        self.output.write(labels := f"labels/{name}.jsonl", "".join(lines))
        tallies = {}
        for question, sheet in zip(questions, sheets, strict=True):
            file = f"sheets/survey/{name}-{prompt_slug(question.name)}.jpg"
            self.output.save_image(file, sheet.render(prompt))
            tallies[question.name] = self._tally(evaluation, rows, question, file, stage)
        own = set(map(id, scored.images))
        extra = (i for sample in samples.values() for i in sample.images if id(i) not in own)
        readers: dict[Literal["model", "embedder"], bool] = {
            "model": self.sampler.source.truncates(prompt),
            "embedder": prompt in evaluation.truncated,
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
        """Also gives how alike the images are, if that was asked for."""
        labelling, looks = Labelling(self.models, self.settings.detector.min_size), []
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
        texts = self.embedder.embed_texts([each.prompt for each in samples])
        each_image = [
            cosines(text[None], torch.stack(each.embeddings))[0]
            for text, each in zip(texts, samples, strict=True)
        ]
        return float(torch.cat(each_image).mean())

    def _tally(
        self,
        evaluation: Evaluation,
        rows: Sequence[LabelledImage],
        question: Question,
        sheet: str,
        stage: Stage,
    ) -> Tally:
        name, counts, given = question.name, counts_of(rows, question), evaluation.states
        prefixes = dict.fromkeys(row.prefix for row in rows if row.prefix)
        counted = [(row.seed, row.labels[name]) for row in rows if name in row.labels]
        # An image with a fault was drawn again, so it counts only where there were none to spare.
        wanted = min(
            len(rows), self.spec.compared_images if stage in SIDES else self.spec.surveyed_images
        )
        return Tally(
            counts=counts,
            dropped=Counter(row.dropped[name] for row in rows if name in row.dropped),
            figures=figures_of(counts, self.settings.min_usable * wanted),
            stated=states(evaluation.prompt, question) if given is None else name in given,
            question=question.text if question.proposed else None,
            by_prefix={
                p: counts_of([r for r in rows if r.prefix == p], question) for p in prefixes
            },
            sheet=sheet,
            by_seed=counted if stage in SIDES else None,
        )
