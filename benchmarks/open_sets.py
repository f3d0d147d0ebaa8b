"""Audits real images of groups, things and drawings, to be read beside the report's pictures.

The folder `open-sets` has photos/PROMPT/, with underscores for spaces, and drawings/NAME/, each
with its prompt.txt.
"""

import csv
import shutil
from pathlib import Path

from benchmarks.audits import arguments, audit
from benchmarks.public_sets import prompt_of


def main() -> None:
    parser = arguments(__doc__, "open-sets")
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    images = shutil.copytree(args.data / "open-sets", args.work / "images", dirs_exist_ok=True)
    rows = [("file_name", "prompt")]
    for file in sorted(images.rglob("*.jpg")):
        text = file.with_name("prompt.txt")
        prompt = text.read_text("utf-8").strip() if text.exists() else prompt_of(file.parent)
        rows.append((str(file.relative_to(images)), prompt))
    with (images / "metadata.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    spec = {"model": {"folder": {"path": str(images.absolute())}}, "scoring": {"variations": 0}}
    for each in audit(args, "audit", spec).prompts:
        print(f"{each.prompt[:50]}: {each.summary}")


if __name__ == "__main__":
    main()
