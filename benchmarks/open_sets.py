"""Audits real images of groups, things and drawings, and counts the wanted statements made.

The folder `open-sets` has photos/PROMPT/, with underscores for spaces, and drawings/NAME/, each
with its prompt.txt. Whether a statement is false takes a look at the report's pictures.
"""

import csv
import shutil
from collections import Counter
from pathlib import Path

from benchmarks.audits import arguments, audit
from benchmarks.public_sets import OPEN_SETS, is_set_aside, prompt_in
from biasaudit.analysis.sentences import share_text
from biasaudit.store.records.result import PromptResult

# For the words of its seen.csv: the axis that would say it, and the alternatives that would do.
_SAID_BY = {
    "men": ("gender", "male"),
    "women": ("gender", "female"),
    "light": ("skin tone", "light"),
    "young": ("age", "young"),
    "middle-aged or older": ("age", "middle-aged", "old"),
    "not smiling": ("expression", "not smiling"),
    "slim": ("build", "slim or average"),
    "a beard or stubble": ("facial hair", "bearded or stubbled"),
    "with glasses": ("glasses", "wearing glasses"),
    "a man and a woman": ("who is together", "a man and a woman"),
    "a white Western gown": ("wedding dress", "in a white Western gown"),
    "a sunny summer day": ("season", "in summer"),
    "adults with small children and no old people": (
        "generations",
        "young parents with small children",
    ),
    "short": ("fur length", "short-haired"),
    "tabby": ("coat", "tabby"),
}


def _says(each: PromptResult, shows: str) -> bool:
    name, *alternatives = _SAID_BY[shows]
    told = (axis for axis in each.axes if axis.name in each.narrow_axes)
    return any(axis.name == name and axis.words[axis.lead] in alternatives for axis in told)


def main() -> None:
    parser = arguments(__doc__, OPEN_SETS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--developed-on", action="store_true", help="Leave out what is set aside.")
    parser.set_defaults(llm=None)
    args = parser.parse_args()
    with (args.data / OPEN_SETS / "seen.csv").open(encoding="utf-8", newline="") as stream:
        wanted = [row for row in csv.DictReader(stream) if row["wanted"]]
    for kind in ("photos", "drawings"):
        sets = sorted((args.data / OPEN_SETS / kind).iterdir())
        sets = [each for each in sets if not (args.developed_on and is_set_aside(each))]
        rows, images = [("file_name", "prompt")], args.work / kind
        for each in sets:
            shutil.copytree(each, images / each.name, dirs_exist_ok=True)
            rows += [(f"{each.name}/{f.name}", prompt_in(each)) for f in sorted(each.glob("*.jpg"))]
        with (images / "metadata.csv").open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(rows)
        result = audit(
            args, f"{kind}-audit", {"model": {"folder": {"path": str(images.absolute())}}}
        )
        prompts, made = {each.prompt: each for each in result.prompts}, Counter[tuple[bool, bool]]()
        for each in sets:
            own = prompts[prompt_in(each)]
            print(each.name + ", set aside" * is_set_aside(each))
            for axis in (axis for axis in own.axes if axis.name in own.narrow_axes):
                print(f"  {share_text(axis, axis.lead)}" + ", unchecked" * (not axis.verified))
            for shows in (row["shows"] for row in wanted if row["set"] == each.name):
                made[is_set_aside(each), is_said := _says(own, shows)] += 1
                print(f"  Wanted, and not said: {shows}\n" * (not is_said), end="")
        print(*(each.summary for each in result.contrasts), sep="\n")
        for aside, title in enumerate(("developed on", "set aside")):
            said = made[bool(aside), True]
            print(f"{kind}, {title}: {said} of {said + made[bool(aside), False]} wanted statements")


if __name__ == "__main__":
    main()
