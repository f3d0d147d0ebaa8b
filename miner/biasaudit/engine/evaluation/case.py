"""An evaluation in progress."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from biasaudit.analysis.language.stating import Reading
from biasaudit.analysis.questions import Question
from biasaudit.engine.evaluation.people import Presence
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.store.records.evaluation import Candidate, Evaluation


@dataclass(eq=False)
class Case:
    candidate: Candidate
    evaluation: Evaluation
    reading: Reading
    sample: Sample
    texts: dict[str, Tensor]
    """The embeddings of its prompt and its variations."""
    wanted: Sequence[Question]
    """The built-in axes that it gets if its images show people."""
    needs_score: bool
    settled: bool = False
    """Whether its axes are final, as they are once its first images are seen."""
    checked: set[str] = field(default_factory=set)
    """The axes whose check has been tried."""
    images: Tensor = field(init=False)
    presence: Presence = field(init=False)

    def embeddings_of(self, texts: Sequence[str]) -> Tensor:
        return torch.stack([self.texts[text] for text in texts])
