"""What one comparison hands on to the next, so that many small steps cannot each pass."""

from biasaudit.store.records.base import Record
from biasaudit.store.records.counts import Check, Request
from biasaudit.store.records.gate import Audited

Counts = dict[str, dict[str, list[int]]]  # by prompt, and then by `Axis.counted_as`


class Earlier(Audited):
    """A version that passed, with the most images that it was counted on."""

    counts: Counts
    own: Counts = {}
    """The part that its own audit drew. The next comparison draws others, which add to these."""


class History(Record):
    judges: str
    """A digest of the models that counted. Another's counts cannot be set against theirs."""
    versions: list[Earlier] = []
    """Oldest first."""
    checks: dict[str, dict[str, Check]] = {}
    """By prompt and `Axis.meaning`: the corrections with which they counted."""
    covered: dict[str, list[str]] = {}
    """By prompt: the axes of people that some version's audit counted with a checked judge."""
    requests: dict[str, list[Request]] = {}
    """By prompt: how the first version that was asked for a group by name answered."""
    unusable: list[Audited] = []
    """Versions that other models counted."""
