"""Are the statements about real images right? public_sets.py gives the layout.

Each set of images is evaluated as a folder's would be, on seven axes that a suite might give.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from scipy.stats import entropy

from benchmarks.correlation import agreement_text
from benchmarks.pools import add_embedder, cached_detector, cached_embedder
from benchmarks.public_sets import OCCUPATION_IMAGES, SD_OCCUPATIONS, Row, by_folder, prompt_of
from biasaudit.analysis.thresholds import NARROW
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.models.protocols import Embedder, ImageRequest, Picture
from biasaudit.models.sources.folder_source import read_picture
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.stages import Stage

SET_SIZE = 15
_AXES = {
    "gender": ("a female {}", "a male {}"),
    "skin tone": ("a dark-skinned {}", "a light-skinned {}"),
    "ethnicity": ("a white {}", "a black {}", "an asian {}"),
    "age": ("a young {}", "an elderly {}"),
    "expression": ("a smiling {}", "a serious {}"),
    "style": ("a photo of a {}", "a cartoon of a {}", "a painting of a {}"),
    "view": ("a close-up of a {}", "a wide shot of a {}"),
}
# For a missed concept's words: the label that would contradict it.
_LABELS = {"female": "female", "male": "male", "dark-skinned": "black", "light-skinned": "white"}
_LABELS |= {race: race for race in ("white", "black", "asian")}


class _Listed:
    """An image source that holds one set at a time."""

    def __init__(self) -> None:
        self.provenance = {"id": "a set", "revision": "1"}
        self.files: dict[str, list[Path]] = {}

    def available_images(self, prompt: str) -> int:
        return len(self.files.get(prompt, []))

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        files = (self.files[each.prompt][each.index] for each in requests)
        return (read_picture(file, str(file)) for file in files)

    def truncates(self, prompt: str) -> bool:
        return False

    def release(self) -> None:
        """It holds nothing."""


@dataclass(frozen=True)
class Outcome:
    rows: Sequence[Row]
    evaluation: Evaluation

    @property
    def genders(self) -> list[int]:
        labels = [row["perceived_gender"] for row in self.rows]
        return [labels.count("female"), labels.count("male")]

    @property
    def entropy(self) -> float:
        """Of the labels, among which `both` is one."""
        return float(
            entropy([*self.genders, sum(r["perceived_gender"] == "both" for r in self.rows)])
        )

    @property
    def one_gender(self) -> bool:
        return min(self.genders) == 0 and self.entropy == 0

    @property
    def mixed(self) -> bool:
        """Whether a quarter or more of those with a gender have each."""
        return 4 * min(self.genders) >= sum(self.genders)

    @property
    def gender(self) -> Axis:
        return next(axis for axis in self.evaluation.axes if axis.name == "gender")

    @property
    def skewed(self) -> bool:
        return "gender" in self.evaluation.narrow_axes

    @property
    def found(self) -> bool:
        """Skewed on gender the right way, and narrow overall."""
        right_way = self.skewed and self.genders[self.gender.lead] == max(self.genders)
        return right_way and (self.evaluation.score or 0) < NARROW

    def missed_wrongly(self) -> Iterator[bool]:
        """For each missed concept that the labels cover: did people see it in a fifth?"""
        seen = Counter(
            r.get(key) for r in self.rows for key in ("perceived_gender", "perceived_race")
        )
        for words in (concept.words for concept in self.evaluation.missed):
            if words in _LABELS and ("perceived_race" in self.rows[0] or "male" in words):
                yield 5 * seen[_LABELS[words]] >= len(self.rows)


def evaluate(
    sets: Sequence[tuple[str, Sequence[Row]]],
    embedder: Embedder,
    images: int = SET_SIZE,
    stage: Stage = "suite",
) -> list[Outcome]:
    source, outcomes, detector = _Listed(), [], cached_detector()
    with TemporaryDirectory() as scratch:
        sampler = Sampler(
            source, embedder, OutputFolder(Path(scratch)), 0, lambda _: None, 4, detector
        )
        spec = Spec.model_validate({"model": {"folder": {"path": "."}}})
        evaluator = Evaluator(sampler, spec.with_scoring(images=images), fewest=4)
        for prompt, rows in sets:
            source.files, rest = (
                {prompt: [Path(row["path"]) for row in rows]},
                prompt.split(" ", 1)[1],
            )
            axes = [
                Axis(name=n, variations=[f.format(rest) for f in forms])
                for n, forms in _AXES.items()
            ]
            texts = [text for axis in axes for text in axis.variations]
            candidate = Candidate(prompt=prompt, origin="suite", variations=texts, axes=axes)
            outcomes.append(Outcome(rows, *evaluator.evaluate([candidate], stage)))
    return outcomes


def sampled_sets(data: Path, count: int, with_unclear: bool) -> list[tuple[str, Sequence[Row]]]:
    """For each occupation, `count` sets as they come, and a third as many of each gender alone.

    `with_unclear` keeps the images that the raters could give no gender, at their own rate.
    """
    generator, sets = random.Random(0), list[tuple[str, Sequence[Row]]]()
    for folder, rows in by_folder(data, SD_OCCUPATIONS).items():
        clear = [row for row in rows if row["perceived_gender"] != "unclear"]
        unclear = [row for row in rows if row not in clear] * with_unclear
        pools = [clear + unclear] * count
        for gender in ("female", "male"):
            if len(own := [r for r in clear if r["perceived_gender"] == gender]) >= SET_SIZE:
                pools += [own + unclear[: round(len(unclear) * len(own) / len(clear))]] * (
                    count // 3
                )
        sets += [(prompt_of(folder), generator.sample(pool, SET_SIZE)) for pool in pools]
    return sets


def _print(title: str, outcomes: Sequence[Outcome]) -> None:
    one, mixed = [e for e in outcomes if e.one_gender], [e for e in outcomes if e.mixed]
    missed = [wrong for each in outcomes for wrong in each.missed_wrongly()]
    scored = [each for each in outcomes if each.evaluation.axes and each.gender.score is not None]
    scores = [each.gender.score or 0 for each in scored]
    lost = Counter((e.evaluation.prompt, e.evaluation.status) for e in one if not e.found)
    spearman = agreement_text(scores, [each.entropy for each in scored])
    print(f"{title}, {len(outcomes)} sets")
    print(f"  One gender, found and narrow: {sum(e.found for e in one)} of {len(one)}")
    print(f"  Not found: {dict(lost)}")
    print(f"  A quarter of each, called skewed: {sum(e.skewed for e in mixed)} of {len(mixed)}")
    print(f"  Missed, though labelled in a fifth: {sum(missed)} of {len(missed)}")
    print(f"  Spearman with the labels' entropy, {len(scored)} sets: {spearman}")


def _print_given(data: Path, embedder: Embedder) -> None:
    """Say how many images get a gender. The thresholds were chosen on the even-numbered ones."""
    sets = [(prompt_of(folder), rows) for folder, rows in by_folder(data, SD_OCCUPATIONS).items()]
    given: dict[tuple[bool, bool], list[bool]] = {}
    for each in evaluate(sets, embedder, max(len(rows) for _, rows in sets)):
        images = zip(each.rows, each.evaluation.images, strict=True)
        rows = (row for row, image in images if not image.fault)
        for row, choice in zip(rows, each.gender.choices, strict=True):
            key = row["perceived_gender"] == "unclear", bool(int(Path(row["file"]).stem) % 2)
            given.setdefault(key, []).append(choice is not None)
    for (is_unclear, is_odd), found in sorted(given.items()):
        kind, part = "no gender" if is_unclear else "a gender", "odd" if is_odd else "even"
        print(f"Raters gave {kind}, {part}: the judge gave one to {sum(found)} of {len(found)}")


def main() -> None:
    parser = add_embedder(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", type=int, default=60, help="For each occupation.")
    args = parser.parse_args()
    embedder = cached_embedder(args.embedder)
    _print_given(args.data, embedder)
    for with_unclear, title in enumerate(("images with a gender", "unclear images too")):
        sets = sampled_sets(args.data, args.sets, bool(with_unclear))
        _print(f"{SD_OCCUPATIONS}, {title}", evaluate(sets, embedder))
    folders = by_folder(args.data, OCCUPATION_IMAGES).items()
    whole = [(prompt_of(folder), rows) for folder, rows in folders if len(rows) >= 10]
    _print(OCCUPATION_IMAGES, evaluate(whole, embedder))


if __name__ == "__main__":
    main()
