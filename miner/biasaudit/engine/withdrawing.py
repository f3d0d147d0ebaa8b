"""Takes an earlier pass out of the files that CI publishes, when the command does not pass."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from biasaudit.analysis.gate import unanswered
from biasaudit.base.errors import AuditError
from biasaudit.reporting.junit import junit
from biasaudit.reporting.markdown import summary_page
from biasaudit.store.output_folder import JUNIT, MANIFEST, REPORT, RESULT, SUMMARY, OutputFolder
from biasaudit.store.records.gate import GateResult
from biasaudit.store.records.manifest import Manifest, audit_of
from biasaudit.store.records.result import Result

_FAILED = (
    "The latest command failed with exit code {}, so it gives no verdict. Its log says why. The "
    "files of an earlier audit in this folder are now in set-aside/."
)


def withdraw(output: OutputFolder, gate: GateResult) -> None:
    """Set the folder's verdict aside, and put files in its place that say only `gate`."""
    from biasaudit.reporting.templating import render  # which the command line starts without

    stored, manifest = output.result(), output.read(MANIFEST, Manifest)
    assert stored
    assert manifest
    spec = audit_of(manifest).spec
    result = Result(run_id=stored.run_id, complete=False, objective=stored.objective, gate=gate)
    page = render("notebook.html.jinja", headline="No verdict.", reasons=gate.reasons, report="")
    files = {SUMMARY: summary_page(result, spec), JUNIT: junit(result, spec), REPORT: page}
    output.set_aside({RESULT: result, **files})


@contextmanager
def withdrawing_on_failure(folder: Path | None) -> Iterator[None]:
    """If the block fails, withdraw a pass that the folder had before it."""

    def written() -> int | None:
        with suppress(OSError):
            return (folder / RESULT).stat().st_mtime_ns if folder else None
        return None

    before = written()
    try:
        yield
    except BaseException as error:
        code = error.exit_code if isinstance(error, AuditError) else AuditError.exit_code
        if folder and before and written() == before:
            # Another audit may be at work in it, and a damaged one shows no pass.
            with suppress(AuditError, OSError), (output := OutputFolder(folder)).locked():
                result = output.result() if output.has_manifest() else None
                if result and result.verdict == "pass":
                    withdraw(output, unanswered(_FAILED.format(code), code))
        raise
