"""Failures that are not bugs of ours. Each message names the cause and the remedy."""


class AuditError(Exception):
    """The audit could not be finished; the same input may work another time."""

    exit_code = 1


class InvalidInputError(AuditError):
    """The input is wrong, and trying again will not help."""

    exit_code = 2
