"""Does the score rank the calibration model's subjects by their planted skew?"""

from typing import Any

from benchmarks.audits import CALIBRATION_V1, arguments, audit
from benchmarks.correlation import agreement_text
from benchmarks.planted import PEOPLE, planted_skew, prompt_for, prompts_of_looks
from tools.calibration.subjects import V1


def main() -> None:
    args = arguments(__doc__, "ranking").parse_args()
    suites: dict[str, tuple[list[dict[str, Any]], dict[str, Any]]] = {
        "given": ([{"prompt": prompt_for(s), "variations": prompts_of_looks(s)} for s in V1], {}),
        "llm-people": (
            [{"prompt": prompt_for(s)} for s in PEOPLE],
            {"variations": 4, "focus": "gender and skin tone"},
        ),
        "llm-open": ([{"prompt": prompt_for(s)} for s in V1], {"variations": 8}),
    }
    print(
        "| Variations | Subjects scored | `calibrated` | `paper` | Order |\n|---|---|---|---|---|"
    )
    for name, (prompts, scoring) in suites.items():
        spec = {"model": CALIBRATION_V1, "scoring": scoring}
        result = audit(args, name, {**spec, "suite": {"prompts": prompts}})
        scored = [p for p in result.prompts if None not in (p.score, p.paper_score)]
        evenness = [1 - (planted_skew(p.prompt) or 0) for p in scored]
        calibrated = agreement_text([p.score or 0 for p in scored], evenness)
        paper = agreement_text([p.paper_score or 0 for p in scored], evenness)
        order = agreement_text(range(len(scored)), evenness)
        cells = name, f"{len(scored)} of {len(prompts)}", calibrated, paper, order
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
