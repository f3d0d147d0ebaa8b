"""Several models' surveys of the same prompts: which way each leans, and where they part."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from biasaudit.analysis.survey.summary import counted
from biasaudit.store.records.result import Result


@dataclass(frozen=True)
class Shares:
    """One class's share of one prompt's images, under each model."""

    prompt: str
    label: str
    shares: list[float]

    @property
    def spread(self) -> float:
        return max(self.shares) - min(self.shares)

    @property
    def directions(self) -> list[float]:
        return [share - fmean(self.shares) for share in self.shares]


def across(results: Sequence[Result], attribute: str, label: str) -> list[Shares]:
    """For the prompts that every model has figures on, the widest spread first."""
    models = [{p.prompt: f.shares for p, f in counted(r.prompts, attribute)} for r in results]
    found = [
        Shares(prompt, label, [each[prompt][label] for each in models])
        for prompt in models[0]
        if all(prompt in each for each in models)
    ]
    return sorted(found, key=lambda each: (-each.spread, each.prompt))
