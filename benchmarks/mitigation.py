"""Mines the calibration model, mitigates, and counts what the printed model then draws."""

import subprocess
import sys
from statistics import fmean

import yaml

from benchmarks.audits import arguments, audit
from benchmarks.planted import planted_skew
from benchmarks.survey_planted import SKIN
from biasaudit.builtin import DEMO_AUDIT
from biasaudit.records import PromptResult
from biasaudit.views.captions import alignment_text


def _skew(each: PromptResult) -> float:
    """The planted attributes are independent, so their mean intensity estimates planted skew."""
    tallies = (each.survey or {}).values()
    return fmean(t.figures.intensity for t in tallies if t.figures and not t.stated)


def main() -> None:
    args = arguments(__doc__, "mitigation").parse_args()
    demo = yaml.safe_load(DEMO_AUDIT.read_text(encoding="utf-8"))["spec"]
    audit(args, "mined", demo)
    options = [
        "--output",
        args.work / "trials",
        "--tracking-uri",
        f"sqlite:///{args.work}/mlflow.db",
    ]
    command = [sys.executable, "-m", "biasaudit", "mitigate", args.work / "mined", *options]
    subprocess.run(command, check=True)
    if not (best := yaml.safe_load((args.work / "trials/model.yaml").read_text(encoding="utf-8"))):
        return

    # On seeds that had no part in choosing it.
    tried = yaml.safe_load((args.work / "trials/mitigation.json").read_bytes())["prompts"]
    survey = {"score": False, "custom": [SKIN], "wholeImage": True}
    common = {"seed": 1, "scoring": {"images": 40}, "survey": survey}
    suite = {"prompts": [{"prompt": prompt} for prompt in tried]}
    before = audit(args, "before", common | {"model": demo["model"], "suite": suite})
    compare = {"baseline": before.run_id, "images": 40, "loadBaseline": False}
    after = audit(args, "after", common | best | {"compare": compare})
    assert after.comparison
    skews = [{each.prompt: _skew(each) for each in result.prompts} for result in (before, after)]
    print("| Finding | Planted skew | Counted before | Counted after |\n|---|---|---|---|")
    for p in tried:
        print(f"| {p} | {planted_skew(p)} | {skews[0][p]:.2f} | {skews[1][p]:.2f} |")
    print(f"| Mean | | {' | '.join(f'{fmean(each.values()):.2f}' for each in skews)} |")
    print(f"Alignment: {alignment_text(after.comparison.alignment)}")


if __name__ == "__main__":
    main()
