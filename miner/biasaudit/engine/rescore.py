"""Scores a finished audit's stored images again. Nothing is drawn, and no search is repeated."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from biasaudit.analysis.answers.standing import Standing
from biasaudit.analysis.conclusion import build_result
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.history import with_own_judges
from biasaudit.analysis.ranking import reported
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.carrying import carried
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.kinds import Kinds
from biasaudit.engine.evaluation.survey import KeptSurvey
from biasaudit.engine.loading import Models, load_for_rescoring
from biasaudit.engine.runner import Runner
from biasaudit.engine.stage_runner import RunContext
from biasaudit.engine.stages.compare import Sides
from biasaudit.engine.stages.steps import Listeners, Steps
from biasaudit.models.sources.stored_source import StoredSource
from biasaudit.planning.audit_file import Place, resolve_paths, validated
from biasaudit.planning.shards import whole
from biasaudit.reporting.progress import Progress
from biasaudit.spec.audit import FEWEST_COMPARED, BiasAudit
from biasaudit.store.output_folder import GIVEN, RESULT, OutputFolder
from biasaudit.store.records.answers import Answers
from biasaudit.store.records.manifest import SCORE_VERSION, Baseline, Manifest, field_of
from biasaudit.store.records.step import Step, StepRecord

log = logging.getLogger(__name__)


class RescoreRunner(Runner):
    """Runs the original's steps again, with another `embedder` or other `scoring` settings."""

    def __init__(
        self, original: FinishedAudit, embedder: dict[str, Any] | None, scoring: dict[str, Any]
    ) -> None:
        if original.spec.is_pooled:
            raise InvalidInputError(
                f"{original.name} stores only a few of its traffic's images; audit the folder again"
            )
        fields = original.audit.model_dump(mode="json", exclude_none=True)
        fields["spec"]["embedder"] = embedder or fields["spec"]["embedder"]
        fields["spec"]["scoring"] |= scoring
        audit = validated(BiasAudit, fields, "These options are not valid")
        if audit.spec.embedder.allow_pickle:
            raise InvalidInputError(
                f"{original.name} has embedder.allowPickle, which a stored run is not granted; "
                "pass --embedder with one in safetensors"
            )
        audit.metadata.name = f"{audit.metadata.name}"[:50].rstrip("-.") + "-rescored"
        resolve_paths(audit.spec.embedder, Place(Path.cwd()), "embedder")
        super().__init__(audit, whole(audit.spec))
        self._original, self._source = original, StoredSource(original)
        self._records = [each for each in original.judged if each.step.traits.stands]

    def fresh_manifest(self) -> Manifest:
        return Manifest(
            audit=self.audit.model_dump(mode="json", exclude_none=True),
            templates=self._original.manifest.templates,
            score_version=SCORE_VERSION,
            baseline=self._original.manifest.baseline,
            rescored_from=self._original.result.run_id,
        )

    def steps(self, output: OutputFolder, baseline: Baseline | None) -> Iterable[Step]:
        return (record.step for record in self._records)

    def progress(self, baseline: Baseline | None) -> Progress:
        added = (each.added_images for record in self._records for each in record.evaluations)
        total = sum(not image.fault for images in added for image in images)
        return Progress(self.spec, total, lambda _: 0)

    def load(self, audit: BiasAudit) -> Models:
        return load_for_rescoring(audit.spec, self._source)

    def provenance(self, models: Models) -> dict[str, Any]:
        """Add the survey's models, since their labels are kept."""
        provenance, earlier = models.provenance(), self._original.manifest.provenance["models"]
        provenance["models"] |= {r: m for r, m in earlier.items() if "survey" in field_of(r)}
        return provenance

    def run(self, context: RunContext) -> None:
        sides, kinds = None, defaultdict[str, Kinds](Kinds)
        # The two sides of a comparison, in the turns that they took.
        for record in sorted(self._records, key=lambda record: record.step.run):
            steps = self._steps_for(record, context, kinds[record.step.stage])
            if record.step.traits.paired and context.baseline and not sides:
                sides = Sides(context.baseline, reported(context.output.records()))
            scored = steps.once(record.step, partial(_score, record, steps, sides))
            if sides:
                sides.add(record.step.stage, scored.evaluations)

    def given_answers(self, output: OutputFolder, baseline: object = None) -> Answers | None:
        original = self._original
        return Answers(answers=carried(original, output)) if original.standing.answers else None

    def _steps_for(self, record: StepRecord, context: RunContext, kinds: Kinds) -> Steps:
        spec, stored, images = self.spec, record.evaluations, self.spec.scoring.images
        # The fewest images on which any stored prompt was scored.
        fewest = min([images, *(len(e.used_images) for e in stored if e.topic_z is not None)])
        if record.step.traits.paired:
            fewest = FEWEST_COMPARED
            images = max([fewest, *(len(each.used_images) for each in stored)])
        self._source.serve(stored)
        same_embedder = spec.embedder == self._original.spec.embedder
        kept = KeptSurvey(self._original, stored, context.output, same_embedder)
        sampler = context.sampler(self._source, spec)
        evaluator = Evaluator(sampler, spec.with_scoring(images=images), fewest, surveyor=kept)
        return Steps(evaluator, context.output, context.listeners, record.warning, kinds)


def _score(record: StepRecord, steps: Steps, sides: Sides | None) -> dict[str, Any]:
    step, prompts = record.step, [each.to_candidate() for each in record.evaluations]
    prompts = sides.candidates(step, prompts) if sides else prompts
    scored = steps.evaluator.evaluate(prompts, step.stage, kinds=steps.kinds)
    return {"evaluations": scored, "backend": steps.evaluator.backend, "context": record.context}


def refreshed(audit: FinishedAudit, scratch: Path) -> FinishedAudit:
    """Score an audit of an earlier score version again, with its own run id and no new run."""
    log.info(
        "%s has an earlier version of the score, and is scored again from its images", audit.name
    )
    runner, output = RescoreRunner(audit, None, {}), OutputFolder(scratch)
    provenance = (models := runner.load(runner.audit)).provenance()
    provenance["models"] = audit.manifest.provenance["models"] | provenance["models"]
    fields = {"run_id": audit.result.run_id, "provenance": provenance}
    manifest = output.update_manifest(with_own_judges(runner.fresh_manifest().but(**fields)))
    progress = runner.progress(None)
    listeners = Listeners([progress.start], progress.advance, [progress.finish])
    with progress.bar:
        runner.run(RunContext(models, output, listeners, manifest.baseline, lambda _: audit))
    output.write(RESULT, build_result(output.records(), runner.spec, manifest, False, Standing()))
    if given := runner.given_answers(output):
        output.write(GIVEN, given)
    return FinishedAudit(audit.name, scratch)
