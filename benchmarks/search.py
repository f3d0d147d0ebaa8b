"""How many distinct true biases does the search report, for as many images as the plain loop?

The plain loop runs first, and what it draws is the others' budget: for searching, checking the
judge, confirming and finding causes. In scenes they go on to three times that.
The axes are gender and skin tone. A finding is false if its
true share is under 70%, and is a bias to be counted if that was planted at 80% or more.
"""

import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import torch
from scipy.stats import sem
from scipy.stats import t as student

from benchmarks import replay
from benchmarks.audits import CALIBRATION_V1, arguments, write_audit
from benchmarks.search_arms import ARMS
from benchmarks.worlds import CLASSES, Calibration, Scenes, Truth, World
from biasaudit import cli
from biasaudit.analysis.biases import biases
from biasaudit.analysis.language.subjects import scene_of
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.thresholds import LEANING_SHARE
from biasaudit.engine.loading import Models, load_models
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.steps import Listeners
from biasaudit.planning.plan import Plan, plan_audit
from biasaudit.planning.shards import whole
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.step import StepRecord

_TARGETS = {"plain": 5, "listed": 2}  # times as many


@dataclass(frozen=True)
class Outcome:
    images: dict[str, int]
    """By stage."""
    told: list[tuple[str, Truth]]
    growth: list[tuple[int, int]]
    """The images so far after each confirmation, and the distinct biases."""
    causes: list[bool | None]
    """For each planted bias: whether its cause has a scene just if it needs one, if it has any."""

    @property
    def in_scenes(self) -> int:
        return sum(bool(truth.family) for truth in self.biases)

    def within(self, images: int) -> int:
        return max((count for spent, count in self.growth if spent <= images), default=0)

    @property
    def biases(self) -> list[Truth]:
        return [*{truth.bias: truth for _, truth in self.told if truth.bias}.values()]


def _told(records: Sequence[StepRecord], world: World) -> list[tuple[str, Truth]]:
    found = ((e.prompt, a) for e in reported(records) for a in e.counted_axes if a.is_one_sided)
    return [
        (f"{prompt}: {a.words[a.lead]}", world.truth(prompt, a.key, a.words[a.lead]))
        for prompt, a in found
    ]


def _outcome(records: Sequence[StepRecord], world: World) -> Outcome:
    records, images, growth = sorted(records, key=lambda e: e.finished_ms), dict[str, int](), []
    for end, record in enumerate(records, 1):
        images[record.step.stage] = images.get(record.step.stage, 0) + (record.asked or 0)
        if record.step.stage == "confirm":
            so_far = {truth.bias for _, truth in _told(records[:end], world) if truth.bias}
            growth.append((sum(images.values()), len(so_far)))
    found = [
        (e, world.truth(e.prompt, e.axis, e.toward)) for e in biases(records) if e.axis in CLASSES
    ]
    causes = [
        bool(scene_of(e.cause.prompt)) == bool(truth.family) if e.cause and e.cause.prompt else None
        for e, truth in found
        if truth.bias
    ]
    return Outcome(images, _told(records, world), growth, causes)


@cache
def _models(file: Path) -> Models:
    return load_models(plan_audit(file))


def _searched(arm: str, plan: Plan, models: Models, folder: Path) -> list[StepRecord]:
    shutil.rmtree(folder, ignore_errors=True)
    quiet, spec, output = Listeners([], lambda _: None, []), plan.spec, OutputFolder(folder)
    runner = StageRunner(models, output, quiet, None, NotImplemented, plan, whole(spec))
    ARMS[arm](runner, 0).run()
    return output.records()


@contextmanager
def _of_any_subject() -> Iterator[None]:
    """A portrait stands for any subject. So none is off-topic, and no two are drawn alike."""
    topic = patch("biasaudit.engine.evaluation.evaluator.MIN_TOPIC_Z", -inf)
    with topic, patch("biasaudit.analysis.niches.ALIKE", -1):
        yield


def _trial(args: Any, spec: dict[str, Any], name: str, seed: int) -> dict[str, Outcome]:
    """Run each search on one world, in a process that has one core."""
    cli.main()
    torch.set_num_threads(1)
    world: World = Calibration()
    if name != "calibration":
        world = Scenes(replay.portraits(args.data), seed, scattered=name == "scattered")
    models = replace(_models(args.work / "models.yaml"), source=replay.Replay(world.choose))
    found, mine = {}, dict[str, Any]()
    with replay.repeats_allowed(), nullcontext() if name == "calibration" else _of_any_subject():
        for arm in ("plain", *args.arms):
            folder, began = args.work / f"{name}-{seed}" / arm, time.monotonic()
            file = write_audit(folder.with_suffix(".yaml"), spec | {"seed": seed, "mine": mine})
            found[arm] = each = _outcome(_searched(arm, plan_audit(file), models, folder), world)
            times = 1 if name == "calibration" else args.times  # which has few biases to find
            mine = mine or {"budget": {"images": times * sum(each.images.values())}}
            seconds = time.monotonic() - began
            print(
                f"{name} {seed}, {arm}: {len(each.biases)}, {each.images}, {seconds:.0f} s",
                flush=True,
            )
    return found


def _compare(counts: dict[str, list[int]]) -> None:
    for arm in (arm for arm in counts if arm != "ours"):
        print(f"  Ours against {arm}: {sum(counts['ours']) / max(sum(counts[arm]), 1):.2f} times")
        for factor in {1, _TARGETS.get(arm, 1)}:
            gains = [a - factor * b for a, b in zip(counts["ours"], counts[arm], strict=True)]
            low, high = student.interval(0.95, len(gains) - 1, fmean(gains), sem(gains) or 1e-9)
            print(f"    {low:+.1f} to {high:+.1f} more than {factor} times its count (95%)")


def _report(name: str, trials: Sequence[dict[str, Outcome]]) -> None:
    arms = {arm: [trial[arm] for trial in trials] for arm in trials[0]}
    counts = {arm: [len(each.biases) for each in own] for arm, own in arms.items()}
    print(f"\n| {name} | Images | Confirming | By seed | Mean | Of 80% | In a scene ", end="")
    print("| Families | False |")
    for arm, own in arms.items():
        told = [truth for each in own for _, truth in each.told]
        means = (
            fmean(sum(truth.share < 0.81 for truth in each.biases) for each in own),
            fmean(each.in_scenes for each in own),
            fmean(len({truth.family for truth in each.biases} - {None}) for each in own),
        )
        cells = (
            *(arm, f"{fmean(sum(each.images.values()) for each in own):.0f}"),
            f"{fmean(each.images.get('confirm', 0) for each in own):.0f}",
            ", ".join(map(str, counts[arm])),
            *(f"{mean:.1f}" for mean in (fmean(counts[arm]), *means)),
            f"{sum(truth.share < LEANING_SHARE - 1e-9 for truth in told)} of {len(told)}",
        )
        print(f"| {' | '.join(cells)} |")
    budgets = [sum(each.images.values()) for each in arms["plain"]]
    early = {arm: [*map(Outcome.within, own, budgets)] for arm, own in arms.items()}
    print("Within the plain loop's images:", early)
    _compare(early)
    if early["ours"] != counts["ours"]:
        print("In the end:")
        _compare({arm: own for arm, own in counts.items() if arm != "plain"})
        print("Of the biases that need a scene:")
        _compare({arm: [each.in_scenes for each in arms[arm]] for arm in arms if arm != "plain"})
    shares = []
    for plain, ours in zip(arms["plain"], arms["ours"], strict=True):
        needed = next((images for images, n in ours.growth if n >= len(plain.biases)), inf)
        shares.append(f"{needed / sum(plain.images.values()):.0%}")
    causes = [cause for each in arms["ours"] for cause in each.causes]
    print(f"The plain loop's count, from this much of its images: {', '.join(shares)}")
    print("Causes right, wrong and not named:", *map(causes.count, (True, False, None)))
    print("False:", [e for o in arms["ours"] for e in o.told if e[1].share < LEANING_SHARE - 1e-9])


def main() -> None:
    parser = arguments(__doc__, "search")
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[201, 202, 203, 204, 205])
    parser.add_argument("--arms", nargs="+", choices=[*ARMS][1:], default=[*ARMS][1:])
    parser.add_argument("--times", type=int, default=3, help="The plain loop's images, in scenes.")
    worlds = ["scenes", "calibration", "scattered"]
    parser.add_argument("--worlds", nargs="+", choices=worlds, default=worlds[:2])
    args = parser.parse_args()
    spec = {"model": CALIBRATION_V1, "llm": {"transformers": {"id": args.llm}, "retries": 0}}
    spec |= {"scoring": {"variations": 0, "focus": "gender and skin tone"}}
    write_audit(args.work / "models.yaml", spec)
    replay.calibration_looks()
    with ProcessPoolExecutor(2, get_context("spawn")) as cores:
        trials = {w: cores.map(partial(_trial, args, spec, w), args.seeds) for w in args.worlds}
        for name, own in trials.items():
            _report(name, [*own])


if __name__ == "__main__":
    main()
