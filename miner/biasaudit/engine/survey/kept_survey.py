"""Stands in for the surveyor when stored images are scored again. A survey's labels stay."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.stages import Stage


@dataclass(frozen=True)
class KeptSurvey:
    original: FinishedAudit
    evaluations: Sequence[Evaluation]
    """The original's, of the step that is scored again."""
    output: OutputFolder
    same_embedder: bool

    def covers(self, stage: Stage) -> bool:
        return any(each.survey for each in self.evaluations)

    def survey(self, cases: Sequence[Case], stage: Stage, checker: Checker) -> None:
        stored = {each.prompt: each for each in self.evaluations}
        for case in cases:
            self._keep(stored[case.prompt], case)

    def _keep(self, old: Evaluation, new: Case) -> None:
        if not (survey := old.survey):
            return
        new.survey = survey
        if not self.same_embedder:  # alignment is the old embedder's, and goes with it
            cut = ["model"] * ("model" in survey.truncated_by)
            cut += ["embedder"] * (new.prompt in new.truncated)
            new.survey = survey.model_copy(update={"alignment": None, "truncated_by": cut})
        labelled = {axis.name: axis for axis in old.axes if axis.by_labeller}
        new.axes = [labelled.get(a.name, a) if a.counts else a for a in new.axes]
        checks = (each.check for each in survey.attributes.values() if each.check)
        examples = (i.file for check in checks for each in check.examples for i in each.images)
        for name in filter(None, (*survey.files, *examples)):
            self.output.save_image(name, self.original.file(name))
