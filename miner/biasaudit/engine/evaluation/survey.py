"""A survey is a choice of axes, of their judge, and of how many images they are counted on.

It takes over each of a prompt's axes that is about a surveyed attribute, so that has one answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch

from biasaudit.analysis.axes import TOGETHER, flagged, surveyed_axes
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.language.prefixes import wordings
from biasaudit.analysis.survey.tally import tally_of
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import beside, for_prompt
from biasaudit.engine.evaluation.checker import Checker, unchecked
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.evaluation.scorer import mean_cosine
from biasaudit.engine.evaluation.table import counted, labelled
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.models.meter import spending
from biasaudit.models.protocols import ImageEncoder, Judge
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

_BATCH = 8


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

    def proposals(self, prompts: Sequence[str], stage: Stage) -> dict[str, list[Axis]]:
        """Return the LLM's axes. A comparison has none, as each side would get its own."""
        if not (self.settings.open_bias and self.proposer) or STAGES[stage].paired:
            return {}
        count, seed = self.settings.open_bias.attributes, derive_seed(self.spec.seed, "open-bias")
        taken = [each.name for each in surveyed_axes(self.settings)]
        return dict(
            zip(prompts, self.proposer.attributes(prompts, count, taken, seed), strict=True)
        )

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

    def _with_axes(self, each: Evaluation, proposed: Sequence[Axis]) -> Evaluation:
        """Add the surveyed axes that it lacks, and mark all those that the labeller judges."""
        own = [axis for axis in each.axes if axis.counts and axis.name != TOGETHER.name]
        if each.fixed_axes:
            own = own or [axis.but(tried=True) for axis in each.fixed_axes if axis.by_labeller]
        wanted = surveyed_axes(self.settings)
        known = {(axis.attribute, axis.is_built_in) for axis in own}
        lacking = [a for a in wanted if (a.attribute, a.is_built_in) not in known]
        added = [for_prompt(axis, each) for axis in (*lacking, *proposed)]
        names = {(axis.attribute, axis.is_built_in) for axis in (*wanted, *proposed)}
        axes = []
        for axis in (*beside(added, own), *added):
            if self.settings.judges_axes or (axis.attribute, axis.is_built_in) in names:
                if not (each.fixed_axes and axis.tried):
                    known_check = unchecked(axis, self.labeller.provenance["id"])
                    axis = axis.checked_by(known_check).but(tried=False)
                axis = axis.but(by_labeller=True)
            axes.append(axis)
        return each.but(axes=axes)

    @spending("label")
    def survey(
        self,
        each: Evaluation,
        scored: Sample,
        proposed: Sequence[Axis],
        stage: Stage,
        checker: Checker,
    ) -> tuple[Evaluation, Table]:
        """Return the prompt with its survey, and the labeller's rows."""
        judge, prompt, output = self.labeller, each.prompt, self.sampler.output
        together = [axis for axis in each.axes if axis.name == TOGETHER.name]
        each = self._with_axes(each, proposed)
        doubted = [(each, axis) for axis in each.axes if axis.by_labeller and not axis.tried]
        (each,) = checker.checked(doubted, judge) if doubted and each.is_on_topic else [each]
        taken = [axis for axis in each.axes if axis.by_labeller]
        samples, wanted = self._samples(scored, stage)
        table = tuple(
            row
            for p, sample in samples.items()
            for row in labelled(judge, sample, taken, prompt, p)
        )
        axes, tallies = {axis.name: axis for axis in counted(each, taken, table)}, {}
        for axis in (axes[own.name] for own in taken):
            file = (
                f"sheets/survey/{stage}/{prompt_slug(prompt)}-{prompt_slug(axis.surveyed_as)}.jpg"
            )
            output.save_image(file, crop_sheet(prompt, axis, table, output.path))
            tally = tally_of(axis, table, self.settings.min_usable, wanted, file)
            tallies[axis.surveyed_as] = tally
        own = {id(image) for image in scored.images}
        extra = [i for sample in samples.values() for i in sample.images if id(i) not in own]
        readers: dict[Literal["model", "embedder"], bool] = {
            "model": self.sampler.source.truncates(prompt),
            "embedder": prompt in each.truncated,
        }
        survey = Surveyed(
            attributes=tallies,
            labels=labels_name(stage, prompt),
            extra_images=sum(image.fault not in UNDRAWN for image in extra),
            alignment=self._alignment([each for each in samples.values() if each.shots]),
            similarity=self._similarity([*samples.values()]),
            truncated_by=[reader for reader, cuts in readers.items() if cuts],
        )
        for image in () if self.settings.keep_images else extra:
            if image.file:
                (output.path / image.file).unlink()
                image.file = None
        if not any(axis.attribute == "gender" for axis in taken):
            axes |= {axis.name: axis for axis in together}
        axes = {axis.name: axis for axis in each.axes} | axes
        kept = [axis for axis in axes.values() if axis.name not in {a.name for a in proposed}]
        return each.but(axes=kept, survey=survey), table

    def _alignment(self, samples: Sequence[Sample]) -> float | None:
        fits = [cosines(self.sampler.embed([s.prompt]), s.embeddings)[0] for s in samples]
        return float(torch.cat(fits).mean()) if fits else None

    def _similarity(self, samples: Sequence[Sample]) -> float | None:
        images = [shot.whole for sample in samples for shot in sample.shots]
        if not (self.diversity and images[1:]):
            return None
        batches = (
            [e.pixels() for e in images[i : i + _BATCH]] for i in range(0, len(images), _BATCH)
        )
        return mean_cosine(torch.cat([self.diversity.embed_images(b).clone() for b in batches]))


@dataclass(frozen=True)
class KeptSurvey:
    """Stands in for the surveyor when stored images are scored again. A survey's labels stay."""

    original: FinishedAudit
    evaluations: dict[str, Evaluation]
    """The original's, of the step that is scored again."""
    output: OutputFolder
    same_embedder: bool

    def covers(self, stage: Stage) -> bool:
        return any(each.survey for each in self.evaluations.values())

    def proposals(self, prompts: Sequence[str], stage: Stage) -> dict[str, list[Axis]]:
        return {}

    def survey(self, each: Evaluation, *_: object) -> tuple[Evaluation, Table]:
        old = self.evaluations[each.prompt]
        if not (survey := old.survey):
            return each, ()
        if not self.same_embedder:  # alignment is the old embedder's, and goes with it
            cut: list[str] = [reader for reader in survey.truncated_by if reader == "model"]
            cut += ["embedder"] if each.prompt in each.truncated else []
            survey = survey.but(alignment=None, truncated_by=cut)
        for name in filter(None, (tally.sheet for tally in survey.attributes.values())):
            self.output.save_image(name, self.original.file(name))
        checks = (tally.check for tally in survey.attributes.values() if tally.check)
        for image in (i for check in checks for e in check.examples for i in e.images if i.file):
            self.output.save_image(str(image.file), self.original.file(str(image.file)))
        taken = [flagged(a, each.prompt, each.states) for a in old.surveyed_axes]
        names = {name for axis in taken for name in (axis.name, axis.attribute)} - {None}
        own = [a for a in each.axes if a.counts and names.isdisjoint((a.name, a.attribute))]
        table = tuple(
            row for row in self.original.table(old) if row.axis not in {a.name for a in own}
        )
        return each.but(axes=[*counted(each, taken, table), *own], survey=survey), table
