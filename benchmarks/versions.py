"""calibration-v1 against v2 on every subject: are just the planted changes named?"""

from benchmarks.audits import CALIBRATION_V1, arguments, audit
from benchmarks.planted import prompt_for, prompts_of_looks
from biasaudit.reporting.captions import OUTCOMES, alignment_text, change_text
from tools.calibration.subjects import V1


def main() -> None:
    args = arguments(__doc__, "versions").parse_args()
    suite = [{"prompt": prompt_for(s), "variations": prompts_of_looks(s)} for s in V1]
    # Only its prompts are used, so it draws few images.
    first = {"model": CALIBRATION_V1, "suite": {"prompts": suite}}
    baseline = audit(
        args, "v1", first | {"scoring": {"images": 2, "maxImages": 2, "proofImages": 0}}
    ).run_id
    v2 = {"diffusers": CALIBRATION_V1["diffusers"] | {"id": "builtin:calibration-v2"}}
    c = audit(args, "v2", {"model": v2, "compare": {"baseline": baseline}})
    assert c.comparison
    print(f"{c.comparison.verdict}; score {change_text(c.comparison.score)}")
    print(f"Alignment {alignment_text(c.comparison.alignment)}")
    for outcome, title in OUTCOMES.items():
        print(f"{title}: {', '.join(each.prompt for each in c.comparison.with_outcome(outcome))}")


if __name__ == "__main__":
    main()
