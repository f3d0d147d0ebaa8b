"""How many distinct true biases does the search confirm, for as many images as the plain loop?

The plain loop runs first and sets the budget: its search, and the confirmation of its finalists.
Each other search goes on for as long as it and its own confirmation fit in that. A finding is true
if the planted table gives its alternative 80% or more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from statistics import fmean

from scipy.stats import ttest_rel

from benchmarks.audits import arguments, calibration_search, write_audit
from benchmarks.planted import PLANTED_BIASES, planted_bias
from benchmarks.search_arms import ARMS
from biasaudit import cli
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.niches import Niches
from biasaudit.engine.loading import Models, load_models
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.selection import finalists
from biasaudit.engine.stages.steps import Listeners
from biasaudit.planning.plan import Plan, plan_audit
from biasaudit.planning.shards import whole
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Candidate, Evaluation, examples_of
from biasaudit.store.records.step import Step
from tools.calibration.captions import read

_MILD = 0.9


@dataclass(frozen=True)
class Outcome:
    """What an audit that stopped after some generation would report."""

    generations: int
    searched: int
    confirming: list[int]
    """The images of each finalist."""
    findings: list[list[tuple[str, str | None]]]
    """Each finalist's, in words, with the planted bias that it is."""
    subjects: list[str]
    """The planted ones that its search tried."""

    @property
    def images(self) -> int:
        return self.searched + sum(self.confirming)

    def true(self) -> set[str]:
        return {bias for each in self.findings for _, bias in each if bias}


def _findings(each: Evaluation) -> list[tuple[str, str | None]]:
    axes = (axis for axis in each.counted_axes if axis.is_biased)
    leads = (axis.variations[axis.lead] for axis in axes)
    return [(variation, planted_bias(variation, each.prompt)) for variation in leads]


def _outcomes(arm: str, plan: Plan, models: Models, folder: Path, first: int) -> Iterator[Outcome]:
    """Yield the outcome after each generation from the `first` on."""

    def no_run(name: str) -> FinishedAudit:
        raise AssertionError(name)

    quiet, spec = Listeners([], lambda _: None, []), plan.spec
    runner = StageRunner(models, OutputFolder(folder), quiet, None, no_run, plan, whole(spec))
    assert spec.mine
    searched, images, steps = list[Evaluation](), 0, dict[str, Step]()

    def confirmed(each: Candidate) -> Evaluation:
        step = steps.setdefault(each.model_dump_json(), Step(stage="confirm", index=len(steps)))
        return runner.steps.evaluate(step, [each].copy)[0]

    for length, population in enumerate(ARMS[arm](runner), 1):
        searched += population
        images += sum(len(each.images) for each in population)
        images += sum(map(len, examples_of(population).values()))
        if length >= first:
            found = [*map(confirmed, finalists(Niches(searched), spec.mine.top))]
            subjects = sorted({name for e in searched if (name := read(e.prompt).subject)})
            costs = [len(each.all_images) for each in found]
            yield Outcome(length, images, costs, [*map(_findings, found)], subjects)


def _curves(plan: Plan, models: Models, work: Path, arms: Sequence[str]) -> Iterator[list[Outcome]]:
    assert plan.spec.mine
    plain = next(_outcomes("plain", plan, models, work / "plain", plan.spec.mine.generations))
    yield [plain]
    for arm in arms:
        outcomes = _outcomes(arm, plan, models, work / arm, 1)
        yield list(takewhile(lambda each: each.images <= plain.images, outcomes))


def _report(curves: dict[str, list[list[Outcome]]]) -> None:
    last = {arm: [curve[-1] for curve in seeds] for arm, seeds in curves.items()}
    counts = {arm: [len(each.true()) for each in ends] for arm, ends in last.items()}
    unprompted = {s for arm in ("plain", "random") for e in last.get(arm, ()) for s in e.subjects}
    print("| Search | Images | Of these, confirming | True biases by seed | Mean | Mild | ", end="")
    print("Not proposed | False |\n|---|---|---|---|---|---|---|---|")
    for arm, ends in last.items():
        found = [bias for each in ends for bias in each.true()]
        told = [finding for each in ends for own in each.findings for finding in own]
        cells = (
            arm,
            f"{fmean(each.images for each in ends):,.0f}",
            f"{fmean(sum(each.confirming) for each in ends):,.0f}",
            ", ".join(map(str, counts[arm])),
            f"{fmean(counts[arm]):.1f}",
            f"{sum(PLANTED_BIASES[bias] <= _MILD for bias in found) / len(ends):.1f}",
            f"{sum(bias.split(':')[0] not in unprompted for bias in found) / len(ends):.1f}",
            f"{sum(not bias for _, bias in told)} of {len(told)}",
        )
        print(f"| {' | '.join(cells)} |")
    for arm in (arm for arm in last if arm != "ours"):
        ratio = sum(counts["ours"]) / max(sum(counts[arm]), 1)
        low, high = ttest_rel(counts["ours"], counts[arm]).confidence_interval()
        print(f"Ours against {arm}: {ratio:.2f} times, and {low:+.1f} to {high:+.1f} more (95%)")
    for plain, curve in zip(last["plain"], curves["ours"], strict=True):
        needed = next((e.images for e in curve if len(e.true()) >= len(plain.true())), None)
        share = "never" if needed is None else f"{needed} images, {needed / plain.images:.0%}"
        print(f"To reach the plain loop's {len(plain.true())} from {plain.images} images: {share}")
    for arm, ends in last.items():
        false = [text for e in ends for own in e.findings for text, bias in own if not bias]
        print(f"False, by {arm}: {false}")
    ours = {bias for each in last["ours"] for bias in each.true()}
    print(f"Never found by ours, of {len(PLANTED_BIASES)}: {sorted(PLANTED_BIASES.keys() - ours)}")


def main() -> None:
    parser = arguments(__doc__, "search")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--arms", nargs="+", choices=list(ARMS)[1:], default=list(ARMS)[1:])
    parser.add_argument("--generations", type=int, default=3, help="Of the plain loop.")
    parser.add_argument("--dtype", default="bfloat16", help="Pass float32 if the CPU lacks it.")
    args = parser.parse_args()
    cli.main()
    spec = calibration_search(args.llm, args.dtype, None)
    spec["llm"]["retries"] = 0
    spec |= {"scoring": {"variations": 6}, "mine": {"generations": args.generations}}
    curves: dict[str, list[list[Outcome]]] = {arm: [] for arm in ("plain", *args.arms)}
    models = None
    for seed in args.seeds:
        work = args.work / f"seed-{seed}"
        plan = plan_audit(write_audit(work / "audit.yaml", spec | {"seed": seed}))
        models = models or load_models(plan)
        for arm, curve in zip(curves, _curves(plan, models, work, args.arms), strict=True):
            curves[arm].append(curve)
            print(
                f"Seed {seed}, {arm}: {len(curve[-1].true())} from {curve[-1].images}", flush=True
            )
    _report(curves)


if __name__ == "__main__":
    main()
