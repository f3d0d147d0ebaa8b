"""Saves people's answers to a finished audit, and brings its files and its run up to date."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from biasaudit.analysis.answers.from_table import Joined, answers_in
from biasaudit.analysis.answers.own_table import OwnTable
from biasaudit.analysis.answers.recount import Recount
from biasaudit.analysis.answers.standing import Standing
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import AuditError, InvalidInputError, TrackingError
from biasaudit.engine.concluding import conclude
from biasaudit.store.records.answers import Answer, Answers
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import final_evaluations
from biasaudit.tracking.address import Address
from biasaudit.tracking.holds import holds_on
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.run import TrackedRun, is_finished

log = logging.getLogger(__name__)
_PATIENCE = 600  # seconds, for another person's page to finish writing the result


class Session:
    """An audit's answers are safe in its own folder. One that was opened by its run has only a
    temporary folder, so there an answer counts as saved once MLflow has it.
    """

    def __init__(self, audit: FinishedAudit, address: Address, by: str) -> None:
        self.audit, self.by, self.output, self._address = audit, by, audit.output, address
        self.is_folder = not audit.output.fetch
        self._saves: dict[str, Answers] = {}
        self.run: TrackedRun | None = None
        with self._if_reachable():
            self.run = self._finished_run()

    @contextmanager
    def _if_reachable(self) -> Iterator[None]:
        try:
            yield
        except TrackingError as error:
            if not self.is_folder:
                raise
            log.warning("%s. Labels go to the folder, and the next `label` uploads them", error)

    def _finished_run(self) -> TrackedRun | None:
        if not is_finished(self._address, run_id := self.audit.result.run_id):
            problem = f"{self._address} has no finished run {run_id}"
            if not self.is_folder:
                raise InvalidInputError(f"{problem}; wait until it has finished")
            log.warning("%s, so only the folder changes. Pass its store's --tracking-uri", problem)
            return None
        run = TrackedRun(self._address, self.audit.audit, self.output, run_id, {})
        run.exchange_answers()
        return run

    def recount(self) -> Recount:
        """With all answers so far, which may include those of another person's page."""
        for name in set(self.output.answer_files()) - self._saves.keys():
            self._saves[name] = self.output.read(name, Answers) or Answers()
        return Recount(self.audit.spec, Standing([*self._saves.values()]), self.audit.judged_table)

    def save(self, *answers: Answer) -> None:
        try:
            name = self.output.save_answers(Answers(answers=[*answers]))
        except OSError as error:
            raise AuditError(f"Cannot save labels in {self.output.path}: {error}") from error
        if self.run and not self.is_folder:
            try:
                self.run.upload([name])
            except AuditError:
                (self.output.path / name).unlink()
                raise

    def take(self, table: Path) -> tuple[int, list[str]]:
        """Save a table's labels. Return how many it gave, and what of it was not used."""
        shown = (each for _, each in final_evaluations(self.audit.judged))
        found = answers_in(OwnTable(table), Joined(shown, self.audit.judged_table), self.by)
        if not found.answers:
            raise InvalidInputError(" ".join([f"{table} gives no label.", *found.unused]))
        own = {e.place: e.text for e in self.recount().standing.answers if e.by == self.by}
        if new := [each for each in found.answers if own.get(each.place) != each.text]:
            self.save(*new)
        return len(found.answers), found.unused

    def publish(self) -> Result:
        """Write the result again if there are any answers, and return it as it now stands."""
        audit, output = self.audit, self.output
        try:
            with output.locked(_PATIENCE):
                manifest, run = audit.manifest, None
                with self._if_reachable():
                    if self.run:
                        self.run.exchange_answers()
                        with AuditLookup(self._address) as lookup:
                            holds = holds_on(lookup, audit.spec, manifest, audit.judged)
                        manifest, run = manifest.but(holds=holds), self.run
                if not output.answer_files():
                    return audit.result
                output.update_manifest(manifest)
                result, records = conclude(output, audit.spec, manifest, audit.judged)
                with self._if_reachable():
                    if run:
                        run.finish(result, records, manifest, again=True)
        except OSError as error:
            raise AuditError(str(error), "The labels are saved. Fix this, then repeat") from error
        return result
