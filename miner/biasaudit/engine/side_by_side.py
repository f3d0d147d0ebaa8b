"""`biasaudit compare`: prints finished audits side by side, and writes and logs their page."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.side_by_side.lineup import Lineup, in_order
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.reporting import side_by_side as words
from biasaudit.reporting.models_page import GENERATOR, MOST_MODELS, audits_table, models_page
from biasaudit.reporting.terminal import say
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import SCORE_VERSION
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import Client, start_run
from biasaudit.tracking.links import Links
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.note import escaped
from biasaudit.tracking.summary_run import Summary, fill_run

_PAGE = "models.html"


def _on_one_score(audits: Sequence[FinishedAudit], scratch: Path) -> Sequence[FinishedAudit]:
    if len({each.manifest.score_version for each in audits}) == 1:
        return audits
    from biasaudit.engine.rescore import refreshed

    return [
        refreshed(each, scratch / str(n)) if each.manifest.score_version < SCORE_VERSION else each
        for n, each in enumerate(audits)
    ]


def _require_room(page: Path, audits: int) -> None:
    if audits > MOST_MODELS:
        raise InvalidInputError(f"A page holds {MOST_MODELS} audits, and not {audits}; name fewer")
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InvalidInputError(f"--output takes the name of an .html file, and {page} is none")
    if page.exists():
        with page.open("rb") as stream:
            if f'"generator" content="{GENERATOR}"'.encode() not in stream.read(1000):
                raise InvalidInputError(f"{page} exists; remove it, or choose another --output")


def _publish(lineup: Lineup, file: Path, address: Address) -> Links:
    page = models_page(lineup)
    OutputFolder(file.parent).write(file.name, page)
    say(f"\nPage: {file.absolute().as_uri()}")
    told = [words.headline(lineup), *words.opening_lines(lineup)[:4]]
    summary = Summary(
        name=words.title(lineup),
        experiment=lineup.audits[0].spec.tracking.experiment,
        note=" ".join(escaped(each, 600) for each in told),
        files={_PAGE: page},
        tables={"shares.json": words.shares_table(lineup), "audits.json": audits_table(lineup)},
        metrics={},
        opens_on=_PAGE,
    )
    run = start_run(client := Client(address), summary.experiment, summary.name, {})
    return {"Page in MLflow": fill_run(client, run, summary)}


def side_by_side(
    names: Sequence[str], lookup: AuditLookup, page: Path | None, address: Address
) -> Links:
    """Return the pages in MLflow that show these audits together."""
    try:
        if page:
            _require_room(page, len(names))
        audits = in_order([lookup.open(name) for name in names])
        if page and len({each.result.run_id for each in audits}) < len(audits):
            raise InvalidInputError("One audit is named twice; name each once")
        with TemporaryDirectory() as scratch:
            lineup = Lineup(audits, _on_one_score(audits, Path(scratch)))
            words.print_side_by_side(lineup)
            return (_publish(lineup, page, address) if page else {}) | lookup.views(audits)
    except OSError as error:
        raise AuditError(f"Cannot compare these audits: {error}") from error
