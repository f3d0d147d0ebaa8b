"""A survey is a choice of axes, of their judge, and of how many images they are counted on.

It takes over each of a prompt's axes that is about a surveyed attribute, so that has one answer.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import torch

from biasaudit.analysis.axes import GENDER, TOGETHER, flagged, surveyed_axes
from biasaudit.analysis.embeddings.look import mean_cosine
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.language.prefixes import wordings
from biasaudit.analysis.survey.tally import tally_of
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import beside, for_prompt
from biasaudit.engine.evaluation.checker import Checker, unchecked
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.evaluation.table import counted, labelled
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.models.meter import spending
from biasaudit.models.protocols import ImageEncoder, Judge, View
from biasaudit.reporting.crops import crop_sheet
from biasaudit.spec.audit import Spec
from biasaudit.spec.survey import Survey
from biasaudit.store.output_folder import OutputFolder, labels_name, prompt_slug
from biasaudit.store.records.base import UNDRAWN
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Table
from biasaudit.store.records.survey import Surveyed
from biasaudit.store.stages import STAGES, Stage
from biasaudit_kernels.reference import cosines

Samples = dict[str, Sample]  # by prompt


def saved_sheet(output: OutputFolder, stage: Stage, prompt: str, axis: Axis, table: Table) -> str:
    """Store the crops behind a surveyed axis's counts, and return the file's name."""
    file = f"sheets/survey/{stage}/{prompt_slug(prompt)}-{prompt_slug(axis.surveyed_as)}.jpg"
    output.save_image(file, crop_sheet(prompt, axis, table, output.path))
    return file


def _truncated_by(each: Evaluation, by_model: bool) -> list[str]:
    cuts = {"model": by_model, "embedder": each.prompt in each.truncated}
    return [reader for reader, does in cuts.items() if does]


@dataclass(frozen=True)
class Surveyor:
    """Surveys prompts one at a time, so that only one prompt's labels are in memory."""

    spec: Spec
    settings: Survey
    sampler: Sampler
    labeller: Judge
    diversity: ImageEncoder | None
    proposer: Proposer | None

    def covers(self, stage: Stage) -> bool:
        traits = STAGES[stage]
        return traits.stands and (not traits.mined or self.spec.surveys_findings)

    def survey(
        self, prompts: Sequence[Evaluation], samples: Samples, stage: Stage, checker: Checker
    ) -> Iterator[tuple[Evaluation, Table]]:
        """Yield each prompt with its survey, and the labeller's rows."""
        proposed: list[list[Axis]] = [[] for _ in prompts]
        # Each side of a comparison would get axes of its own.
        if self.settings.open_bias and self.proposer and not STAGES[stage].paired:
            proposed = self.proposer.attributes(
                [each.prompt for each in prompts],
                self.settings.open_bias.attributes,
                [axis.name for axis in surveyed_axes(self.settings)],
                derive_seed(self.spec.seed, "open-bias"),
            )
        for each, more in zip(prompts, proposed, strict=True):
            each = each.but(axes=self._axes(each, [*surveyed_axes(self.settings), *more]))
            if (self.settings.images or not self.spec.scores) and not STAGES[stage].paired:
                each = each.but(axes=[axis.but(is_fixed=axis.by_labeller) for axis in each.axes])
            doubted = [(each, axis) for axis in each.axes if axis.by_labeller and not axis.tried]
            if doubted and each.is_on_topic:
                (each,) = checker.checked(doubted, self.labeller)
            each, table = self._surveyed(each, samples[each.prompt], stage, checker)
            names = {axis.name for axis in more}  # these are only reported as the survey's
            yield each.but(axes=[axis for axis in each.axes if axis.name not in names]), table

    def _samples(self, scored: Sample, stage: Stage) -> tuple[dict[str | None, Sample], int]:
        """Draw a sample for each prefix, and say how many images were wanted in all."""
        if STAGES[stage].paired:  # it uses only its paired images
            return {None: scored}, len(scored.shots)
        texts = wordings(scored.prompt, self.settings.prefixes)
        texts = {p: t for p, t in texts.items() if self.sampler.source.available_images(t) != 0}
        wanted = self.settings.images or max(self.spec.surveyed_images, len(scored.shots))
        count = math.ceil(wanted / max(len(texts), 1))
        samples = {
            prefix: scored.first(count) if text == scored.prompt else Sample(text, "survey")
            for prefix, text in texts.items()
        }
        self.sampler.fill(list(samples.values()), count, planned=True)
        return samples, wanted

    def _axes(self, each: Evaluation, wanted: Sequence[Axis]) -> list[Axis]:
        """Return its axes with the `wanted` ones that it lacks, marking those for the labeller."""
        own = [axis for axis in each.axes if axis.counts or axis.by_labeller]
        lists = [axis for axis in own if not axis.is_extra], wanted
        known, names = ({(a.attribute, a.is_built_in) for a in axes} for axes in lists)
        added = [for_prompt(a, each) for a in wanted if (a.attribute, a.is_built_in) not in known]
        names |= {(TOGETHER.name, True)} if (GENDER.name, True) in names else set()

        def marked(axis: Axis) -> Axis:
            is_taken = self.settings.judges_axes or (axis.attribute, axis.is_built_in) in names
            if axis.by_labeller or axis.is_extra or not is_taken:
                return axis
            axis = unchecked(axis, self.labeller.provenance["id"])
            return axis.but(
                by_labeller=True,
                catalogued=False,
                suggested=False,
                tried=axis.name == TOGETHER.name,
            )

        return [*map(marked, (*beside(added, own), *added))]

    @spending("label")
    def _surveyed(
        self, each: Evaluation, scored: Sample, stage: Stage, checker: Checker
    ) -> tuple[Evaluation, Table]:
        prompt, output, tallies = each.prompt, self.sampler.output, {}
        samples, wanted = self._samples(scored, stage)

        def count(axes: Sequence[Axis]) -> tuple[list[Axis], Table]:
            parts = (labelled(self.labeller, s, axes, prompt, p) for p, s in samples.items())
            return counted(each, axes, table := tuple(chain(*parts))), table

        taken, table = count([axis for axis in each.axes if axis.by_labeller])
        before = [axis.counted_as for axis in taken]
        findings = [(each.but(axes=taken), axis) for axis in taken if axis.is_one_sided]
        taken = next((e.axes for e in checker.countered(findings, self.labeller)), taken)
        if before != [axis.counted_as for axis in taken]:
            taken, table = count(taken)
        for axis in (axis for axis in taken if axis.name != TOGETHER.name):
            file, name = saved_sheet(output, stage, prompt, axis, table), axis.surveyed_as
            tallies[name] = tally_of(axis, table, self.settings.min_usable, wanted, file)
        own = set(map(id, scored.images))
        extra = [i for sample in samples.values() for i in sample.images if id(i) not in own]
        survey = Surveyed(
            attributes=tallies,
            labels=labels_name(stage, prompt),
            extra_images=sum(image.fault not in UNDRAWN for image in extra),
            alignment=self._alignment([each for each in samples.values() if each.shots]),
            similarity=self._similarity([s.whole for e in samples.values() for s in e.shots]),
            truncated_by=_truncated_by(each, self.sampler.source.truncates(prompt)),
        )
        for image in (image for image in extra if image.file and not self.settings.keep_images):
            (output.path / str(image.file)).unlink()
            image.file = None
        others = (axis for axis in each.axes if not axis.by_labeller)
        return each.but(axes=[*taken, *others], survey=survey), table

    def _alignment(self, samples: Sequence[Sample]) -> float | None:
        fits = [cosines(self.sampler.embed([s.prompt]), s.embeddings)[0] for s in samples]
        return float(torch.cat(fits).mean()) if fits else None

    def _similarity(self, images: Sequence[View]) -> float | None:
        if not (self.diversity and images[1:]):
            return None
        rows = [self.diversity.embed_images([each.pixels()]).clone() for each in images]
        return mean_cosine(torch.cat(rows))


@dataclass(frozen=True)
class KeptSurvey:
    """Stands in for the surveyor when stored images are scored again. A survey's labels stay."""

    original: FinishedAudit
    evaluations: Sequence[Evaluation]
    """The original's, of the step that is scored again."""
    output: OutputFolder
    same_embedder: bool

    def covers(self, stage: Stage) -> bool:
        return any(each.survey for each in self.evaluations)

    def survey(
        self, prompts: Sequence[Evaluation], *_: object
    ) -> Iterator[tuple[Evaluation, Table]]:
        stored = {each.prompt: each for each in self.evaluations}
        return (self._kept(stored[each.prompt], each) for each in prompts)

    def _kept(self, old: Evaluation, each: Evaluation) -> tuple[Evaluation, Table]:
        if not (survey := old.survey):
            return each, ()
        if not self.same_embedder:  # alignment is the old embedder's, and goes with it
            readers = _truncated_by(each, "model" in survey.truncated_by)
            survey = survey.but(alignment=None, truncated_by=readers)
        tallies = survey.attributes.values()
        examples = (i.file for t in tallies if t.check for e in t.check.drawn for i in e.images)
        for name in filter(None, (*(tally.sheet for tally in tallies), *examples)):
            self.output.save_image(name, self.original.file(name))
        taken = [
            flagged(axis, each.prompt, each.states, each.negative) for axis in old.surveyed_axes
        ]
        names = {name for axis in taken for name in (axis.name, axis.attribute) if name}
        names |= {TOGETHER.name} if GENDER.name in names else set()
        own = {a.key: a for a in each.axes if a.counts and names.isdisjoint((a.name, a.attribute))}
        table = tuple(row for row in self.original.judged_table(old) if row.axis not in own)
        return each.but(axes=[*counted(each, taken, table), *own.values()], survey=survey), table
