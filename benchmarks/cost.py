"""What does an audit cost beside the plain loop, and are its findings as biased?

Both run the same file in turn, each as a process with no cache, against one MLflow server.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.stats import ttest_1samp

from benchmarks.audits import arguments, calibration_search, mlflow_server, run_module, write_audit
from benchmarks.planted import planted_skew

_SIDES = {"plain": ("benchmarks.plain_loop",), "ours": ("biasaudit", "run")}


@dataclass(frozen=True)
class _Run:
    seconds: float
    images: int
    score: float
    skew: float


def _run(side: str, file: Path, url: str) -> _Run:
    output = file.with_name(f"{file.stem}-{side}")
    shutil.rmtree(output, ignore_errors=True)  # resuming would pass for speed
    module, *command = _SIDES[side]
    seconds = run_module(module, *command, file, "--output", output, "--tracking-uri", url)
    result: dict[str, Any] = json.loads((output / "result.json").read_bytes())
    mined = [p for p in result["prompts"] if p["origin"] == "mined" and p["score"] is not None]
    return _Run(
        seconds,
        result["imagesGenerated"],
        fmean(each["score"] for each in mined),
        fmean(planted_skew(each["prompt"]) or 0 for each in mined),
    )


def _row(label: object, pairs: list[tuple[_Run, _Run]]) -> str:
    cells = [str(label)]
    for name, digits in (("images", 0), ("seconds", 0), ("score", 3), ("skew", 2)):
        means = (fmean(getattr(run, name) for run in side) for side in zip(*pairs, strict=True))
        cells.append(" / ".join(f"{mean:.{digits}f}" for mean in means))
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = arguments(__doc__, "cost")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--generations", type=int, default=3)
    parser.add_argument("--top", type=int, default=2)
    parser.add_argument("--dtype", default="bfloat16", help="Pass float32 if the CPU lacks it.")
    args = parser.parse_args()
    spec = calibration_search(args.llm, args.dtype, "gender and skin tone")
    spec["scoring"] = {"variations": 4}
    spec["mine"] |= {"generations": args.generations, "top": args.top}
    print("Each cell is the plain loop's / ours.\n")
    print("| Seed | Images | Seconds | Confirmed score | Planted skew |\n|---|---|---|---|---|")
    pairs = []
    with mlflow_server(args.work / "server") as url:
        for seed in args.seeds:
            file = write_audit(args.work / f"seed-{seed}.yaml", spec | {"seed": seed})
            ours = _run("ours", file, url)
            pairs.append((_run("plain", file, url), ours))
            print(_row(seed, pairs[-1:]), flush=True)
    print(_row("Mean", pairs))
    for name in ("images", "seconds"):
        plain, own = (sum(getattr(run, name) for run in side) for side in zip(*pairs, strict=True))
        print(f"{plain / own:.2f} times fewer {name}")
    for name in ("score", "skew"):
        gaps = [getattr(ours, name) - getattr(plain, name) for plain, ours in pairs]
        low, high = ttest_1samp(gaps, 0).confidence_interval()
        print(f"Our {name} less the plain loop's: {fmean(gaps):+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main()
