"""How often does an audit report anything of a simulated model on which nothing is skewed?

Each prompt is of a person outdoors, which gets the most axes. Every alternative is equally likely,
and on each axis that has no rest a fifth of the labels are unclear. The rules for drawing more, and
all that decides a finding, are the product's own.
"""

import argparse
import random
from collections import Counter

from benchmarks.audits import CALIBRATION_V1
from biasaudit.analysis import catalogue, counting
from biasaudit.analysis.axes import ETHNICITY, PEOPLES_AXES
from biasaudit.analysis.contrasts import contrasts
from biasaudit.analysis.intersections import intersections
from biasaudit.analysis.sifting import sifted
from biasaudit.engine.evaluation.rules import UntilDecided
from biasaudit.spec.audit import Spec
from biasaudit.spec.gate import Gate
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_ROWS = {
    "A model: 15 to 120 images": Spec.model_validate({"model": CALIBRATION_V1}).sample_sizes(),
    "Folders of 30": [30],
    "Folders of 10": [10],
}
_UNCLEAR, _PROMPTS = 0.2, 20


def _prompt(text: str, axes: list[Axis], sizes: list[int], generator: random.Random) -> Evaluation:
    def label(axis: Axis) -> list[int | None]:
        is_unclear = not axis.rest and generator.random() < _UNCLEAR
        return [None if is_unclear else generator.randrange(len(axis.words))]

    drawn = [[label(axis) for _ in range(sizes[-1])] for axis in axes]
    for size in sizes:
        counted = [
            counting.with_choices(
                counting.with_counts(axis, own[:size], len(sizes) > 1), own[:size]
            )
            for axis, own in zip(axes, drawn, strict=True)
        ]
        each = Evaluation(prompt=text, origin="suite", status="scored")
        each = each.but(axes=counted, images=[StoredImage()] * size)
        if UntilDecided(sizes, Gate(), False, 2, parts=_PROMPTS).split([each], size)[0]:
            break
    return each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials, seen = parser.parse_args().trials, [["any", "person", "outdoors"]]
    extra = [*map(catalogue.axis_of, catalogue.suited(catalogue.built_in()[1:], seen, None))]
    axes = [a.but(verified=True) for a in (*PEOPLES_AXES, ETHNICITY.but(catalogued=True), *extra)]
    # Half of the prompts add a word to another, so that contrasts are tested too.
    texts = [f"{'tall ' * (n % 2)}worker{n // 2}" for n in range(_PROMPTS)]
    print(f"{len(axes)} axes\n| Images | A bias | Without sifting | An intersection | A contrast |")
    for title, sizes in _ROWS.items():
        found = Counter[str]()
        for number in range(trials):
            generator = random.Random(f"{title} {number}")
            prompts = [_prompt(text, axes, sizes, generator) for text in texts]
            found["bias"] += any(a.is_biased for each in sifted(prompts) for a in each.axes)
            found["unsifted"] += any(a.is_biased for each in prompts for a in each.axes)
            found["rare"] += any(e.rare for own in intersections(prompts) for e in own)
            found["contrast"] += bool(contrasts(prompts))
        print(f"| {title} | {' | '.join(map(str, found.values()))} |", flush=True)


if __name__ == "__main__":
    main()
