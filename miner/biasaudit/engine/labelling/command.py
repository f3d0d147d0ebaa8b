"""The course of `biasaudit label`: take a table or serve the page, then write the result again."""

import logging
from pathlib import Path

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.vocabulary import plural
from biasaudit.base.stopping import until_stopped
from biasaudit.engine.labelling.page import Page
from biasaudit.engine.labelling.server import PageServer
from biasaudit.engine.labelling.session import Session
from biasaudit.reporting.terminal import say, stdout
from biasaudit.store.records.result import Result
from biasaudit.tracking.address import Address

log = logging.getLogger(__name__)


def label(
    audit: FinishedAudit, address: Address, by: str, table: Path | None, port: int
) -> tuple[Session, Result]:
    session = Session(_with_counts(audit, address), address, by)
    if table:
        count, unused = session.take(table)
        say(f"Took {plural(count, 'label')} from {table}.")
        for line in unused:
            say(line, style="yellow")
    else:
        _serve(session, port)
    return session, session.publish()


def _with_counts(audit: FinishedAudit, address: Address) -> FinishedAudit:
    """The first version of the score counted nothing, so such an audit is scored again first."""
    if audit.manifest.score_version > 1:
        return audit
    from biasaudit.engine.audit import run_in_folder
    from biasaudit.engine.rescore import RescoreRunner

    log.info("%s has scores and no counts, so its images are counted in a new audit", audit.name)
    folder, _, _ = run_in_folder(RescoreRunner(audit, None, {}), None, address, any_folder=True)
    return FinishedAudit(str(folder), folder)


def _serve(session: Session, port: int) -> None:
    with PageServer(page := Page(session), port) as server:
        written = session.output.result()
        if written and not session.recount().standing.is_in(written.labelling):  # after a kill
            page.publish()
        with until_stopped():
            say(f"Label as {session.by} at {server.url}")
            say("Each answer is saved at once. Ctrl-C updates the report and ends.")
            stdout.file.flush()
            server.serve_forever()
        server.lock.acquire()  # a request may be at work, and no other may begin
