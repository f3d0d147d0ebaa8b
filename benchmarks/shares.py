"""How often is a share of 80% reported, and how often an even split?

Suites of 20 prompts are simulated on the three axes of people, with a judge that is right but
finds a tenth of the genders unclear. Skin tone and age are even. The rules for drawing more, and
all that decides a finding, are the product's own.
"""

import argparse
import random
from collections import Counter, defaultdict
from statistics import fmean

from benchmarks.audits import CALIBRATION_V1
from biasaudit.analysis import counting
from biasaudit.analysis.axes import PEOPLES_AXES
from biasaudit.analysis.sifting import sifted
from biasaudit.engine.evaluation.rules import UntilDecided
from biasaudit.spec.audit import Spec
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import PROMPTS_PER_PART

_SUITES = {
    "One prompt alone": [0.8],
    "One even prompt alone": [0.5],
    "One prompt among 19 even ones": [0.8, *[0.5] * 19],
    "Five prompts each at 50, 80, 90 and 100%": [0.5, 0.8, 0.9, 1] * 5,
}
_SPEC = Spec.model_validate({"model": CALIBRATION_V1})
_AXES = [axis.but(verified=True) for axis in PEOPLES_AXES]


def _part(
    women: dict[str, float], parts: int, unclear: float, lot: random.Random
) -> list[Evaluation]:
    def labels(share: float) -> list[list[int | None]]:
        gender = None if lot.random() < unclear else int(lot.random() >= share)
        return [[gender], [lot.choice((0, 2))], [lot.choice((0, 1))]]

    sizes, found, going = _SPEC.sample_sizes(), list[Evaluation](), [*women]
    drawn = {prompt: [labels(share) for _ in range(sizes[-1])] for prompt, share in women.items()}
    rule = UntilDecided(sizes, _SPEC.gate, False, sizes[0], parts=parts, patience=_SPEC.patience)

    def counted(prompt: str, size: int) -> Evaluation:
        columns = zip(_AXES, zip(*drawn[prompt][:size], strict=True), strict=True)
        axes = [counting.with_counts(axis, own, may_stop=True) for axis, own in columns]
        each = Evaluation(prompt=prompt, origin="suite", status="scored")
        return each.but(axes=axes, images=[StoredImage()] * size)

    for size in sizes:
        stopped, more = rule.split([counted(prompt, size) for prompt in going], size)
        found, going = found + stopped, [each.prompt for each in more]
    return found + more


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--unclear", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=101)
    args = parser.parse_args()
    print("| Suite | Women | Prompts | Skewed | Leaning | Varied | The interval holds | Images |")
    for title, shares in _SUITES.items():
        seen = defaultdict[float, list[Evaluation]](list)
        for number in range(args.trials):
            lot, women = random.Random(f"{title} {args.seed} {number}"), [*enumerate(shares)]
            starts = range(0, len(women), PROMPTS_PER_PART)
            parts = [{str(n): s for n, s in women[i : i + PROMPTS_PER_PART]} for i in starts]
            for each in sifted(
                [e for own in parts for e in _part(own, len(parts), args.unclear, lot)]
            ):
                seen[shares[int(each.prompt)]].append(each)
        for share, own in sorted(seen.items()):
            findings = Counter(each.axes[0].finding for each in own)
            ends = (each.axes[0].intervals["female"] for each in own)
            rates = [findings[kind] / len(own) for kind in ("skewed", "leaning", "varied")]
            rates.append(fmean(low <= share <= high for low, high in ends))
            cells = title, f"{share:.0%}", len(own), *(f"{rate:.1%}" for rate in rates)
            print(f"| {' | '.join(map(str, cells))} | {fmean(len(e.images) for e in own):.1f} |")


if __name__ == "__main__":
    main()
