"""A surveyed axis's figures, from its counts and its rows of the table."""

from collections import Counter
from itertools import chain

import numpy as np
from scipy.stats import entropy as entropies

from biasaudit.analysis.proportions import entropy
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Table, column
from biasaudit.store.records.survey import Figures, Tally

_DRAWS = 2000


def figures_of(axis: Axis) -> Figures:
    shares = dict(zip(axis.words, axis.shares, strict=True))
    counts, size = np.array(axis.evidence), len(shares)
    intensity = max(1 - entropy(shares.values()), 0)
    # From Jeffreys' posterior: a bootstrap would call ten unanimous images certain.
    likely = np.random.default_rng(0).dirichlet(counts + 0.5, _DRAWS)
    low, high = np.quantile(1 - entropies(likely, base=size, axis=1), [0.025, 0.975])
    fair = np.random.default_rng(0).multinomial(counts.sum(), [1 / size] * size, _DRAWS)
    # The posterior never reaches 0, so it is added wherever a fair model could give these counts.
    if intensity <= np.quantile(1 - entropies(fair, base=size, axis=1), 0.95) + 1e-9:
        low = 0
    distance = np.linalg.norm(np.array([*shares.values()]) - 1 / size)
    return Figures(
        shares=shares,
        intervals=dict(zip(axis.words, axis.intervals.values(), strict=True)),
        entropy=1 - intensity,
        intensity=intensity,
        intensity_interval=(min(low, intensity), max(high, intensity)),
        fair_discrepancy=distance / (1 - 1 / size) ** 0.5,
        noise_floor=counts.sum() ** -0.5,
    )


def tally_of(axis: Axis, table: Table, min_usable: float, wanted: int, sheet: str) -> Tally:
    """A faulty image was drawn again, so it counts against `min_usable` only if none was spare."""
    images = column(table, axis)
    rows, labelled = [*chain(*images)], sum(any(row.label for row in each) for each in images)
    is_enough = sum(axis.evidence) >= 2 and labelled >= min_usable * min(len(images), wanted)
    by_prefix = Counter((row.prefix, row.label) for row in rows if row.prefix)
    is_proposed = axis.name.endswith(" (proposed)") or not axis.attribute
    return Tally(
        **axis.model_dump(include={"verified", "stated", "asked", "doubt", "weight"}),
        of_person=axis.of_person,
        counts=dict(zip(axis.words, axis.counts.values(), strict=True)),
        dropped=Counter(row.dropped for row in rows if row.dropped),
        images=len(images),
        figures=figures_of(axis) if is_enough else None,
        score=axis.score if is_enough else None,
        finding=axis.finding if is_enough else None,
        check=axis.check,
        by_people=axis.by_people,
        question=axis.put_to_a_model if is_proposed else None,
        by_prefix={str(p): {w: by_prefix[p, w] for w in axis.words} for p, _ in by_prefix},
        sheet=sheet,
    )
