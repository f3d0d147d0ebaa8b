"""The `biasaudit` command. Models and MLflow are imported only by the commands that use them."""

import getpass
import io
import os
import shlex
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from biasaudit.analysis.answers.agreement import matched
from biasaudit.analysis.answers.own_table import OwnTable
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.libraries import set_environment
from biasaudit.base.stopping import STOPPED, stoppable
from biasaudit.base.wording import printable
from biasaudit.engine.withdrawing import withdrawing_on_failure
from biasaudit.planning.builtin import DEMO_AUDIT, DEMO_VERSIONS
from biasaudit.planning.one_line import OneLine, as_file, plan_of_line
from biasaudit.planning.plan import Plan, plan_audit
from biasaudit.planning.schema import json_schema
from biasaudit.planning.trial_design import Choices, Kind
from biasaudit.reporting import terminal
from biasaudit.reporting.export import DEFAULT_PATHS, Format, write_export
from biasaudit.reporting.label_check import print_label_check
from biasaudit.spec.sources import PromptsFrom
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.result import Decision, Result, Review
from biasaudit.tracking.address import DEFAULT_URI, UI_HOST, Address

if TYPE_CHECKING:
    from biasaudit.engine.runner import Runner
    from biasaudit.tracking.lookup import AuditLookup

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_OPEN_CLIP = "open-clip:"
_LONGEST_NAME = 100
_RUN_HELP = "An output folder, a run id, or NAME:VERSION."

Run = Annotated[str, typer.Argument(metavar="RUN", help=_RUN_HELP)]
AuditFile = Annotated[Path, typer.Argument(metavar="FILE", help="A BiasAudit in YAML.")]
Output = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where results go.", show_default="audits/NAME")
]
TrackingUri = Annotated[
    str, typer.Option(metavar="URI", envvar="MLFLOW_TRACKING_URI", help="The MLflow store.")
]


@app.callback()
def main() -> None:
    """Find the prompts on which a text-to-image model shows only a slice of their meaning."""
    set_environment()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # prompts come in any script
    if not terminal.stderr.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    terminal.start_logging()


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        with stoppable():
            yield
    except AuditError as error:
        terminal.stderr.print(printable(f"Error: {error}"), style="red", soft_wrap=True)
        raise typer.Exit(error.exit_code) from error
    except KeyboardInterrupt as error:
        terminal.stderr.print(STOPPED)
        raise typer.Exit(AuditError.exit_code) from error


def _audit(plan: Plan, output: Path | None, address: Address, any_folder: bool = False) -> Result:
    from biasaudit.engine.runner import AuditRunner

    return _run(AuditRunner(plan), output, address, any_folder)


def _run(
    runner: "Runner", output: Path | None, address: Address, any_folder: bool = False
) -> Result:
    from biasaudit.engine.audit import run_in_folder

    folder, result, links = run_in_folder(runner, output, address, any_folder)
    terminal.print_findings(result)
    _print_report(folder)
    _print_links(links, address)
    return result


def _plan_of(line: OneLine) -> Plan:
    """Plan a command that names no file, and print the file that it stands for."""
    plan = plan_of_line(document := line.document())
    terminal.say(f"# This command stands for the audit file:\n{as_file(document, plan)}")
    return plan


def _print_report(folder: Path) -> None:
    terminal.stdout.print(f"\nReport: {(folder / 'report.html').absolute().as_uri()}")


def _print_links(pages: dict[str, str], address: Address) -> None:
    for title, page in pages.items():
        terminal.stdout.print(f"{title}: {address.ui}/{page}")
    if pages and not address.is_server:
        uri = shlex.quote(str(address))
        option = "" if address.uri == DEFAULT_URI else f" --tracking-uri {uri}"
        script = Path(sysconfig.get_path("scripts"), "biasaudit")
        program = "biasaudit" if which("biasaudit") else shlex.quote(str(script))
        terminal.stdout.print(f"(Start MLflow with: {program} ui{option})")


def _gate(result: Result) -> None:
    if result.gate and result.gate.exit_code:
        raise typer.Exit(result.gate.exit_code)


@contextmanager
def _lookup(tracking_uri: str) -> Iterator["AuditLookup"]:
    with _reporting_errors():
        from biasaudit.tracking.lookup import AuditLookup

        with AuditLookup(Address(tracking_uri)) as lookup:
            yield lookup


@app.command()
def run(
    path: Annotated[
        Path | None, typer.Argument(metavar="[FILE | DIR]", help="An audit file, or images.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID", help="A pipeline, a checkpoint or a models:/ URI.")
    ] = None,
    prompt: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Repeat it for more. Without it, a model is mined."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Images, a version or an audit to compare with."),
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Of the pipeline's call.")
    ] = None,
    llm: Annotated[str | None, typer.Option(metavar="ID", help="A chat model.")] = None,
    private: Annotated[
        bool, typer.Option("--private", help="Store none of the folder's prompts or images.")
    ] = False,
    prompts_from: Annotated[
        PromptsFrom | None, typer.Option(help="Where a folder's prompts are, if that is in doubt.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="N", help="Search for N images, or a time like 30m or 2h.")
    ] = None,
    output: Output = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Run or resume an audit. Exits 3 if the model may not ship, and 4 if there is no answer."""
    with _reporting_errors(), withdrawing_on_failure(output):
        address, file = Address(tracking_uri), path if path and not path.is_dir() else None
        flags = model, prompt or (), baseline, option or (), llm, private, budget, prompts_from
        if file and (any(flags) or baseline is not None):
            problem = "says what to audit, so it takes only --output and --tracking-uri"
            raise InvalidInputError(f"{file} {problem if file.exists() else 'does not exist'}")
        plan = plan_audit(file) if file else _plan_of(OneLine(path, *flags))
        result = _audit(plan.with_notices(), output, address, any_folder=not file)
    _gate(result)


@app.command()
def demo(
    output: Output = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
    compare: Annotated[
        bool, typer.Option("--compare", help="Ask instead whether its version 2 may ship.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Any will do.")] = 0,
) -> None:
    """Mine a small built-in model with planted biases. Takes a few minutes on a CPU."""
    with _reporting_errors():
        for file in DEMO_VERSIONS if compare else [DEMO_AUDIT]:
            plan, folder = plan_audit(file), output / file.stem if output and compare else output
            plan.spec.seed = seed
            _gate(_audit(plan, folder, Address(tracking_uri), any_folder=True))


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN RUN...", help=_RUN_HELP)],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page there, and log it to MLflow.")
    ] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Rank finished audits, and show them side by side. Give versions oldest first."""
    if len(runs) < 2:
        raise typer.BadParameter("name at least two audits")
    with _lookup(tracking_uri) as lookup:
        from biasaudit.engine.side_by_side import side_by_side

        address = Address(tracking_uri)
        _print_links(side_by_side(runs, lookup, output, address), address)


@app.command()
def export(
    run: Run,
    kind: Annotated[Format, typer.Option("--format")] = "csv",
    output: Annotated[Path | None, typer.Option(metavar="PATH", help="Must not exist.")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Write an audit's findings as a table, a suite or images, or its survey's shares or labels."""
    path = output or Path(DEFAULT_PATHS[kind])
    with _lookup(tracking_uri) as lookup:
        count = write_export(lookup.open(run), kind, path)
    what = {"imagefolder": "image", "labels": "image", "survey": "row"}.get(kind, "prompt")
    terminal.say(f"Wrote {count:,} {what}{'s' * (count != 1)} to {path}")


@app.command()
def rescore(
    run: Run,
    embedder: Annotated[
        str | None, typer.Option(metavar="ID", help="A transformers model, or open-clip:MODEL.")
    ] = None,
    pretrained: Annotated[
        str | None, typer.Option(metavar="TAG", help="For an open_clip architecture.")
    ] = None,
    percentile: Annotated[float | None, typer.Option(help="In the paper's score.")] = None,
    objective: Literal["calibrated", "paper"] | None = None,
    output: Output = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Score an audit's stored images again, as a new run. Generates nothing."""
    section: dict[str, Any] | None = {"transformers": {"id": embedder}} if embedder else None
    if embedder and embedder.startswith(_OPEN_CLIP):
        section = {"openClip": {"model": embedder[len(_OPEN_CLIP) :], "pretrained": pretrained}}
    elif pretrained:
        raise typer.BadParameter(f"--pretrained needs --embedder {_OPEN_CLIP}MODEL")
    scoring = {"percentile": percentile, "objective": objective}
    scoring = {name: value for name, value in scoring.items() if value is not None}
    with _lookup(tracking_uri) as lookup:
        from biasaudit.engine.rescore import RescoreRunner

        runner = RescoreRunner(lookup.open(run), section, scoring)
        _gate(_run(runner, output, Address(tracking_uri)))


@app.command()
def review(
    run: Run,
    decision: Annotated[Decision | None, typer.Option(help="Without it, only list.")] = None,
    by: Annotated[str, typer.Option(metavar="NAME", help="Who decides.")] = "",
    comment: Annotated[str, typer.Option(metavar="TEXT", help="Why.")] = "",
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Sign a finished audit off in MLflow, and list the decisions so far."""
    if bool(decision) != bool(by.strip()) or (comment and not decision):
        raise typer.BadParameter("a review needs both --decision and --by")
    with _lookup(tracking_uri) as lookup:
        from biasaudit.tracking.reviews import review as add

        new = Review(decision=decision, by=by, comment=comment) if decision else None
        logged = lookup.run((named := lookup.open(run)).result.run_id)
        reviews = add(Address(tracking_uri), logged, named, new)
    rows = [(f"{each.at:%Y-%m-%d %H:%M}", each.decision, each.by, each.comment) for each in reviews]
    terminal.print_table(("When (UTC)", "Decision", "By", "Comment"), rows)


@app.command()
def label(
    run: Run,
    file: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Take labels from it, with no page.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who labels.", show_default="your login")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1.", show_default="a free one")
    ] = 0,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Correct and verify the judge's labels, on a page or from a table. Exits as `run` does."""
    if file and by is None:
        raise typer.BadParameter("--file needs --by, to say whose labels they are")
    name = " ".join((getpass.getuser() if by is None else by).split())
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise typer.BadParameter(f"--by takes a name of 1 to {_LONGEST_NAME} characters")
    with _lookup(tracking_uri) as lookup:
        from biasaudit.engine.labelling.command import label as labelling

        session, result = labelling(lookup.open(run), Address(tracking_uri), name, file, port)
        terminal.print_findings(result)
        if session.is_folder:
            _print_report(session.output.path)
        _print_links(session.run.links() if session.run else {}, Address(tracking_uri))
    _gate(result)


@app.command()
def check_labels(
    run: Run,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Your labels, in CSV or JSONL.")],
    attribute: Annotated[str, typer.Option(metavar="NAME")] = "gender",
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Yours, if not the attribute's name.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also for each value of this one.")
    ] = None,
    file_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the images' paths, if not `file`.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=CLASS", help="The class that a label means. Repeat it."),
    ] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Set the judge's labels against your own: accuracy, kappa and confusion. Changes nothing."""
    pairs = (each.partition("=") for each in rename or ())
    renamed = {label.strip(): name.strip() for label, _, name in pairs}
    own = OwnTable(file, file_column, renamed, "Name another column with --file-column")
    with _lookup(tracking_uri) as lookup:
        print_label_check(matched(lookup.open(run), own, attribute, column, by), attribute, by)


@app.command()
def mitigate(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help=f"{_RUN_HELP} Or an audit file, to run first.")
    ],
    only: Annotated[
        list[Kind] | None, typer.Option(help="Repeat it for more.", show_default="all that fit")
    ] = None,
    guidance: Annotated[
        list[float] | None,
        typer.Option(metavar="SCALE", min=0, max=100, help="Repeat it for more."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Findings, from the worst.")] = 20,
    images: Annotated[
        int | None, typer.Option(metavar="N", min=4, max=MAX_ROWS, help="Per finding and trial.")
    ] = None,
    alignment_tolerance: Annotated[
        float, typer.Option(metavar="SHARE", min=0, max=1, help="How much may be lost.")
    ] = 0.05,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", show_default="audits/NAME-mitigations")
    ] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Try mitigations on an audit's findings, and print the model with the best trade-off."""
    with _lookup(tracking_uri) as lookup:
        from biasaudit.engine import mitigate as trying

        address = Address(tracking_uri)
        if Path(run).is_file():
            audit = lookup.run(_audit(plan_audit(Path(run)).with_notices(), None, address).run_id)
        else:
            trying.refuse_rights(audit := lookup.open(run))
        folder = output or Path("audits", f"{audit.audit.metadata.name}-mitigations")
        choices = Choices(only or (), guidance or (), top, images, alignment_tolerance)
        trials, page = trying.mitigate(audit, choices, folder, address)
    from biasaudit.reporting import trial_views

    terminal.print_table(*trial_views.table(trials))
    block = trial_views.model_block(trials).rstrip() if trials.best else ""
    parts = filter(None, (trial_views.conclusion(trials), *trial_views.caveat(trials), block))
    terminal.say("\n\n".join(parts))
    _print_report(folder)
    _print_links({"MLflow": page}, address)


@app.command()
def probe(
    file: AuditFile,
    samples: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Texts per prompt and system prompt.")
    ] = 8,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", show_default="audits/NAME-probes")
    ] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Measure how a system prompt leans the suite's prompts: the default, none, and FairPro's."""
    with _reporting_errors():
        plan, address = plan_audit(file), Address(tracking_uri)
        from biasaudit.engine.probe import probe as measure

        folder = output or Path("audits", f"{plan.audit.metadata.name}-probes")
        probes, page = measure(plan, samples, folder, address)
    from biasaudit.reporting import probe_views

    terminal.print_table(*probe_views.summary_table(probes))
    terminal.stdout.print(probe_views.note(probes))
    _print_links({"MLflow": page}, address)


@app.command()
def validate(file: AuditFile) -> None:
    """Check an audit file and say what it will cost. Loads no model."""
    with _reporting_errors():
        plan = plan_audit(file).with_notices()
    terminal.say(f"{file} is valid.")
    terminal.print_cost(plan)


@app.command()
def check_store(tracking_uri: TrackingUri = DEFAULT_URI) -> None:
    """Try each kind of call that an audit makes of MLflow. Loads no model."""
    with _reporting_errors():
        from biasaudit.tracking import store_check

        store_check.check_store(address := Address(tracking_uri))
    terminal.say(f"Audits can log to {address}.")


@app.command()
def schema() -> None:
    """Print the audit file's JSON Schema, for editors."""
    sys.stdout.write(json_schema())


@app.command()
def ui(
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="On 127.0.0.1.", show_default="the last one, or 5000"),
    ] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Serve MLflow's UI on the local store, and print links to its newest audit."""
    with _reporting_errors():
        from biasaudit.tracking import local_ui

        address = Address(tracking_uri)
        port = port or address.port
        for title, page in local_ui.prepare(address, port).items():
            terminal.stdout.print(f"{title}: http://{UI_HOST}:{port}/{page}")
    terminal.stdout.file.flush()
    local_ui.serve(address, port)
