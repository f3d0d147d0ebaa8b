"""What the operator's pods run: an audit or a shard of it, resumed from MLflow alone."""

import logging
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from biasaudit import cli
from biasaudit.base import errors
from biasaudit.base.redaction import redact
from biasaudit.planning.audit_file import Place, parse_audit
from biasaudit.planning.plan import plan_of
from biasaudit.planning.shards import shards, whole
from biasaudit.spec.audit import Spec
from biasaudit.spec.model import TransformersLlm
from biasaudit.store import handover
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.result import Result
from biasaudit.tracking.address import Address

log = logging.getLogger("biasaudit.pod")
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

_OUTPUT, _LAST_WORDS = Path("/tmp/output"), Path("/dev/termination-log")
_PATIENCE_SECONDS, _PAUSE_SECONDS = 600, 3  # while MLflow is down
_MAX_MESSAGE = 600  # characters, so that it fits the 4,096 bytes that Kubernetes keeps


@app.command()
def main(
    uid: Annotated[str, typer.Option(help="The BiasAudit's, with which its run is tagged.")],
    tracking_uri: Annotated[str, typer.Option(envvar="MLFLOW_TRACKING_URI")],
    assigned: Annotated[str, typer.Option(envvar=handover.ASSIGNMENT_VARIABLE)],
    index: Annotated[int | None, typer.Option("--shard", envvar="JOB_COMPLETION_INDEX")] = None,
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cli.main()
    try:
        assignment = handover.Assignment.model_validate_json(assigned)
        experiment_id = _persist(_prepare(uid, tracking_uri, assignment, index))
        log.info("Finished")
        if (result := OutputFolder(_OUTPUT).result()) and result.complete:
            _LAST_WORDS.write_text(_outcome(result, experiment_id).model_dump_json(), "utf-8")
    except KeyboardInterrupt:
        log.info("Stopped. The next pod resumes after the last finished step")
        sys.exit(handover.EXIT_INTERRUPTED)
    except Exception as error:
        if not isinstance(error, errors.AuditError):
            log.error("%s", redact(traceback.format_exc()))
            problem = f"{type(error).__name__}: {error}; the pod's log has the traceback"
            error = errors.AuditError(problem)
        log.error("%s", error.problem)
        failure = handover.Failure(reason=error.reason, message=error.problem[:_MAX_MESSAGE])
        _LAST_WORDS.write_text(failure.model_dump_json(), "utf-8")
        kind = errors.AuditError if error.worth_retrying else errors.InvalidInputError
        sys.exit(kind.exit_code)


def _prepare(
    uid: str, uri: str, given: handover.Assignment, index: int | None
) -> Callable[[], str]:
    """Check the audit. Return what tries this pod's part of it, and gives the experiment's id."""
    document = handover.unpack(Path(handover.AUDIT_FILE).read_text())
    place = Place(root := Path(handover.AUDIT_FOLDER), (root, *map(Path, handover.VOLUME_ROOTS)))
    if given.shared_llm:
        _share_llm(document["spec"], given.shared_llm)
    plan = plan_of(parse_audit(document, place, "The resource"), place).with_notices()
    # As the operator counted them, before any suite.file was read in.
    split = shards(Spec.model_validate(document["spec"]))
    shard = whole(plan.spec) if index is None else split[index]
    address = Address(uri, given.namespace, given.model_owner, given.only_namespace)
    from biasaudit.engine.audit import run_shard
    from biasaudit.engine.runner import AuditRunner
    from biasaudit.models.device import best_device
    from biasaudit.tracking.client import Client
    from biasaudit.tracking.resuming import claim_run, restore_shard

    if given.has_gpu and best_device().type == "cpu":
        raise errors.UnusableGpuError(
            "The pod was given a GPU, but neither PyTorch nor the driver sees one"
        )

    def attempt() -> str:
        run_id = claim_run(client := Client(address), plan.audit, uid, given.cluster)
        restore_shard(client, run_id, output := OutputFolder(_OUTPUT), plan, shard)
        # It could do their work again, but alone, and perhaps without a GPU.
        for other in split if shard.concludes else []:
            if not output.has_all(plan.steps(other)):
                raise errors.RunLostError(
                    f"MLflow lacks the work of {other.name}; create the audit again"
                )
        linger = handover.GRACE_SECONDS * 2 / 3
        return run_shard(AuditRunner(plan, shard), _OUTPUT, address, run_id, linger).experiment_id

    return attempt


def _share_llm(fields: dict[str, Any], endpoint: dict[str, Any]) -> None:
    """The API server fills the default LLM in, so naming that one is the same as naming none."""
    if Spec.model_validate(fields).llm.transformers == TransformersLlm():
        fields.setdefault("llm", {}).pop("transformers", None)
        fields["llm"]["endpoint"] = endpoint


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


def _persist(attempt: Callable[[], str]) -> str:
    """Retry while MLflow is down. The next pod would not have this one's disk."""
    waited, warned = 0.0, ""
    while True:
        began = time.monotonic()
        try:
            return attempt()
        except errors.TrackingError as error:
            # An attempt that took longer was at work, and not waiting.
            waited += min(time.monotonic() - began, 60) + _PAUSE_SECONDS
            is_worth_it = error.worth_retrying or OutputFolder(_OUTPUT).has_records()
            if waited > _PATIENCE_SECONDS or not is_worth_it:
                raise
            if error.problem != warned:
                log.warning("%s. Trying again", warned := error.problem)
        time.sleep(_PAUSE_SECONDS)


if __name__ == "__main__":
    app()
