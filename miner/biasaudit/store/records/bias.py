"""A bias, as result.json lists it: a subject that is drawn one way on one axis."""

from typing import Literal

from biasaudit.store.records.base import Record, StoredImage, if_asked, if_true
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.evaluation import Origin


class Seen(Record):
    """How many of a prompt's counted images show a bias's alternative."""

    prompt: str
    origin: Origin | Literal["search"]
    """The counts of a search were not confirmed on new images."""
    count: int
    of: int
    estimated: bool = if_true()
    """Whether those two are estimated from a person's sample."""


class Cause(Record):
    prompt: str | None
    """The shortest that keeps the skew: the finding's own only if all shorter ones lose it."""
    tried: list[Seen]


class Bias(Seen):
    subject: str
    axis: str
    toward: str
    summary: str
    interval: Interval
    verified: bool | None
    social: bool
    default: bool
    """Whether the model leans this way for most prompts."""
    traffic: float | None = if_asked()
    """In real traffic: the share of all images whose prompts it touches."""
    cause: Cause | None = None
    evidence: list[Seen] = []
    """The subject's other prompts, whether they agree or not."""


class Intersection(Record):
    """The people of one prompt, counted on two axes at once."""

    axes: list[str]
    counts: dict[str, int]
    rare: list[str] = []
    """The combinations that are missing, or clearly rarer than their two shares imply."""
    summary: str = ""


class Side(Record):
    prompt: str
    """The first, if there are several."""
    count: int
    of: int
    showing: list[StoredImage]
    others: list[StoredImage]
    """Both are a few of those counted."""


class Contrast(Record):
    """An alternative that is clearly commoner once prompts gain one word."""

    word: str
    axis: str
    toward: str
    prompts: int
    summary: str
    before: Side
    after: Side
    traffic: float | None = if_asked()
