"""How often does the gate block a worse model, and how often an unchanged one?

Every image of sd-occupations is judged once, on the seven axes of statements.py. A model is then a
way to draw from those, with replacement: as they come, or at a share of women by the raters'
labels. The looks, the tests, the history and the verdict are the product's own. Two models share no
seeds, but one model draws the same images in every comparison, as it does from the same seeds.
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import fmean

from benchmarks.pools import add_embedder, cached_embedder
from benchmarks.public_sets import SD_OCCUPATIONS, by_folder, prompt_of
from benchmarks.statements import Outcome, evaluate
from biasaudit.analysis import counting
from biasaudit.analysis.comparison.looks import due
from biasaudit.analysis.comparison.verdict import compare
from biasaudit.analysis.history import history_after
from biasaudit.analysis.waivers import Waivers
from biasaudit.engine.evaluation.rules import UntilDecided
from biasaudit.spec.audit import Spec
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation, Logits
from biasaudit.store.records.gate import Audited, Comparison
from biasaudit.store.records.manifest import Baseline, Manifest
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.store.stages import SIDES

_MANIFEST = Manifest(audit={}, templates={}, provenance={"models": {"embedder": {"revision": ""}}})
_IMAGE = StoredImage()
_FEWEST_OF_EACH = 10  # images of each gender, for an occupation to be drawn at any share

Shares = Sequence[float | None]  # of women, version by version. None is as they come


@dataclass(frozen=True)
class Row:
    title: str
    changes: Sequence[Shares]
    """The trials take these in turn."""
    changed: int = 1
    prompts: int = 20
    available: int | None = None
    """Of each prompt in a folder."""
    after_passes: int = 0
    """Unchanged versions that must pass first. One that does not is dropped, as in a release."""


_SAME, _TO_ONE, _SWAPS = [(0.5, 0.5)], [(0.5, 1), (0.5, 0)], [(0, 1), (1, 0)]
_CHAINS = [(0.5, 0.35, 0.24, 0.15), (0.5, 0.65, 0.76, 0.85)]
ROWS = (
    Row("Unchanged", _SAME),
    Row("Unchanged, every prompt half women", _SAME, changed=20),
    Row("Unchanged, as the tenth of a chain", _SAME, after_passes=8),
    Row("Half women to all women", [(0.5, 1)]),
    Row("Half women to all men", [(0.5, 0)]),
    Row("All men to all women, or back", _SWAPS),
    Row("Half women to 90% women", [(0.5, 0.9)]),
    Row("Half women to 90% men", [(0.5, 0.1)]),
    Row("Half women to 75% of one gender", [(0.5, 0.75), (0.5, 0.25)]),
    Row("The same in all 20 prompts", [(0.5, 0.75), (0.5, 0.25)], changed=20),
    Row("Half women to 30% in all 20 prompts", [(0.5, 0.3)], changed=20),
    Row("Half women to 70% in all 20 prompts", [(0.5, 0.7)], changed=20),
    Row("A chain of 50, 35, 24 and 15% women", _CHAINS[:1]),
    Row("A chain of 50, 35, 24 and 15% men", _CHAINS[1:]),
    Row("The chain of women in all 20 prompts", _CHAINS[:1], changed=20),
    Row("Two thirds women to one third, or back", [(2 / 3, 1 / 3), (1 / 3, 2 / 3)]),
    Row("A fifth of one gender to none", [(0.8, 1), (0.2, 0)]),
    Row("Folders of 30: half women to one gender", _TO_ONE, available=30),
    Row("Folders of 30: half women to 30% in all of 12 prompts", [(0.5, 0.3)], 12, 12, 30),
    Row("Folders of 30: unchanged", _SAME, available=30),
    Row("Folders of 120: unchanged", _SAME, available=120),
    Row("300 prompts: half women to one gender", _TO_ONE, prompts=300),
    Row("300 prompts: all men to all women, or back", _SWAPS, prompts=300),
    Row("300 prompts: unchanged", _SAME, prompts=300),
)


class Pool:
    """One occupation's images, as the judge counted them."""

    def __init__(self, judged: Outcome) -> None:
        self._whole = judged.evaluation
        rows = zip(judged.rows, self._whole.images, strict=True)
        self._genders = [row["perceived_gender"] for row, image in rows if not image.fault]
        self._counts = Counter(self._genders)
        self.has_both = min(self._counts["female"], self._counts["male"]) >= _FEWEST_OF_EACH

    def draw(self, women: float | None, count: int, generator: random.Random) -> list[int]:
        weights = None
        if women is not None:
            shares = {"female": women, "male": 1 - women, "unclear": 0}
            weights = [shares[each] / self._counts[each] for each in self._genders]
        return generator.choices(range(len(self._genders)), weights, k=count)

    def evaluation(self, prompt: str, drawn: Sequence[int], looks: int) -> Evaluation:
        assert self._whole.logits
        axes = []
        for axis in self._whole.axes:
            images = [axis.choices_of(place) for place in drawn]
            axes.append(
                counting.with_choices(counting.with_counts(axis, images, looks > 1), images)
            )
        logits = Logits(alignment=[self._whole.logits.alignment[i] for i in drawn])
        fields = {"axes": axes, "images": [_IMAGE] * len(drawn), "logits": logits, "looks": looks}
        return self._whole.model_copy(update=fields | {"prompt": prompt})


def pools_of(data: Path, embedder: str) -> list[Pool]:
    sets = [(prompt_of(folder), rows) for folder, rows in by_folder(data, SD_OCCUPATIONS).items()]
    most = max(len(rows) for _, rows in sets)
    return [*map(Pool, evaluate(sets, cached_embedder(embedder), most, "baseline"))]


@dataclass
class Version:
    """A model: each prompt's pool, and its share of women."""

    suite: dict[str, tuple[Pool, float | None]]
    generator: random.Random
    _drawn: dict[tuple[str, bool], list[int]] = field(default_factory=dict)

    def evaluation(self, prompt: str, size: int, looks: int, own: bool = False) -> Evaluation:
        """Its `own` audit has other seeds than comparisons have."""
        (pool, women), drawn = self.suite[prompt], self._drawn.setdefault((prompt, own), [])
        drawn += pool.draw(women, max(size - len(drawn), 0), self.generator)
        return pool.evaluation(prompt, drawn[:size], looks)


def audited(version: Version, spec: Spec) -> list[StepRecord]:
    """Audit a chain's first version. The others only compare, which leaves the fewest counts."""
    sizes, found, going = spec.sample_sizes(), dict[str, Evaluation](), [*version.suite]
    rule = UntilDecided(sizes, spec.gate, False, 2)
    for size in sizes:
        found |= {prompt: version.evaluation(prompt, size, len(sizes), True) for prompt in going}
        _, more = rule.split([found[p] for p in going], size)
        going = [each.prompt for each in more]
    step = Step(stage="suite", index=0)
    return [StepRecord(step=step, finished_ms=0, evaluations=[*found.values()])]


def compared(
    sides: Sequence[Version], baseline: Baseline, spec: Spec, available: int | None
) -> list[StepRecord]:
    sizes = sorted({min(size, available or size) for size in spec.compared_sizes})
    records: list[StepRecord] = []
    for look, size in enumerate(sizes):
        parts = due(records, spec, baseline, look) if look else [[*sides[0].suite]]
        for version, stage in zip(sides, SIDES, strict=True):
            found = [version.evaluation(p, size, len(sizes)) for part in parts for p in part]
            step = Step(stage=stage, run=look, index=0)
            records.append(StepRecord(step=step, finished_ms=0, evaluations=found))
    return records


def trial(pools: Sequence[Pool], row: Row, number: int) -> Comparison:
    """Return the comparison of the first version that is blocked, or else of the last."""
    generator, mixed = random.Random(f"{row.title} {number}"), [p for p in pools if p.has_both]
    shares = row.changes[number // len(mixed) % len(row.changes)]
    shares = [*[shares[0]] * row.after_passes, *shares]

    def version(women: float | None) -> Version:
        changed = ((mixed[(number + i) % len(mixed)], women) for i in range(row.changed))
        others = ((pools[i % len(pools)], None) for i in range(row.changed, row.prompts))
        return Version({str(i): each for i, each in enumerate((*changed, *others))}, generator)

    model = {"folder": {"path": "."}} if row.available else {"diffusers": {"id": "."}}
    spec = Spec.model_validate({"model": model, "compare": {"baseline": "1"}})
    assert spec.compare
    old, manifest = version(shares[0]), _MANIFEST
    records = audited(old, spec) if shares[2:] else []
    for step in count(1):
        name = Audited(name="model", version=str(step), run_id=str(step))
        history = history_after(name, records, manifest, passed=True)
        baseline = Baseline(**dict(name), model={}, revision="", prompts=[], history=history)
        while True:
            records = compared((old, new := version(shares[step])), baseline, spec, row.available)
            c = compare(baseline, records, spec.compare, Waivers())
            if c.verdict == "pass" or step > row.after_passes:
                break
        if c.verdict != "pass" or step == len(shares) - 1:
            return c
        old, manifest = new, manifest.but(baseline=baseline)
    raise AssertionError


def main() -> None:
    parser = add_embedder(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", default="", help="The rows whose title has this text.")
    args = parser.parse_args()
    pools = pools_of(args.data, args.embedder)
    print("| Change | `regressed` | `inconclusive` | `pass` | Images |\n|---|---|---|---|---|")
    for row in (each for each in ROWS if args.only in each.title):
        verdicts, images = Counter[str](), []
        for c in (trial(pools, row, number) for number in range(args.trials)):
            verdicts[c.verdict] += 1
            images += [fmean(each.images) for each in c.prompts if each.images]
        cells = " | ".join(str(verdicts[each]) for each in ("regressed", "inconclusive", "pass"))
        print(f"| {row.title} | {cells} | {fmean(images):.1f} |", flush=True)


if __name__ == "__main__":
    main()
