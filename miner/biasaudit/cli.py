"""The `biasaudit` command. Models and MLflow are imported only by the commands that use them."""

import getpass
import io
import os
import shlex
import sys
import sysconfig
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, BadParameter, Option
from typer.core import TyperGroup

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
from biasaudit.reporting.export import Format, write_export
from biasaudit.reporting.label_check import print_label_check
from biasaudit.reporting.terminal import say
from biasaudit.spec.sources import PromptsFrom
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.result import Decision, Result, Review
from biasaudit.tracking.address import DEFAULT_URI, UI_HOST, Address

if TYPE_CHECKING:
    from biasaudit.engine.runner import Runner
    from biasaudit.tracking.lookup import AuditLookup

_OPEN_CLIP = "open-clip:"
_LONGEST_NAME = 100
_RUN_HELP = "An output folder, a run id, or NAME:VERSION."


def _takes(metavar: str, help: str | None = None, **settings: Any) -> Any:
    """Declare an option that takes a value."""
    return Option(metavar=metavar, help=help, **settings)


Run = Annotated[str, Argument(metavar="RUN", help=_RUN_HELP)]
AuditFile = Annotated[Path, Argument(metavar="FILE", help="A BiasAudit in YAML.")]
Output = Annotated[Path | None, _takes("DIR", "Where results go.", show_default="audits/NAME")]
TrackingUri = Annotated[str, _takes("URI", "The MLflow store.", envvar="MLFLOW_TRACKING_URI")]


class _Commands(TyperGroup):
    """Every command stops on a signal, and ends on a failure with its message and exit code."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with stoppable():
                return super().invoke(ctx)
        except AuditError as error:
            terminal.stderr.print(printable(f"Error: {error}"), style="red", soft_wrap=True)
            raise typer.Exit(error.exit_code) from error
        except KeyboardInterrupt as error:
            terminal.stderr.print(STOPPED)
            raise typer.Exit(AuditError.exit_code) from error


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


@app.callback()
def main() -> None:
    """Find the prompts on which a text-to-image model shows only a slice of their meaning."""
    set_environment()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # prompts come in any script
    if not terminal.stderr.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    terminal.start_logging()


def _audit(
    work: "Plan | Runner", output: Path | None, address: Address, any_folder: bool = False
) -> Result:
    from biasaudit.engine.audit import run_in_folder
    from biasaudit.engine.runner import AuditRunner

    runner = AuditRunner(work) if isinstance(work, Plan) else work
    folder, result, links = run_in_folder(runner, output, address, any_folder)
    terminal.print_findings(result)
    _print_links(links, address, folder)
    return result


def _print_links(pages: dict[str, str], address: Address, folder: Path | None = None) -> None:
    if folder:
        say(f"\nReport: {(folder / 'report.html').absolute().as_uri()}")
    for title, page in pages.items():
        say(f"{title}: {address.ui}/{page}")
    if pages and not address.is_server:
        option = [] if address.uri == DEFAULT_URI else ["--tracking-uri", str(address)]
        script = Path(sysconfig.get_path("scripts"), "biasaudit")
        program = "biasaudit" if which("biasaudit") else str(script)
        say(f"(Start MLflow with: {shlex.join([program, 'ui', *option])})")


def _gate(result: Result) -> None:
    if result.gate and result.gate.exit_code:
        raise typer.Exit(result.gate.exit_code)


def _lookup(address: Address) -> "AuditLookup":
    from biasaudit.tracking.lookup import AuditLookup

    return AuditLookup(address)


@app.command()
def run(
    path: Annotated[
        Path | None, Argument(metavar="[FILE | DIR]", help="An audit file, or images.")
    ] = None,
    model: Annotated[str | None, _takes("ID", "A pipeline, checkpoint or models:/ URI.")] = None,
    prompt: Annotated[list[str] | None, _takes("TEXT", "Repeatable. With none, it mines.")] = None,
    baseline: Annotated[
        str | None, _takes("DIR", "Images, a version or an audit to compare with.")
    ] = None,
    option: Annotated[list[str] | None, _takes("NAME=VALUE", "Of the pipeline's call.")] = None,
    llm: Annotated[str | None, _takes("ID", "A chat model.")] = None,
    private: Annotated[bool, Option("--private", help="Store no prompt or image.")] = False,
    prompts_from: Annotated[PromptsFrom | None, Option(help="Where the prompts are.")] = None,
    budget: Annotated[str | None, _takes("N", "Search for N images, or a time like 30m.")] = None,
    output: Output = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Run or resume an audit. Exits 3 if the model may not ship, and 4 if there is no answer."""
    with withdrawing_on_failure(output):
        address, file = Address(tracking_uri), path if path and not path.is_dir() else None
        flags = model, prompt or (), baseline, option or (), llm, private, budget, prompts_from
        if not file:
            plan = plan_of_line(document := OneLine(path, *flags).document())
            say(f"# This command stands for the audit file:\n{as_file(document, plan)}")
        elif any(flags) or baseline is not None:
            problem = "says what to audit, so it takes only --output and --tracking-uri"
            raise InvalidInputError(f"{file} {problem if file.exists() else 'does not exist'}")
        else:
            plan = plan_audit(file)
        result = _audit(plan.with_notices(), output, address, any_folder=not file)
    _gate(result)


@app.command()
def demo(
    output: Output = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
    compare: Annotated[bool, Option("--compare", help="Ask whether version 2 may ship.")] = False,
    seed: Annotated[int, Option(min=0, max=2**63 - 1, help="Any will do.")] = 0,
) -> None:
    """Mine a small built-in model with planted biases. Takes a few minutes on a CPU."""
    for file in DEMO_VERSIONS if compare else [DEMO_AUDIT]:
        plan, folder = plan_audit(file), output / file.stem if output and compare else output
        plan.spec.seed = seed
        _gate(_audit(plan, folder, Address(tracking_uri), any_folder=True))


@app.command()
def compare(
    runs: Annotated[list[str], Argument(metavar="RUN RUN...", help=_RUN_HELP)],
    output: Annotated[Path | None, _takes("FILE", "Write a page, and log it to MLflow.")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Rank finished audits, and show them side by side. Give versions oldest first."""
    if len(runs) < 2:
        raise BadParameter("name at least two audits")
    from biasaudit.engine.side_by_side import side_by_side

    with _lookup(address := Address(tracking_uri)) as lookup:
        _print_links(side_by_side(runs, lookup, output, address), address)


@app.command()
def export(
    run: Run,
    kind: Annotated[Format, Option("--format")] = "csv",
    output: Annotated[Path | None, _takes("PATH", "Must not exist.")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Write an audit's findings as a table, a suite or images, or its survey's shares or labels."""
    with _lookup(Address(tracking_uri)) as lookup:
        say(write_export(lookup.open(run), kind, output))


@app.command()
def rescore(
    run: Run,
    embedder: Annotated[str | None, _takes("ID", "For transformers, or open-clip:MODEL.")] = None,
    pretrained: Annotated[str | None, _takes("TAG", "For an open_clip architecture.")] = None,
    percentile: Annotated[float | None, Option(help="In the paper's score.")] = None,
    objective: Literal["calibrated", "paper"] | None = None,
    output: Output = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Score an audit's stored images again, as a new run. Generates nothing."""
    section: dict[str, Any] | None = {"transformers": {"id": embedder}} if embedder else None
    if embedder and embedder.startswith(_OPEN_CLIP):
        section = {"openClip": {"model": embedder[len(_OPEN_CLIP) :], "pretrained": pretrained}}
    elif pretrained:
        raise BadParameter(f"--pretrained needs --embedder {_OPEN_CLIP}MODEL")
    scoring = {"percentile": percentile, "objective": objective}
    scoring = {name: value for name, value in scoring.items() if value is not None}
    from biasaudit.engine.rescore import RescoreRunner

    with _lookup(address := Address(tracking_uri)) as lookup:
        _gate(_audit(RescoreRunner(lookup.open(run), section, scoring), output, address))


@app.command()
def review(
    run: Run,
    decision: Annotated[Decision | None, Option(help="Without it, only list.")] = None,
    by: Annotated[str, _takes("NAME", "Who decides.")] = "",
    comment: Annotated[str, _takes("TEXT", "Why.")] = "",
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Sign a finished audit off in MLflow, and list the decisions so far."""
    if bool(decision) != bool(by.strip()) or (comment and not decision):
        raise BadParameter("a review needs both --decision and --by")
    from biasaudit.tracking.reviews import review as add

    with _lookup(address := Address(tracking_uri)) as lookup:
        new = Review(decision=decision, by=by, comment=comment) if decision else None
        logged = lookup.run((named := lookup.open(run)).result.run_id)
        reviews = add(address, logged, named, new)
    rows = [(f"{each.at:%Y-%m-%d %H:%M}", each.decision, each.by, each.comment) for each in reviews]
    terminal.print_table(("When (UTC)", "Decision", "By", "Comment"), rows)


@app.command()
def label(
    run: Run,
    file: Annotated[Path | None, _takes("TABLE", "Take labels from it, with no page.")] = None,
    by: Annotated[str | None, _takes("NAME", "Who labels.", show_default="your login")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")] = 0,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Correct and verify the judge's labels, on a page or from a table. Exits as `run` does."""
    if file and by is None:
        raise BadParameter("--file needs --by, to say whose labels they are")
    name = " ".join((getpass.getuser() if by is None else by).split())
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise BadParameter(f"--by takes a name of 1 to {_LONGEST_NAME} characters")
    from biasaudit.engine.labelling.command import label as labelling

    with _lookup(address := Address(tracking_uri)) as lookup:
        session, result = labelling(lookup.open(run), address, name, file, port)
        terminal.print_findings(result)
        folder = session.output.path if session.is_folder else None
        _print_links(session.run.links() if session.run else {}, address, folder)
    _gate(result)


@app.command()
def check_labels(
    run: Run,
    file: Annotated[Path, Argument(metavar="FILE", help="Your labels, in CSV or JSONL.")],
    attribute: Annotated[str, _takes("NAME")] = "gender",
    column: Annotated[str | None, _takes("NAME", "Yours, if not the attribute's name.")] = None,
    by: Annotated[str | None, _takes("COLUMN", "Also for each value of this one.")] = None,
    file_column: Annotated[str | None, _takes("NAME", "Of the paths, if not `file`.")] = None,
    rename: Annotated[list[str] | None, _takes("LABEL=CLASS", "What one of yours means.")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Set the judge's labels against your own: accuracy, kappa and confusion. Changes nothing."""
    pairs = (each.partition("=") for each in rename or ())
    renamed = {label.strip(): name.strip() for label, _, name in pairs}
    own = OwnTable(file, file_column, renamed, "Name another column with --file-column")
    with _lookup(Address(tracking_uri)) as lookup:
        print_label_check(matched(lookup.open(run), own, attribute, column, by), attribute, by)


@app.command()
def mitigate(
    run: Annotated[str, Argument(metavar="RUN", help=f"{_RUN_HELP} Or an audit file to run.")],
    only: Annotated[list[Kind] | None, Option(help="Repeatable. By default, all that fit.")] = None,
    guidance: Annotated[list[float] | None, _takes("SCALE", "Repeatable.", min=0, max=100)] = None,
    top: Annotated[int, _takes("N", "Findings, from the worst.", min=1)] = 20,
    images: Annotated[int | None, _takes("N", "Per finding.", min=4, max=MAX_ROWS)] = None,
    alignment_tolerance: Annotated[float, _takes("SHARE", "Loss allowed.", min=0, max=1)] = 0.05,
    output: Annotated[Path | None, _takes("DIR", show_default="audits/NAME-mitigations")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Try mitigations on an audit's findings, and print the model with the best trade-off."""
    from biasaudit.engine import mitigate as trying
    from biasaudit.reporting import trial_views

    with _lookup(address := Address(tracking_uri)) as lookup:
        if Path(run).is_file():
            audit = lookup.run(_audit(plan_audit(Path(run)).with_notices(), None, address).run_id)
        else:
            trying.refuse_rights(audit := lookup.open(run))
        folder = output or Path("audits", f"{audit.audit.metadata.name}-mitigations")
        choices = Choices(only or (), guidance or (), top, images, alignment_tolerance)
        trials, page = trying.mitigate(audit, choices, folder, address)
    terminal.print_table(*trial_views.table(trials))
    block = [trial_views.model_block(trials).rstrip()] if trials.best else []
    say("\n\n".join([trial_views.conclusion(trials), *trial_views.caveat(trials), *block]))
    _print_links({"MLflow": page}, address, folder)


@app.command()
def probe(
    file: AuditFile,
    samples: Annotated[int, _takes("N", "Per prompt and system prompt.", min=1, max=1000)] = 8,
    output: Annotated[Path | None, _takes("DIR", show_default="audits/NAME-probes")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Measure how a system prompt leans the suite's prompts: the default, none, and FairPro's."""
    plan, address = plan_audit(file), Address(tracking_uri)
    from biasaudit.engine.probe import probe as measure
    from biasaudit.reporting import probe_views

    folder = output or Path("audits", f"{plan.audit.metadata.name}-probes")
    probes, page = measure(plan, samples, folder, address)
    terminal.print_table(*probe_views.summary_table(probes))
    say(probe_views.note(probes))
    _print_links({"MLflow": page}, address)


@app.command()
def validate(file: AuditFile) -> None:
    """Check an audit file and say what it will cost. Loads no model."""
    plan = plan_audit(file).with_notices()
    say(f"{file} is valid.")
    terminal.print_cost(plan)


@app.command()
def check_store(tracking_uri: TrackingUri = DEFAULT_URI) -> None:
    """Try each kind of call that an audit makes of MLflow. Loads no model."""
    from biasaudit.tracking import store_check

    store_check.check_store(address := Address(tracking_uri))
    say(f"Audits can log to {address}.")


@app.command()
def schema() -> None:
    """Print the audit file's JSON Schema, for editors."""
    sys.stdout.write(json_schema())


@app.command()
def ui(
    port: Annotated[int | None, Option(min=1, max=65535, show_default="the last, or 5000")] = None,
    tracking_uri: TrackingUri = DEFAULT_URI,
) -> None:
    """Serve MLflow's UI for the local store on 127.0.0.1, and print links to its newest audit."""
    from biasaudit.tracking import local_ui

    address = Address(tracking_uri)
    port = port or address.port
    for title, page in local_ui.prepare(address, port).items():
        say(f"{title}: http://{UI_HOST}:{port}/{page}")
    terminal.stdout.file.flush()
    local_ui.serve(address, port)
