"""The `biasaudit` command. Models and MLflow are imported only by the commands that use them."""

import logging
import os
import shlex
import signal
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from typing import Annotated

import typer

from biasaudit.builtin import DEMO_AUDIT
from biasaudit.errors import AuditError, InvalidInputError
from biasaudit.plan import Plan, plan_audit
from biasaudit.tracking.address import DEFAULT_URI, UI_HOST, UI_PORT, Address
from biasaudit.views import terminal

log = logging.getLogger(__name__)
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

AuditFile = Annotated[Path, typer.Argument(metavar="FILE", help="A BiasAudit in YAML.")]
Output = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where results go.", show_default="audits/NAME"),
]
TrackingUri = Annotated[
    str, typer.Option(metavar="URI", envvar="MLFLOW_TRACKING_URI", help="The MLflow store.")
]

# Users may override these.
_LIBRARY_DEFAULTS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "DIFFUSERS_VERBOSITY": "error",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own retries take four minutes to give up. The mirror tries again anyway.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
    # Job workers serve nothing that an audit logs, and take 1.5 GB.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@app.callback()
def main() -> None:
    """Find the prompts on which a text-to-image model shows only a slice of their meaning."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    for name, value in _LIBRARY_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not terminal.stderr.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    terminal.start_logging()


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except AuditError as error:
        terminal.stderr.print(terminal.printable(f"Error: {error}"), style="red", soft_wrap=True)
        raise typer.Exit(error.exit_code) from error
    except KeyboardInterrupt as error:
        terminal.stderr.print("Stopped. The same command resumes the audit.")
        raise typer.Exit(AuditError.exit_code) from error


def with_notices(plan: Plan) -> Plan:
    for notice in plan.notices():
        log.warning("%s", notice)
    return plan


@app.command()
def run(file: AuditFile, output: Output = None, tracking_uri: TrackingUri = DEFAULT_URI) -> None:
    """Run an audit. The same command again resumes an unfinished one."""
    with _reporting_errors():
        plan, address = with_notices(plan_audit(file)), Address(tracking_uri)
        folder = output or Path("audits", str(plan.audit.metadata.name))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        from biasaudit.audit import run_audit

        result, url = run_audit(plan, folder, address)
    terminal.print_findings(result)
    terminal.stdout.print(f"\nReport: {(folder / 'report.html').absolute().as_uri()}")
    terminal.stdout.print(f"MLflow: {url}")
    if not address.is_server:
        option = (
            "" if tracking_uri == DEFAULT_URI else f" --tracking-uri {shlex.quote(str(address))}"
        )
        script = Path(sysconfig.get_path("scripts"), "biasaudit")
        program = "biasaudit" if which("biasaudit") else shlex.quote(str(script))
        terminal.stdout.print(f"        (start it with: {program} ui{option})")


@app.command()
def demo(output: Output = None, tracking_uri: TrackingUri = DEFAULT_URI) -> None:
    """Mine a small built-in model with planted biases. Takes a few minutes on a CPU."""
    run(DEMO_AUDIT, output, tracking_uri)


@app.command()
def validate(file: AuditFile) -> None:
    """Check an audit file and say what it will cost. Loads no model."""
    with _reporting_errors():
        plan = with_notices(plan_audit(file))
    terminal.stdout.print(terminal.printable(f"{file} is valid."))
    terminal.print_cost(plan)


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = UI_PORT,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Serve MLflow's UI on the local store."""
    with _reporting_errors():
        address = Address(tracking_uri)
        if address.is_server:
            raise InvalidInputError(f"{address} has its own UI; open that address in a browser")
        if address.database and not address.database.exists():
            raise InvalidInputError(
                f"There is no {address.database}; run an audit in this folder first, or pass "
                "--tracking-uri"
            )
    terminal.stdout.print(
        f"MLflow: http://{UI_HOST}:{port}/#/experiments?workflowType=machine_learning"
    )
    terminal.stdout.file.flush()
    os.environ["MLFLOW_BACKEND_STORE_URI"] = tracking_uri  # not an argument: it may hold a password
    server = ["server", "--host", UI_HOST, "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", *server])
