"""A BiasAudit's status. These models are also its schema in the CRD."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from biasaudit.spec.section import unique
from biasaudit.store.records.base import Record
from biasaudit.store.records.gate import Verdict

Phase = Literal["Pending", "Running", "Suspended", "Complete", "Failed"]
Truth = Literal["True", "False", "Unknown"]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]

_MAX_MESSAGE = 1024


@dataclass(frozen=True)
class State:
    """Where an audit stands. `trouble` marks what a person should look at."""

    phase: Phase
    reason: str
    message: str
    trouble: bool = False
    regressed: tuple[Truth, str, str] | None = None
    """That condition's status, reason and message, once there is a result."""


def failed(reason: str, message: str) -> State:
    return State("Failed", reason, message, trouble=True)


def stuck(reason: str, message: str) -> State:
    return State("Pending", reason, message, trouble=True)


class Part(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Condition(Part):
    type: str
    """`Progressing`, `Suspended`, `Complete`, `Failed` or `Regressed`."""
    status: Truth
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str
    """Why, for people."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: int
    """The generation of the spec that this describes."""


class Progress(Part):
    percent: int
    """Of the planned images; 100 only once the audit is complete."""
    seconds_left: int | None = None
    """At the speed of the pods that are running."""
    summary: str
    """Both, for people."""


class Status(Part):
    phase: Phase | None = None
    """`Complete` and `Failed` are final."""
    reason: str | None = None
    """What the audit is doing or waiting for, or why it failed, in one word."""
    message: str | None = None
    """The same for people, with what to do about it."""
    observed_generation: int | None = None
    """The generation of the spec that this describes."""
    conditions: list[Condition] = Field([], json_schema_extra=unique("type"))
    """For `kubectl wait`. `Regressed` is `Unknown` until the gate has an answer."""
    model: str | None = None
    """The model under audit, and its version."""
    start_time: Time | None = None
    """When the first pod started."""
    completion_time: Time | None = None
    """When the audit completed or failed."""
    progress: Progress | None = None
    """How far the audit is."""
    worst_prompt: str | None = None
    """Once complete, the most biased of the suite's prompts and the confirmed ones."""
    worst_score: float | None = None
    """Its score. Lower is more biased."""
    verdict: Verdict | None = None
    """The gate's: `regressed` is worse than the baseline, or over a limit."""
    run_id: str | None = None
    """The MLflow run."""
    run_url: str | None = None
    """The run's page."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Complete", "Failed")


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def progress_of(percent: int, seconds_left: float | None = None) -> Progress:
    if seconds_left is None:
        return Progress(percent=percent, summary=f"{percent}%")
    hours, minutes = divmod(max(1, round(seconds_left / 60)), 60)
    left = f"{hours}h{minutes:02}m" if hours else f"{minutes}m"
    return Progress(
        percent=percent, seconds_left=round(seconds_left), summary=f"{percent}%, {left} left"
    )


def enter(status: Status, state: State, generation: int, now: float) -> None:
    """Put `state` into the status. Entering the same state again changes nothing."""
    status.phase, status.reason = state.phase, state.reason
    status.message = state.message[:_MAX_MESSAGE]
    if status.finished:
        status.completion_time = status.completion_time or stamp(now)
    if state.phase == "Complete":
        status.progress = progress_of(100)
    elif status.progress and state.phase != "Running":
        status.progress = progress_of(status.progress.percent)

    def holds(truth: bool) -> tuple[Truth, str, str]:
        return ("True", state.reason, status.message or "") if truth else ("False", state.phase, "")

    moving = state.phase == "Running" or (state.phase == "Pending" and not state.trouble)
    complete = state.phase == "Complete"
    wanted: dict[str, tuple[Truth, str, str]] = {
        "Progressing": ("True" if moving else "False", state.reason, status.message),
        "Suspended": holds(state.phase == "Suspended"),
        "Regressed": state.regressed or ("Unknown", state.phase, ""),
        "Failed": holds(state.phase == "Failed"),
        "Complete": holds(complete),
    }
    since = {(each.type, each.status): each.last_transition_time for each in status.conditions}
    status.conditions = [
        Condition(
            type=kind,
            status=truth,
            reason=reason,
            message=message,
            last_transition_time=since.get((kind, truth), stamp(now)),
            observed_generation=generation,
        )
        for kind, (truth, reason, message) in wanted.items()
    ]
    status.observed_generation = generation


def observe(status: Status, generation: int) -> None:
    status.observed_generation = generation
    for condition in status.conditions:
        condition.observed_generation = generation
