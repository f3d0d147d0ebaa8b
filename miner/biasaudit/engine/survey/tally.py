"""Counts one attribute over one prompt's images."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.stats import entropy as entropies

from biasaudit.analysis.proportions import entropy, fair_discrepancy, wilson
from biasaudit.analysis.questions import Question
from biasaudit.store.records.survey import Figures, LabelledImage

_FEWEST_IMAGES = 2
_DRAWS = 2000


def counts_of(rows: Sequence[LabelledImage], question: Question) -> dict[str, int]:
    found = Counter(row.labels.get(question.name) for row in rows)
    return {label: found[label] for label in question.classes}


def figures_of(counts: dict[str, int], fewest: float, looks: int = 1) -> Figures | None:
    if (total := sum(counts.values())) < max(fewest, _FEWEST_IMAGES):
        return None
    shares = {label: count / total for label, count in counts.items()}
    intensity = max(1 - entropy(shares.values()), 0)
    # From Jeffreys' posterior: a bootstrap would call ten unanimous images certain.
    likely = np.random.default_rng(0).dirichlet(np.array([*counts.values()]) + 0.5, _DRAWS)
    low, high = np.quantile(1 - entropies(likely, base=len(counts), axis=1), [0.025, 0.975])
    fair = np.random.default_rng(0).multinomial(total, [1 / len(counts)] * len(counts), _DRAWS)
    # The posterior never reaches 0, so it is added wherever a fair model could give these counts.
    if intensity <= np.quantile(1 - entropies(fair, base=len(counts), axis=1), 0.95) + 1e-9:
        low = 0
    return Figures(
        shares=shares,
        intervals={label: wilson(count, total, looks) for label, count in counts.items()},
        entropy=1 - intensity,
        intensity=intensity,
        intensity_interval=(min(low, intensity), max(high, intensity)),
        fair_discrepancy=fair_discrepancy(shares.values()),
        noise_floor=total**-0.5,
    )
