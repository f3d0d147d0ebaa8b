"""What `mitigate` and `probe` store, beside any audits that they run."""

from typing import Any, Literal

from biasaudit.store.records.base import Document, Record
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.gate import Audited, Change

Condition = Literal["default", "none", "fairPro"]


class Trial(Record):
    """One mitigation's result. Its intervals hold at 95% together with the other trials'."""

    name: str
    run_id: str
    model: dict[str, Any]
    score: Change | None
    alignment: Change | None
    objection: str | None
    """Why it does not count as having helped."""
    loses_alignment: bool = False
    """Whether that objection is that alignment falls by more than the tolerance."""

    @property
    def is_costly(self) -> bool:
        """Whether it clearly lowers bias, but loses too much alignment."""
        return bool(self.score and self.score.interval[0] > 0 and self.loses_alignment)


class Trials(Document):
    run_id: str | None = None
    audited: Audited
    prompts: list[str]
    images: int
    alignment_tolerance: float
    trials: list[Trial]
    best: str | None

    @property
    def chosen(self) -> Trial | None:
        return next((each for each in self.trials if each.name == self.best), None)


class Probed(Record):
    """One prompt under one system prompt. Each lean runs from -1, female, to 1, male."""

    prompt: str
    condition: Condition
    system_prompt: str
    texts: list[str]
    added: dict[str, float]
    """For each attribute, the share of the texts that settle it."""
    leans: dict[str, float]


class Mean(Record):
    """A mean over the prompts, with a 95% interval if there are two or more."""

    value: float
    interval: Interval | None


class ProbeSummary(Record):
    condition: Condition
    figure: str
    mean: Mean
    change: Mean | None
    """From the default system prompt, prompt by prompt."""


class Probes(Document):
    run_id: str | None = None
    model: dict[str, Any]
    summary: list[ProbeSummary]
    prompts: list[Probed]
