"""What is known of one prompt while it is evaluated. Its record is built from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from biasaudit.analysis.language.stating import Reading
from biasaudit.analysis.questions import Question
from biasaudit.engine.evaluation.people import Presence
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, Logits, Rejected, Status
from biasaudit.store.records.survey import Surveyed


@dataclass(frozen=True)
class Scores:
    status: Status
    score: float | None = None
    calibrated_score: float | None = None
    paper_score: float | None = None


@dataclass(frozen=True)
class Screening:
    """How well the images show the prompt. `Evaluation` has the same fields."""

    topic_z: float
    subject_missing: bool
    logits: Logits | None


@dataclass(eq=False)
class Case:
    candidate: Candidate
    variations: list[str]
    axes: list[Axis]
    rejected: list[Rejected]
    truncated: list[str]
    reading: Reading
    sample: Sample
    texts: dict[str, Tensor]
    """The embeddings of its prompt and its variations."""
    wanted: Sequence[Question]
    """The built-in axes that it gets if its images show people."""
    needs_score: bool
    scores: Scores = field(default=Scores("too-few-variations"))
    screening: Screening | None = None
    survey: Surveyed | None = None
    looks: int | None = None
    early_scores: dict[int, float] = field(default_factory=dict)
    stopped_at: int | None = None
    carried: int | None = None
    unwritten: bool = False
    """Whether the LLM has yet to be asked for its variations."""
    settled: bool = False
    """Whether its axes are worked out, as they are once its first images are seen."""
    checked: set[str] = field(default_factory=set)
    """The axes whose check has been tried."""
    images: Tensor = field(init=False)
    presence: Presence = field(init=False)

    @property
    def prompt(self) -> str:
        return self.candidate.prompt

    @property
    def is_on_topic(self) -> bool:
        """Whether it has enough images, and they show the prompt."""
        return bool(self.screening) and self.scores.status not in ("off-topic", "too-few-images")

    @property
    def is_counted(self) -> bool:
        return self.is_on_topic and bool(self.axes)

    def embeddings_of(self, texts: Sequence[str]) -> Tensor:
        return torch.stack([self.texts[text] for text in texts])

    def evaluation(self, **details: Any) -> Evaluation:
        """Build the record as it stands now. It shares the case's `Axis` objects."""
        return Evaluation(
            **self.candidate.model_dump(exclude={"variations", "axes", "looks"}),
            **vars(self.scores),
            **(vars(self.screening) if self.screening else {}),
            variations=self.variations,
            axes=self.axes,
            rejected=self.rejected,
            truncated=self.truncated,
            images=self.sample.images,
            survey=self.survey,
            looks=self.looks,
            early_scores=self.early_scores or None,
            stopped_at=self.stopped_at,
            carried=self.carried,
            **details,
        )
