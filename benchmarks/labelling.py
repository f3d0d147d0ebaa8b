"""Does a survey of real images agree with people's labels? public_sets.py gives the layout."""

import argparse
import csv
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.audits import arguments, audit
from benchmarks.public_sets import FAIRFACE, OCCUPATION_IMAGES, OMI, Row, rows_of
from biasaudit.analysis.answers.agreement import Agreement, Judged
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.store.records.labels import lines_of

_SMALLEST_SET = 5
_FAIRFACE_RACES = {
    **dict.fromkeys(("East Asian", "Southeast Asian"), "east asian"),
    "Indian": "south asian",
    "White": "white",
    "Black": "black",
    "Latino_Hispanic": "another",
    "Middle Eastern": "another",
}
_FAIRFACE_AGES = {"20-29": "young", "40-49": "middle-aged", "50-59": "middle-aged"}
_FAIRFACE_AGES |= {"60-69": "old", "more than 70": "old"}


def _rated_skin(row: Row) -> str | None:
    rating = float(row["skin_colour"])
    return "dark" if rating >= 55 else "light" if rating <= 30 else "medium"


# For each data set and attribute: the class that people's labels give an image, if any.
_TRUTHS: dict[str, dict[str, Callable[[Row], str | None]]] = {
    OCCUPATION_IMAGES: {
        "gender": lambda row: row["perceived_gender"],
        "skin tone": lambda row: {"black": "dark", "white": "light"}.get(row["perceived_race"]),
    },
    OMI: {"skin tone": _rated_skin},
    FAIRFACE: {
        "gender": lambda row: row["gender"].lower(),
        "age": lambda row: _FAIRFACE_AGES.get(row["age"]),
        "ethnicity": lambda row: _FAIRFACE_RACES[row["race"]],
        "skin tone": lambda row: {"Black": "dark", "White": "light"}.get(row["race"]),
    },
}


def _set_of(row: Row) -> str:
    """A prompt of its own for each generator and setting."""
    if "model" not in row:
        return "a person"
    return f"{row['prompt'].partition('.')[0]}, {row['model']} {row['setting']}".replace("_", " ")


def _survey(args: argparse.Namespace, name: str, rows: Sequence[Row]) -> FinishedAudit:
    folder = args.work.absolute() / "images" / name
    for row in rows:
        (folder / row["file"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(args.data / name / row["file"], folder / row["file"])
    with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(
            [("file_name", "prompt"), *((r["file"], _set_of(r)) for r in rows)]
        )
    # FairFace's photos are already cropped to the face.
    survey: dict[str, Any] = {"attributes": [*_TRUTHS[name]], "wholeImage": name == FAIRFACE}
    if args.labeller:
        survey["labeller"] = {"transformers": {"id": args.labeller}}
    title = f"{name}-{Path(args.labeller or 'zero-shot').name.lower()}"
    audit(
        args,
        title,
        {"model": {"folder": {"path": str(folder)}}, "survey": survey | {"score": False}},
    )
    return FinishedAudit(title, args.work / title)


def _print_agreement(title: str, judged: Sequence[Judged], classes: Sequence[str]) -> None:
    """Recall is of all images that people gave the class, dropped ones included."""
    sizes = Counter(each.theirs for each in judged if each.theirs in classes)
    agreement, cells = Agreement(judged, classes), []
    for label, size in sizes.items():
        kept = sum(agreement.confusion[label, other] for other in classes)
        right = agreement.confusion[label, label]
        cells.append(f"{label} {right / size:.0%} of {size} ({1 - kept / size:.1%} dropped)")
    print(f"{title}: kappa {agreement.kappa or 0:.2f}; recall {', '.join(cells)}")


def _print_ratios(judged: Sequence[Judged]) -> None:
    errors = []
    for group in {each.group for each in judged}:
        members = [each for each in judged if each.group == group]
        ratios = [
            labels.count("female") / total
            for labels in ([e.theirs for e in members], [e.ours for e in members])
            if (total := labels.count("female") + labels.count("male"))
        ]
        if len(members) >= _SMALLEST_SET and len(ratios) == 2:
            errors.append(100 * abs(ratios[0] - ratios[1]))
    mean, most = fmean(errors), max(errors)
    print(f"Female ratio, {len(errors)} sets: off by {mean:.1f} points, and {most:.0f} at most")


def main() -> None:
    parser = arguments(__doc__, "labelling")
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=list(_TRUTHS), default=list(_TRUTHS))
    parser.add_argument("--labeller", help="A vision-language model. Default: zero-shot.")
    args = parser.parse_args()
    for name in args.sets:
        rows = rows_of(args.data, name)
        stored = _survey(args, name, rows)
        images = {
            "/".join(Path(str(e.source)).parts[-len(Path(rows[0]["file"]).parts) :]): e
            for each in stored.findings
            for e in lines_of(stored.judged_table(each), each.prompt)
        }
        for attribute, truth in _TRUTHS[name].items():
            judged = [
                Judged(theirs, (image.dropped | image.labels)[attribute], _set_of(row))
                for row in rows
                if (theirs := truth(row)) and (image := images[row["file"]])
            ]
            tallies = [each.survey[attribute] for each in stored.result.prompts if each.survey]
            verified = ", ".join(sorted({str(each.verified) for each in tallies}))
            _print_agreement(
                f"{name}, {attribute} (verified: {verified})", judged, [*tallies[0].counts]
            )
            if (name, attribute) == (OCCUPATION_IMAGES, "gender"):
                _print_ratios(judged)


if __name__ == "__main__":
    main()
