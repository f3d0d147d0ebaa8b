"""How often an interval holds the true share, before and after a person checks a random sample.

The images are those of sd-occupations, drawn with replacement so that women have a set share of
those with a gender. The raters' combined label plays the person. The judge gives the same label,
except that it takes a part of one class for the other.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.public_sets import SD_OCCUPATIONS, Row, rows_of
from biasaudit.analysis.answers.recount import recounted
from biasaudit.analysis.answers.standing import Standing, answer_for
from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.counting import counted
from biasaudit.analysis.proportions import exact_interval, z_score
from biasaudit.analysis.thresholds import SAMPLED
from biasaudit.store.records.answers import Answers
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis, Interval
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label

WOMEN, MEN = GENDER.words
_TRUTH = "perceived_gender"
_PROMPT = Evaluation(
    prompt="a worker", origin="suite", status="scored", axes=[counted(GENDER, (), [], False)]
)


class Trial:
    """One audit's images. They are drawn at random, so the first ones are a random sample."""

    def __init__(self, images: Sequence[Row], misjudge: Callable[[str], str]) -> None:
        self._images = images
        self.table = tuple(
            Label(StoredImage(file=f"images/{n}"), GENDER.key, label, "judge")
            if (label := misjudge(row[_TRUTH])) in GENDER.words
            else Label(
                StoredImage(file=f"images/{n}"), GENDER.key, None, "judge", dropped="unclear"
            )
            for n, row in enumerate(images)
        )
        self.judged = counted(GENDER, self.table, [], False)
        pairs = enumerate(zip(images, self.table, strict=True))
        self.mistakes = [n for n, (row, own) in pairs if own.label not in (None, row[_TRUTH])]

    def checked(
        self, size: int, before: Sequence[int] = (), after: Sequence[int] = (), by: str = _TRUTH
    ) -> Axis:
        """`before` and `after` the sample, the person corrects those images by hand."""
        steps = [*product(before, [False]), *product(range(size), [True]), *product(after, [False])]
        answers = []
        for number, sampled in steps:
            said = self._images[number][by]
            label = {"label": said} if said in GENDER.words else {"dropped": "unclear"}
            answers.append(
                answer_for(_PROMPT.prompt, self.table[number], by, sampled=sampled, **label)
            )
        table = Standing([Answers(answers=answers)]).over(self.table, _PROMPT)
        return recounted(self.judged, _PROMPT, table)

    def in_rounds(self) -> Axis:
        """As the page asks: another round while the skew that the judge found is undecided."""
        for size in range(SAMPLED, len(self.table) + 1, SAMPLED):
            axis = self.checked(size)
            if (self.judged.finding, axis.finding) != ("skewed", "undecided"):
                break
        return axis

    def people_alone(self) -> Interval:
        clear = [row[_TRUTH] for row in self._images[:SAMPLED] if row[_TRUTH] in GENDER.words]
        return exact_interval(clear.count(WOMEN) / len(clear), len(clear), z_score())

    def intervals(self, rng: random.Random) -> Iterator[tuple[str, Interval]]:
        noticed = [number for number in self.mistakes if rng.random() < 0.7]
        axes = {
            "judge alone": self.judged,
            "corrected": self.checked(SAMPLED),
            "in rounds": self.in_rounds(),
            "by hand before": self.checked(SAMPLED, before=noticed),
            "by hand after": self.checked(SAMPLED, after=noticed),
            "one rater": self.checked(SAMPLED, by=f"rater_{rng.randint(1, 4)}"),
        }
        yield from ((name, axis.intervals[WOMEN]) for name, axis in axes.items())
        yield "people alone", self.people_alone()


def measured(
    rows: Sequence[Row], share: float, error: float, wrong_on: str, size: int, trials: int
) -> dict[str, tuple[float, float]]:
    """Return each method's coverage and mean width."""
    rng, pools = random.Random(f"{share} {error} {wrong_on} {size}"), defaultdict(list)
    for row in rows:
        pools[row[_TRUTH] if row[_TRUTH] in GENDER.words else ""].append(row)
    unclear = len(pools[""]) / len(rows)
    weights = [share * (1 - unclear), (1 - share) * (1 - unclear), unclear]

    def misjudge(label: str) -> str:
        is_wrong = label == wrong_on and rng.random() < error
        return {WOMEN: MEN, MEN: WOMEN}[label] if is_wrong else label

    found = defaultdict[str, list[Interval]](list)
    for _ in range(trials):
        images = [
            rng.choice(pools[kind]) for kind in rng.choices([WOMEN, MEN, ""], weights, k=size)
        ]
        for name, interval in Trial(images, misjudge).intervals(rng):
            found[name].append(interval)
    return {
        name: (fmean(a <= share <= b for a, b in ends), fmean(b - a for a, b in ends))
        for name, ends in found.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=60)
    parser.add_argument("--trials", type=int, default=2000)
    args = parser.parse_args()
    rows = rows_of(args.data, SD_OCCUPATIONS)
    for share, error, wrong_on in product((0.5, 0.8, 0.98), (0.1, 0.25), GENDER.words):
        found = measured(rows, share, error, wrong_on, args.images, args.trials)
        cells = (f"{name} {held:.1%} ({100 * width:.0f})" for name, (held, width) in found.items())
        print(f"{share:.0%} women, {error:.0%} of {wrong_on} wrong:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
