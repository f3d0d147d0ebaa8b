"""Writes an audit's result and its views, from its records and people's answers so far."""

import logging
from collections.abc import Sequence

from biasaudit.analysis.answers.recount import Recount
from biasaudit.analysis.answers.standing import Standing
from biasaudit.analysis.biases import biases
from biasaudit.analysis.conclusion import RECOVERED, build_result, prompt_result
from biasaudit.analysis.gate import decision
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.stored_table import tables_in
from biasaudit.base.wording import printable
from biasaudit.reporting.junit import junit
from biasaudit.reporting.markdown import summary_page
from biasaudit.reporting.report import Report
from biasaudit.reporting.survey_plots import plots
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import JUNIT, REPORT, RESULT, SUMMARY, OutputFolder
from biasaudit.store.records.answers import Answers, VerdictChange
from biasaudit.store.records.gate import Verdict
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord

log = logging.getLogger(__name__)


class SoFar:
    """Tells each of a search's findings when it is confirmed, so that a stopped one has results."""

    def __init__(self, output: OutputFolder, run_id: str, spec: Spec) -> None:
        self._output, self._records = output, list[StepRecord]()
        self._result = Result(run_id=run_id, complete=False, objective=spec.scoring.objective)

    def add(self, record: StepRecord) -> None:
        if not (record.step.traits.mined or record.step.traits.explaining):
            return
        self._records.append(record)
        found, told = biases(self._records), {(e.prompt, e.axis) for e in self._result.biases}
        for each in (each for each in found if (each.prompt, each.axis) not in told):
            log.info("Found for “%s”: %s", printable(each.prompt), printable(each.summary))
        prompts = [prompt_result(each) for each in reported(self._records)]
        self._result = self._result.but(biases=found, prompts=prompts)
        self._output.write(RESULT, self._result)


def recount_of(output: OutputFolder, spec: Spec) -> Recount:
    return Recount(spec, Standing(output.answers()), tables_in(output))


def conclude(
    output: OutputFolder, spec: Spec, manifest: Manifest, judged: Sequence[StepRecord]
) -> tuple[Result, list[StepRecord]]:
    """Return the result, and the records with people's labels. What was set aside stays so."""
    recount, stored = recount_of(output, spec), output.result()
    records = recount.records(judged)
    recovered = bool(output.recovery() or (stored and RECOVERED in stored.warnings))
    result = build_result(records, spec, manifest, recovered, recount.standing)
    if stored and stored.complete and not recount.standing.is_in(stored.labelling):
        _record_change(output, stored, result, decision(judged, spec, manifest)[1].verdict)
    for name, plot in plots(result).items():
        output.write(name, plot)
    files: dict[str, Result | str] = {
        REPORT: Report(result, records, spec, manifest, output, recount.table).render(),
        SUMMARY: summary_page(result, spec),
        JUNIT: junit(result, spec),
        RESULT: result,
    }
    for name, content in files.items():
        output.write(output.where(name), content)
    return result, records


def _record_change(
    output: OutputFolder, stored: Result, result: Result, judges: Verdict | None
) -> None:
    """Another copy of the audit, or an attempt that was cut off, may have recorded it already."""
    assert result.labelling
    changes = result.labelling.verdict_changes
    before = changes[-1].after if changes else stored.verdict
    if stored.labelling and stored.labelling.verdict_changes == changes:
        before = stored.verdict  # which a waiver may have changed since
    if before != result.verdict:
        by = [] if result.verdict == judges else result.labelling.by
        changes.append(VerdictChange(before=before, after=result.verdict, by=by))
        output.save_answers(Answers(change=changes[-1]))
