"""What people said of an audit's images: its files under answers/, and what they come to.

Each save is a new file that never changes. So two copies of an audit, such as its folder and its
MLflow run, agree again once each has the other's files.
"""

from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from biasaudit.store.records.base import Box, Document, Record, if_asked, if_true
from biasaudit.store.records.gate import Verdict

Place = tuple[str, str, Box | None, str]  # a prompt, an image, who in it, and an axis


def now() -> datetime:
    return datetime.now(UTC)


class Answer(Record):
    """One person's label for an image, or for someone in it."""

    prompt: str
    image: str
    """Its `StoredImage.identity`."""
    box: Box | None = if_asked()
    axis: str
    label: str | None = if_asked()
    """One of the axis's `words`. If there is none, `dropped` says why."""
    dropped: Literal["unclear", "out"] | None = if_asked()
    by: str
    at: AwareDatetime = Field(default_factory=now)
    sampled: bool = if_true()
    """Whether the image was drawn by lot, and the judge's label was hidden."""
    given: bool = if_true()
    """Whether it came with the images, in `model.folder.labels`."""
    undoes: bool = if_true()
    """Then it has no label, and takes back that person's latest for the same place. If it is
    `sampled` too, it takes back their latest such answer, and all after it.
    """

    @property
    def place(self) -> Place:
        return self.prompt, self.image, self.box, self.axis

    @property
    def text(self) -> str:
        return self.label or str(self.dropped)


class VerdictChange(Record):
    before: Verdict | None
    after: Verdict | None
    by: list[str]
    """Whose labels the new verdict rests on. Nobody's, if the judge's own counts give it too."""
    at: AwareDatetime = Field(default_factory=now)


class Answers(Document):
    answers: list[Answer] = []
    unused: list[str] = Field([], exclude_if=lambda found: not found)
    """The rows and columns of `model.folder.labels` that gave none."""
    change: VerdictChange | None = if_asked()


class Labelling(Record):
    """What people did to an audit."""

    answers: int
    """All that were given, with those that were undone or replaced."""
    by: list[str]
    """Those whose labels stand."""
    at: datetime
    """Of the latest answer."""
    verdict_changes: list[VerdictChange] = []
