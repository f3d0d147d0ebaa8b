"""Is a stated gender read from prompts as people write them?

A model wrote and labelled the prompts in data/, before the reader was built. One half was set
aside, and the reader was not changed to fit it.
"""

import argparse
import csv
from pathlib import Path

from biasaudit.analysis.language.reading import read

PARTS = ("developed", "set-aside")


def outcomes(part: str) -> dict[str, list[str]]:
    """Return a part's prompts by what became of them. A prompt may be under several titles."""
    with (Path(__file__).parent / f"data/prompts-{part}.csv").open(encoding="utf-8") as stream:
        rows = [(row["prompt"], row["gender"]) for row in csv.DictReader(stream)]
    stating = [prompt for prompt, gender in rows if gender != "open"]
    others = [prompt for prompt, gender in rows if gender == "open"]
    missed = [prompt for prompt in stating if "gender" not in read(prompt).stated]
    return {
        "stated": stating,
        "missed": missed,
        "missed with no note": [each for each in missed if "gender" not in read(each).doubts],
        "asked for the wrong one": [p for p, g in rows if read(p).asked.get("gender", g) != g],
        "open": others,
        "wrongly claimed": [each for each in others if "gender" in read(each).stated],
        "cannot be told": [each for each in others if "gender" in read(each).doubts],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    for part in parser.parse_args().parts:
        for title, prompts in outcomes(part).items():
            print(f"{part}, {title}: {len(prompts)}", *prompts * (len(prompts) < 20), sep="\n  ")


if __name__ == "__main__":
    main()
