"""What the operator's pods run: an audit or a shard of it, resumed from MLflow alone."""

import logging
import signal
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from biasaudit import cli
from biasaudit.base.errors import (
    AuditError,
    InvalidInputError,
    RunLostError,
    TrackingError,
    UnusableGpuError,
)
from biasaudit.base.redaction import redact
from biasaudit.planning.audit_file import Place, parse_audit
from biasaudit.planning.plan import Plan, plan_of
from biasaudit.planning.shards import Shard, shards, whole
from biasaudit.spec.audit import Spec
from biasaudit.spec.model import TransformersLlm
from biasaudit.store import handover
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.result import Result
from biasaudit.store.stages import SIDES, Stage
from biasaudit.tracking.address import Address

log = logging.getLogger("biasaudit.pod")
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

_PAUSE_SECONDS = 3
_MAX_MESSAGE = 600  # characters, so that it fits the 4,096 bytes that Kubernetes keeps


@app.command()
def main(
    uid: Annotated[str, typer.Option(help="The BiasAudit's, with which its run is tagged.")],
    tracking_uri: Annotated[str, typer.Option(envvar="MLFLOW_TRACKING_URI")],
    assigned: Annotated[str, typer.Option(envvar=handover.ASSIGNMENT_VARIABLE)],
    index: Annotated[int | None, typer.Option("--shard", envvar="JOB_COMPLETION_INDEX")] = None,
    packed: Path = Path(handover.AUDIT_FILE),
    folder: Path = Path(handover.AUDIT_FOLDER),
    output: Path = Path("/tmp/output"),
    termination_log: Path = Path("/dev/termination-log"),
    patience: Annotated[float, typer.Option(help="Seconds to wait for MLflow.")] = 600,
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cli.main()
    try:
        place = Place(folder, (folder, *map(Path, handover.VOLUME_ROOTS)))
        document = handover.unpack(packed.read_text())
        assignment = handover.Assignment.model_validate_json(assigned)
        if assignment.shared_llm:
            _share_llm(document["spec"], assignment.shared_llm)
        plan = plan_of(parse_audit(document, place, "The resource"), place).with_notices()
        # As the operator counted them, before any suite.file was read in.
        split = shards(Spec.model_validate(document["spec"]))
        shard = whole(plan.spec) if index is None else split[index]
        if assignment.has_gpu:
            _require_gpu()
        owners = assignment.model_owner, assignment.only_namespace
        address = Address(tracking_uri, assignment.namespace, *owners)
        attempt = partial(_attempt, plan, shard, split, uid, assignment.cluster, address, output)
        if outcome := _persist(attempt, patience, OutputFolder(output)):
            termination_log.write_text(outcome.model_dump_json(), encoding="utf-8")
    except KeyboardInterrupt:
        log.info("Stopped. The next pod resumes after the last finished step")
        sys.exit(handover.EXIT_INTERRUPTED)
    except Exception as error:
        if not isinstance(error, AuditError):
            log.error("%s", redact(traceback.format_exc()))
            error = AuditError(f"{type(error).__name__}: {error}; the pod's log has the traceback")
        log.error("%s", error.problem)
        failure = handover.Failure(reason=error.reason, message=error.problem[:_MAX_MESSAGE])
        termination_log.write_text(failure.model_dump_json(), encoding="utf-8")
        sys.exit((AuditError if error.worth_retrying else InvalidInputError).exit_code)


def _share_llm(fields: dict[str, Any], endpoint: dict[str, Any]) -> None:
    """The API server fills the default LLM in, so naming that one is the same as naming none."""
    if Spec.model_validate(fields).llm.transformers == TransformersLlm():
        others = {
            key: value for key, value in fields.get("llm", {}).items() if key != "transformers"
        }
        fields["llm"] = others | {"endpoint": endpoint}


def _require_gpu() -> None:
    from biasaudit.models.device import best_device

    if best_device().type == "cpu":
        raise UnusableGpuError(
            "The pod was given a GPU, but neither PyTorch nor the driver sees one"
        )


def _attempt(
    plan: Plan,
    shard: Shard,
    split: list[Shard],
    uid: str,
    cluster: str,
    address: Address,
    folder: Path,
) -> handover.Outcome | None:
    from biasaudit.tracking.claiming import claim_run
    from biasaudit.tracking.restore import restore

    run_id = claim_run(address, plan.audit, uid, cluster)
    output = OutputFolder(folder)
    stages: list[Stage] = ["confirm", "cause"] if 0 in shard.runs else []
    restore(
        address, run_id, output, plan.steps(shard), [*stages, *(SIDES if shard.concludes else ())]
    )
    # It could do their work again, but alone, and perhaps without a GPU.
    for other in split if shard.concludes else []:
        if not output.has_all(plan.steps(other)):
            raise RunLostError(f"MLflow lacks the work of {other.name}; create the audit again")
    from biasaudit.engine.audit import run_shard
    from biasaudit.engine.runner import AuditRunner

    linger = handover.GRACE_SECONDS * 2 / 3
    run = run_shard(AuditRunner(plan, shard), folder, address, run_id, linger)
    log.info("Finished")
    result = output.result()
    return _outcome(result, run.experiment_id) if result and result.complete else None


def _outcome(result: Result, experiment_id: str) -> handover.Outcome:
    assert result.gate
    scored = [(each.score, each.prompt) for each in result.prompts if each.score is not None]
    score, prompt = min(scored, key=lambda each: each[0]) if scored else (None, None)
    return handover.Outcome(
        run_id=result.run_id,
        experiment_id=experiment_id,
        verdict=result.gate.verdict,
        cause=result.gate.cause,
        prompts=len(result.prompts),
        scored=len(scored),
        worst_prompt=prompt and prompt[:_MAX_MESSAGE],
        worst_score=score,
    )


def _persist(
    attempt: Callable[[], handover.Outcome | None], patience: float, output: OutputFolder
) -> handover.Outcome | None:
    """Retry while MLflow is down. The next pod would not have this one's disk."""
    waited, warned = 0.0, ""
    while True:
        began = time.monotonic()
        try:
            return attempt()
        except TrackingError as error:
            # An attempt that took longer was at work, and not waiting.
            waited += min(time.monotonic() - began, 60) + _PAUSE_SECONDS
            if waited > patience or not (error.worth_retrying or output.has_records()):
                raise
            if error.problem != warned:
                log.warning("%s. Trying again", warned := error.problem)
        time.sleep(_PAUSE_SECONDS)


if __name__ == "__main__":
    app()
