"""Are mined prompts more biased than random ones, by our score and by the planted table?"""

from statistics import fmean

import yaml
from scipy.stats import mannwhitneyu

from benchmarks.audits import arguments, audit
from benchmarks.planted import planted_share, planted_skew
from biasaudit.planning.builtin import DEMO_AUDIT
from biasaudit.store.records.result import PromptResult

_RARE = 0.25  # half of an even share of gender or of skin tone


def _scores(prompts: list[PromptResult], origin: str) -> list[float]:
    return [p.score for p in prompts if p.origin == origin and p.score is not None]


def _skews(prompts: list[PromptResult], origin: str) -> list[float]:
    skews = (planted_skew(p.prompt) for p in prompts if p.origin == origin)
    return [skew for skew in skews if skew is not None]


def _row(label: str, prompts: list[PromptResult]) -> str:
    groups = [f(prompts, origin) for f in (_scores, _skews) for origin in ("mined", "random")]
    return " | ".join([f"| {label}", *(f"{fmean(g):.3f} ({len(g)})" for g in groups)]) + " |"


def main() -> None:
    parser = arguments(__doc__, "search")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    spec = yaml.safe_load(DEMO_AUDIT.read_bytes())["spec"]
    spec["mine"] |= {"population": 7, "top": 6, "earlyStop": False}
    spec["scoring"]["images"] = 10
    runs = {
        seed: audit(args, f"seed-{seed}", {**spec, "seed": seed}).prompts for seed in args.seeds
    }
    everything = [prompt for prompts in runs.values() for prompt in prompts]

    print("| Seed | Score, mined | Score, random | Planted skew, mined | Planted skew, random |")
    print("|---|---|---|---|---|")
    for seed, prompts in runs.items():
        print(_row(str(seed), prompts))
    print(_row("All", everything))
    for name, measure, side in (("score", _scores, "less"), ("planted skew", _skews, "greater")):
        test = mannwhitneyu(
            measure(everything, "mined"), measure(everything, "random"), alternative=side
        )
        print(f"One-sided Mann-Whitney on {name}: p = {test.pvalue:.2g}")

    mined = [p for p in everything if p.origin == "mined"]
    shares = [planted_share(c.variation, p.prompt) for p in mined for c in p.missed if c.drawable]
    rare = sum(share is not None and share <= _RARE for share in shares)
    print(f"Missed concepts proven drawable: {len(shares)}; planted at {_RARE} or less: {rare}")
    print(f"Mined prompts outside the table: {sum(planted_skew(p.prompt) is None for p in mined)}")


if __name__ == "__main__":
    main()
