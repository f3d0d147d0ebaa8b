"""Counts one attribute over one prompt's images, and keeps the crops behind the counts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.stats import entropy as entropies

from biasaudit.analysis.proportions import entropy, fair_discrepancy, wilson
from biasaudit.analysis.questions import Question
from biasaudit.reporting.sheets import cell_side, grid_strip, stacked, text_strip
from biasaudit.store.images import squared
from biasaudit.store.records.survey import Figures, LabelledImage

_FEWEST_IMAGES = 2
_DRAWS = 2000
_COLUMNS, _CROPS_PER_LABEL = 12, 60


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


class CropSheet:
    """A crop for each image, under its label or under the filter that dropped it."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._crops: dict[str, list[Image.Image]] = {label: [] for label in question.classes}
        self._counts: Counter[str] = Counter()

    def add(self, row: LabelledImage, image: Image.Image) -> None:
        name = self._question.name
        title = row.labels.get(name) or f"Dropped, {row.dropped[name]}"
        self._counts[title] += 1
        if self._counts[title] <= _CROPS_PER_LABEL:
            boxes = [p.box for p in row.people if p.box and p.labels.get(name) == title]
            crop = image.crop(boxes[0]) if boxes else image
            self._crops.setdefault(title, []).append(squared(crop, cell_side(_COLUMNS)))

    def render(self, prompt: str) -> Image.Image:
        caption = f"Perceived {self._question.name}, model-labelled"
        strips = [text_strip(prompt), text_strip(caption, "#555")]
        for title, crops in self._crops.items():
            count = self._counts[title]
            shown = f", first {len(crops)} shown" if count > len(crops) else ""
            strips += [text_strip(f"{title}: {count}{shown}"), grid_strip(crops, _COLUMNS)]
        return stacked(strips)
