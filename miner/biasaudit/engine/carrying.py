"""The labels that people gave before an audit began, placed on its own images."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from biasaudit.analysis.answers.from_table import Joined, answers_in
from biasaudit.analysis.answers.own_table import OwnTable
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.stored_table import tables_in
from biasaudit.models.sources.stored_source import stored_name
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.answers import Answer, Answers
from biasaudit.store.records.step import final_evaluations
from biasaudit.store.stages import Stage


def carried(
    original: FinishedAudit, output: OutputFolder, stage: Stage | None = None
) -> list[Answer]:
    """Return another audit's answers for those of its images that this one has, in any stage or
    in one. They keep their source, or have that audit's run for one.
    """
    own = (each for at, each in final_evaluations(output.records()) if stage in (None, at))
    now = {row.image.identity for table in map(tables_in(output), own) for row in table}
    renamed = defaultdict[str, set[str]](set)
    for _, each in final_evaluations(original.judged):
        for image in (row.image for row in original.judged_table(each)):
            renamed[image.identity] |= now & {image.identity, stored_name(original, image)}
    return [e.but(image=name) for e in original.standing.answers for name in renamed[e.image]]


def from_folder(
    labels: Path,
    output: OutputFolder,
    baseline: FinishedAudit | None,
    path_of: Callable[[str], str] | None,
) -> Answers:
    """Return the answers of `model.folder.labels`, and those that a labelled baseline has."""
    own = (each for stage, each in final_evaluations(output.records()) if stage != "baseline")
    joined = Joined(own, tables_in(output), path_of)
    found = answers_in(OwnTable(labels), joined, f"the author of {labels.name}")
    prompts = {each.prompt for each in found.answers}
    theirs = carried(baseline, output, "baseline") if baseline else []
    answers = [*found.answers, *(each for each in theirs if each.prompt in prompts)]
    return found.but(answers=[each.but(given=True) for each in answers])
