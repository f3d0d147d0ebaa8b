"""Failures that are not bugs of ours. Each message names the cause and the remedy."""

from biasaudit.base.redaction import redact


class AuditError(Exception):
    """The audit could not be finished; the same input may work another time.

    `hint` is advice for the command line, which a cluster's status leaves out. `reason` names the
    failure there.
    """

    exit_code = 1
    reason = "AuditFailed"
    worth_retrying = True

    def __init__(self, problem: str, hint: str | None = None) -> None:
        self.problem = redact(problem)
        super().__init__(f"{self.problem}. {hint}" if hint else self.problem)


class InvalidInputError(AuditError):
    """The input is wrong, and trying again will not help."""

    exit_code = 2
    reason = "InvalidInput"
    worth_retrying = False


class GatedModelError(InvalidInputError):
    reason = "GatedModel"


class NoSuchModelError(InvalidInputError):
    """The model is not there, as opposed to out of reach for now."""


class FolderTakenError(InvalidInputError):
    """The output folder holds an audit of another model, or with other settings."""


class UnusableGpuError(AuditError):
    reason = "GpuUnusable"
    worth_retrying = False


class RunLostError(InvalidInputError):
    reason = "RunLost"


class BudgetError(AuditError):
    reason = "BudgetSpent"
    worth_retrying = False


class GpuMemoryError(AuditError):
    reason = "OutOfGpuMemory"


class AliasMovedError(AuditError):
    """Another version took the alias between this audit's verdict and its upload."""


class TrackingError(AuditError):
    """MLflow could not be reached, or refused something."""

    reason = "MLflowUnreachable"


class TrackingRefusedError(TrackingError):
    """MLflow answers, but not to this login, or not to calls that an audit needs."""

    reason = "MLflowRefused"
    worth_retrying = False
