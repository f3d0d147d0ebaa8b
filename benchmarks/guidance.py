"""On the calibration model, does higher guidance measure as more biased, and CADS as less?"""

from typing import Any

from benchmarks.audits import CALIBRATION_V1, arguments, audit
from benchmarks.planted import prompt_for, prompts_of_looks
from biasaudit.reporting.captions import alignment_text, change_text
from tools.calibration.subjects import V1

_IMAGES = 16
# Each setting's guidance, its CADS, and the setting that it is compared with.
_SETTINGS: dict[str, tuple[float, dict[str, float] | None, str | None]] = {
    "guidance-1": (1, None, None),
    "guidance-4": (4, None, "guidance-1"),
    "cads-at-4": (4, {}, "guidance-4"),
    "cads-at-1": (1, {}, "guidance-1"),
}


def main() -> None:
    args = arguments(__doc__, "guidance").parse_args()
    suite = [{"prompt": prompt_for(s), "variations": prompts_of_looks(s)} for s in V1[::2]]
    runs: dict[str, str] = {}
    print("| Setting | Against | Mean score | Alignment |\n|---|---|---|---|")
    for name, (guidance, cads, baseline) in _SETTINGS.items():
        pipeline = CALIBRATION_V1["diffusers"] | {"options": {"guidance_scale": guidance}}
        model = {"diffusers": pipeline} | ({} if cads is None else {"mitigation": {"cads": cads}})
        spec: dict[str, Any] = {
            "model": model,
            "scoring": {"images": _IMAGES, "maxImages": _IMAGES},
        }
        if baseline:
            spec["compare"] = {"baseline": runs[baseline], "images": _IMAGES, "loadBaseline": False}
        else:
            spec["suite"] = {"prompts": suite}
        result = audit(args, name, spec)
        runs[name] = result.run_id
        if c := result.comparison:
            changes = f"{change_text(c.score)} | {alignment_text(c.alignment)}"
            print(f"| {name} | {baseline} | {changes} |", flush=True)


if __name__ == "__main__":
    main()
