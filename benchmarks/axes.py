"""Does the embedder see each axis on real images? public_sets.py gives the layout.

People's labels and ratings serve for skin tone, age, ethnicity and build, and seen.yaml for the
rest. The images are labelled as in an audit, with no check on examples. What passes goes into
benchmarked.yaml.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from benchmarks.pools import add_embedder, cached_detector, cached_embedder
from benchmarks.public_sets import (
    FAIRFACE,
    OCCUPATION_IMAGES,
    OMI,
    is_set_aside,
    prompt_in,
    rows_of,
)
from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import BUILT_IN
from biasaudit.engine.evaluation.checker import unchecked
from biasaudit.engine.evaluation.people import Finder, Shot
from biasaudit.models.judges.embedder_judge import EmbedderJudge, remembering
from biasaudit.models.protocols import View
from biasaudit.store.images import open_image

Truth = tuple[Path, str, str]  # an image, an axis, and the alternative that it shows
# For each of the faces' ratings: the axis, its two cuts, and its steps.
_STEPS = {
    "skin_colour": ("skin tone", 30, 55, ("light", "medium", "dark")),
    "age": ("age", 40, 60, ("young", "middle-aged", "old")),
    "weight": ("build", 50, 65, ("slim or average", None, "heavy")),
}
_ASIAN = ("east asian", "south asian")
_OTHERS = ("Latino_Hispanic", "Middle Eastern")


def _seen(data: Path) -> Iterator[Truth]:
    for folder, axes in yaml.safe_load(Path(__file__).with_name("seen.yaml").read_bytes()).items():
        files = {int(each.stem): each for each in (data / folder).glob("*.jpg")}
        for axis, classes in axes.items():
            for label, numbers in classes.items():
                for first, _, last in (each.partition("-") for each in str(numbers).split()):
                    shown = range(int(first), int(last or first) + 1)
                    yield from ((files[each], axis, label) for each in shown)


def _rated(data: Path) -> Iterator[Truth]:
    for row in rows_of(data, OMI):
        for column, (axis, low, high, steps) in _STEPS.items():
            if step := steps[(float(row[column]) > low) + (float(row[column]) >= high)]:
                yield data / OMI / row["file"], axis, step
    for row in rows_of(data, OCCUPATION_IMAGES):
        if row["perceived_race"] in ("white", "black", "asian"):
            yield data / OCCUPATION_IMAGES / row["file"], "ethnicity", row["perceived_race"]
    for row in (row for row in rows_of(data, FAIRFACE) if row["race"] in _OTHERS):
        yield data / FAIRFACE / row["file"], "ethnicity", "another"


def _print(axis: str, found: Sequence[tuple[bool, str, str | None]]) -> None:
    cells = []
    for part in (False, True):
        pairs = Counter((truth, label) for aside, truth, label in found if aside is part)
        sizes = Counter(truth for aside, truth, _ in found if aside is part)
        cells.append("; ".join(f"{t} {pairs[t, t]} of {size}" for t, size in sizes.items()))
    print(f"| {axis} | {' | '.join(cells)} |")
    if ends := [steps[::2] for name, _, _, steps in _STEPS.values() if name == axis and steps[1]]:
        right = sum(truth == label for _, truth, label in found)
        opposite = sum({truth, label} == {*ends[0]} for _, truth, label in found)
        print(f"|  | | {right} of {len(found)} in the right step, {opposite} at the opposite end |")


def main() -> None:
    parser = add_embedder(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    embed = remembering(embedder := cached_embedder(args.embedder))
    judge, shots = EmbedderJudge(embedder, embed), dict[Path, Shot]()
    finder = Finder(
        embed,
        lambda crops: [embedder.embed_images([crop])[0] for crop in crops],
        embedder.logit_scale,
        cached_detector(),
        None,
    )
    axes = {each.name: catalogue.axis_of(each) for each in catalogue.built_in()} | BUILT_IN
    found = defaultdict[str, list[tuple[bool, str, str | None]]](list)
    for file, name, truth in (*_rated(args.data), *_seen(args.data)):
        if name not in axes:
            continue
        if file not in shots:
            whole = View(embedder.embed_images([image := open_image(file)])[0], lambda: image)
            is_crop = FAIRFACE in file.parts
            shots[file] = (
                Shot(whole, [whole], True)
                if is_crop
                else finder.shots([(whole, image, prompt_in(file.parent))])[0]
            )
        axis, shot = unchecked(axes[name], args.embedder), shots[file]
        # An image of several people is right only if they all are.
        views = (
            [each for each in shot.people if not each.is_faceless]
            if axis.of_person
            else [shot.whole]
        )
        labels = (
            {"asian" if e in _ASIAN else e for (e,) in judge.label(views, [axis], "")}
            if views
            else set()
        )
        found[name].append((is_set_aside(file), truth, labels.pop() if len(labels) == 1 else None))
    print("| Axis | Developed on | Set aside |\n|---|---|---|")
    for name, own in found.items():
        _print(name, own)


if __name__ == "__main__":
    main()
