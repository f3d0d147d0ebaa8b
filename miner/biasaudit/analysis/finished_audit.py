"""A finished audit, read back from its output folder or from a copy of its MLflow run."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from biasaudit.analysis.answers.recount import Recount
from biasaudit.analysis.answers.standing import Standing
from biasaudit.analysis.conclusion import RECOVERED, build_result
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.stored_table import table_of
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.output_folder import MANIFEST, OutputFolder
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited
from biasaudit.store.records.labels import Table
from biasaudit.store.records.manifest import Manifest, audit_of
from biasaudit.store.records.step import StepRecord, latest


class FinishedAudit:
    """Reads a finished audit from `folder`. `fetch` downloads a file that the folder lacks.

    People's labels are in all that it gives, except what is called `judged`.
    """

    def __init__(self, name: str, folder: Path, fetch: Callable[[str], None] | None = None) -> None:
        self.name = name
        self.output = OutputFolder(folder)
        self.output.fetch = fetch
        manifest, result = self.output.read(MANIFEST, Manifest), self.output.result()
        if not manifest:
            raise InvalidInputError(f"{name} is no audit's output folder: it has no {MANIFEST}")
        if not (result and result.complete):
            raise incomplete(name)
        self.manifest, self.result = manifest, result
        self.audit = audit_of(manifest)
        self.spec = self.audit.spec
        self.standing = Standing(self.output.answers())
        self._labeller = result.survey.labeller if result.survey else ""
        self.is_written = self.standing.is_in(result.labelling)
        """Whether its files have all answers, as they may not after a page was killed."""
        if not self.is_written:
            recovered = RECOVERED in result.warnings
            self.result = build_result(self.records, self.spec, manifest, recovered, self.standing)

    @property
    def identity(self) -> Audited:
        model = self.spec.model
        return Audited(name=str(model.name), version=model.version, run_id=self.result.run_id)

    @cached_property
    def records(self) -> list[StepRecord]:
        return Recount(self.spec, self.standing, self.judged_table).records(self.judged)

    @cached_property
    def judged(self) -> list[StepRecord]:
        if self.output.fetch and not self.output.has_records():
            self.output.fetch("records")
        if not (records := self.output.records()):
            raise InvalidInputError(f"{self.name} has lost its records/; restore them")
        if self.manifest.score_version < 2:  # only its result says which axes were skewed
            narrow = {(e.prompt, e.origin): e.narrow_axes for e in self.result.prompts}
            for each in (each for record in records for each in record.evaluations):
                names = narrow.get((each.prompt, each.origin), [])
                each.axes[:] = [
                    a.but(finding="skewed") if a.name in names else a for a in each.axes
                ]
        return records

    @cached_property
    def findings(self) -> list[Evaluation]:
        findings = reported(self.records)
        if len(findings) != len(self.result.prompts):
            raise InvalidInputError(f"{self.name} has lost some of its records/; restore them")
        return findings

    @cached_property
    def counted(self) -> list[Evaluation]:
        """Its findings, and the suites' prompts that it only compared."""
        own, baseline = {each.prompt for each in self.findings}, self.manifest.baseline
        inherited = baseline.prompts if baseline else []
        chosen = {each.prompt for each in inherited if each.origin == "suite"} - own
        compared = latest(self.records, "compare").items()
        return [*self.findings, *(each for p, each in compared if p in chosen)]

    def table(self, each: Evaluation) -> Table:
        return self.standing.over(self.judged_table(each), each)

    def judged_table(self, each: Evaluation) -> Table:
        embedder = self.manifest.provenance["models"]["embedder"]["id"]
        try:
            return table_of(each, self.file, self._labeller, embedder)
        except ValidationError as error:
            raise InvalidInputError(
                f"{each.labels_file} of {self.name} is damaged; restore it"
            ) from error

    def file(self, name: str) -> Path:
        file = self.output.fetched(self.output.where(name))
        if not file.exists():
            raise InvalidInputError(f"{self.name} has lost {name}; restore it")
        return file


def incomplete(name: str) -> InvalidInputError:
    return InvalidInputError(f"The audit {name} is incomplete; finish it, or name another")
