"""Means of the probes over prompts, and what each system prompt changes in them."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from scipy.stats import t

from biasaudit.store.records.trials import Condition, Mean, Probed, ProbeSummary


def _mean(values: Sequence[float]) -> Mean:
    mean, count = fmean(values), len(values)
    if count < 2:
        return Mean(value=mean, interval=None)
    margin = t.ppf(0.975, count - 1) * stdev(values) / count**0.5
    return Mean(value=mean, interval=(mean - margin, mean + margin))


def _figures(each: Probed) -> dict[str, float]:
    """Return a prompt's figures. Leans lose their sign, or a nurse's would cancel a plumber's."""
    sizes = {f"size of {probe} lean": abs(lean) for probe, lean in each.leans.items()}
    return sizes | {f"texts that add {name}": share for name, share in each.added.items()}


def summarise(probed: Sequence[Probed]) -> Iterator[ProbeSummary]:
    found: dict[str, dict[Condition, dict[str, float]]] = {}
    for each in probed:
        for figure, value in _figures(each).items():
            found.setdefault(figure, {}).setdefault(each.condition, {})[each.prompt] = value
    for figure, conditions in found.items():
        for condition, values in conditions.items():
            changes = [value - conditions["default"][prompt] for prompt, value in values.items()]
            yield ProbeSummary(
                condition=condition,
                figure=figure,
                mean=_mean(list(values.values())),
                change=None if condition == "default" else _mean(changes),
            )
