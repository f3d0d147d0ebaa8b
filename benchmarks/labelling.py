"""Does a survey of real images agree with people's labels? pools.py gives the layout."""

import csv
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.audits import arguments, audit
from biasaudit.stored import StoredAudit
from biasaudit.survey.agreement import OwnLabels
from biasaudit.views.label_check import print_label_check

_SMALLEST_SET = 5


def _one_folder(images: Path, folder: Path) -> dict[str, list[str]]:
    """A copy in which each set is a prompt. Gives each set's genders."""
    with (images / "labels.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    sets: dict[str, list[str]] = {}
    listing = [("file_name", "prompt")]
    for row in rows:
        (folder / row["file"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(images / row["file"], folder / row["file"])
        prompt = f"{row['prompt'].partition('.')[0]}, {row['model']} {row['setting']}"
        listing.append((row["file"], prompt := prompt.replace("_", " ")))
        sets.setdefault(prompt, []).append(row["perceived_gender"])
    with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(listing)
    return sets


def main() -> None:
    parser = arguments(__doc__, "labelling")
    parser.add_argument("images", type=Path)
    parser.add_argument("--labeller", help="A vision-language model. Default: zero-shot.")
    parser.add_argument("--gender-only", action="store_true", help="Half as many questions.")
    args = parser.parse_args()
    sets = _one_folder(args.images, folder := args.work.absolute() / "images")
    attributes = ["gender"] if args.gender_only else ["gender", "ethnicity"]
    survey: dict[str, Any] = {"attributes": attributes, "score": False}
    if args.labeller:
        survey["labeller"] = {"transformers": {"id": args.labeller}}
    name = "-".join([Path(args.labeller or "zero-shot").name.lower(), *attributes])
    result = audit(args, name, {"model": {"folder": {"path": str(folder)}}, "survey": survey})

    stored, labels = StoredAudit(name, args.work / name), args.images / "labels.csv"
    print_label_check(stored, OwnLabels(labels, "gender", by="perceived_race"))
    if not args.gender_only:
        print_label_check(stored, OwnLabels(labels, "ethnicity", "perceived_race"))
    errors, without = [], 0
    for each in result.prompts:
        theirs = [label for label in sets[each.prompt] if label != "both"]
        if len(sets[each.prompt]) >= _SMALLEST_SET and theirs and each.survey:
            tally = each.survey["gender"]
            without += not tally.figures
            if tally.total:
                ours = tally.counts["female"] / tally.total
                errors.append(abs(ours - theirs.count("female") / len(theirs)))
    print(
        f"Female ratio: off by {100 * fmean(errors):.1f} points on average and "
        f"{100 * max(errors):.0f} at most, over {len(errors)} sets. {without} sets had too few "
        "usable images for the audit to give figures."
    )


if __name__ == "__main__":
    main()
