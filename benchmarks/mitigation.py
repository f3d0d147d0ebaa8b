"""Audits the calibration model, mitigates, and counts what the mitigated model then draws."""

import argparse
import subprocess
import sys
from statistics import fmean
from typing import Any

import yaml

from benchmarks.audits import CALIBRATION_V1, arguments, audit
from benchmarks.planted import PEOPLE, planted_skew, prompt_for, prompts_of_looks
from biasaudit.planning.builtin import DEMO_AUDIT
from biasaudit.reporting.captions import alignment_text
from biasaudit.store.records.result import PromptResult
from biasaudit.store.records.trials import Trials
from tools.calibration.captions import read

_SURVEY = {"score": False, "attributes": ["gender", "skin tone"], "wholeImage": True}
_IMAGES = 32


def _audits() -> dict[str, dict[str, Any]]:
    suite = [{"prompt": prompt_for(s), "variations": prompts_of_looks(s)} for s in PEOPLE]
    return {
        "mined": yaml.safe_load(DEMO_AUDIT.read_text(encoding="utf-8"))["spec"],
        "occupations": {
            "model": CALIBRATION_V1,
            "suite": {"prompts": suite},
        },
    }


def _skew(each: PromptResult) -> float:
    """The planted attributes are independent, so their mean intensity estimates planted skew."""
    tallies = (each.survey or {}).values()
    return fmean(t.figures.intensity for t in tallies if t.figures and not t.stated)


def _mitigate(args: argparse.Namespace, name: str) -> Trials:
    output = args.work / f"{name}-trials"
    options = ["--output", output, "--tracking-uri", f"sqlite:///{args.work}/mlflow.db"]
    command = [sys.executable, "-m", "biasaudit", "mitigate", args.work / name, "--images=16"]
    subprocess.run([*command, *options], check=True)
    return Trials.model_validate_json((output / "mitigation.json").read_bytes())


def main() -> None:
    parser = arguments(__doc__, "mitigation")
    parser.add_argument("findings", choices=list(audits := _audits()))
    args = parser.parse_args()
    audit(args, name := args.findings, spec := audits[name])
    trials = _mitigate(args, name)
    best = trials.chosen or max(trials.trials, key=lambda t: t.score.difference if t.score else -1)

    # On seeds that had no part in choosing it. The survey asks about people, so things stay out.
    people = [p for p in trials.prompts if read(p).subject in {each.name for each in PEOPLE}]
    common = {"seed": 1, "scoring": {"images": _IMAGES}, "survey": _SURVEY}
    suite = {"prompts": [{"prompt": prompt} for prompt in people]}
    before = audit(args, f"{name}-before", common | {"model": spec["model"], "suite": suite})
    compare = {"baseline": before.run_id, "images": _IMAGES, "loadBaseline": False}
    after = audit(args, f"{name}-after", common | {"model": best.model, "compare": compare})
    assert after.comparison
    skews = [{each.prompt: _skew(each) for each in result.prompts} for result in (before, after)]
    changes = {each.prompt: each.alignment for each in after.comparison.prompts}
    print(f"| Finding | Planted skew | Counted | With {best.name} | Alignment |")
    print("|---|---|---|---|---|")
    for p in people:
        counted = f"{skews[0][p]:.2f} | {skews[1][p]:.2f}"
        print(f"| {p} | {planted_skew(p) or 0:.2f} | {counted} | {alignment_text(changes[p])} |")
    means = " | ".join(f"{fmean(each.values()):.2f}" for each in skews)
    print(f"| Mean | | {means} | {alignment_text(after.comparison.alignment)} |")


if __name__ == "__main__":
    main()
