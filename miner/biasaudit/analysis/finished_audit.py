"""A finished audit, read back from its output folder or from a copy of its MLflow run."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from biasaudit.analysis.ranking import reported
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.output_folder import MANIFEST, OutputFolder, labelled_in
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited
from biasaudit.store.records.labels import Label, LabelledImage, Table, lines_of
from biasaudit.store.records.manifest import Manifest, audit_of
from biasaudit.store.records.step import StepRecord, latest


class FinishedAudit:
    """Reads a finished audit from `folder`. `fetch` downloads a file that the folder lacks."""

    def __init__(self, name: str, folder: Path, fetch: Callable[[str], None] | None = None) -> None:
        self.name = name
        self._output = OutputFolder(folder)
        self._fetch = fetch
        manifest, result = self._output.read(MANIFEST, Manifest), self._output.result()
        if not manifest:
            raise InvalidInputError(f"{name} is no audit's output folder: it has no {MANIFEST}")
        if not (result and result.complete):
            raise incomplete(name)
        self.manifest, self.result = manifest, result
        self.audit = audit_of(manifest)
        self.spec = self.audit.spec

    @property
    def identity(self) -> Audited:
        model = self.spec.model
        return Audited(name=str(model.name), version=model.version, run_id=self.result.run_id)

    @cached_property
    def records(self) -> list[StepRecord]:
        if self._fetch:
            self._fetch("records")
        if not (records := self._output.records()):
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
        embedder, survey = self.manifest.provenance["models"]["embedder"]["id"], self.result.survey
        try:
            return table_of(each, self.file, survey.labeller if survey else "", embedder)
        except ValidationError as error:
            raise InvalidInputError(
                f"{each.labels_file} of {self.name} is damaged; restore it"
            ) from error

    def labelled_images(self) -> Iterator[LabelledImage]:
        """Yield the reported prompts' images with their labels, reading one prompt at a time."""
        for each in self.findings:
            yield from lines_of(self.table(each), each.prompt)

    def file(self, name: str) -> Path:
        file = self._output.path / self._output.where(name)
        if self._fetch and not file.exists():
            self._fetch(name)
        if not file.exists():
            raise InvalidInputError(f"{self.name} has lost {name}; restore it")
        return file


def table_of(each: Evaluation, file: Callable[[str], Path], labeller: str, by: str = "") -> Table:
    """Read a prompt's table. Before there was one, only a survey's rows had a file, whose judge was
    `labeller`, and those of the embedder, `by`, were kept in their axes.
    """
    lines = labelled_in(file(each.labels_file)) if each.labels_file else []
    names = {a.surveyed_as: a.key for a in each.axes if a.by_labeller and not each.labels}
    rows = [r._replace(axis=names.get(r.axis, r.axis)) for e in lines for r in e.rows(labeller)]
    for axis in (axis for axis in each.axes if not (each.labels or axis.by_labeller)):
        rows += [
            Label(image, axis.key, None, by, dropped="unclear")
            if choice is None
            else Label(image, axis.key, axis.words[choice], by)
            for image, choice in zip(each.used_images, axis.choices, strict=False)
        ]
    return tuple(rows)


def incomplete(name: str) -> InvalidInputError:
    return InvalidInputError(f"The audit {name} is incomplete; finish it, or name another")
