"""Has the baseline and this model draw the same prompts, and one judge count the images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from biasaudit.analysis.comparison.looks import due
from biasaudit.analysis.history import checks_of
from biasaudit.analysis.language.negatives import merged
from biasaudit.analysis.ranking import reported
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.traffic.comparing import compare_subjects
from biasaudit.models.protocols import ImageSource
from biasaudit.spec.audit import FEWEST_COMPARED
from biasaudit.spec.model import Model
from biasaudit.spec.suite import MAX_AXES, MAX_ROWS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, plain_axes
from biasaudit.store.records.history import History
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import Step
from biasaudit.store.stages import SIDES, STAGES, Stage


def run(runner: StageRunner) -> None:
    """Draw and count both sides. They take turns, baseline first, as a GPU seldom holds two."""
    plan, baseline, output = runner.plan, runner.baseline, runner.output
    if not (baseline and runner.shard.concludes):
        return
    if plan.traffic:
        compare_subjects(runner, baseline)
        return
    own = reported([record for record in output.records() if not record.step.traits.paired])
    sides, prompts = Sides(baseline, own), _of_both(baseline.prompts, own)
    count = plan.compared_parts(baseline)
    parts = [[*prompts][part::count] for part in range(count)]
    old, sizes = cache(partial(runner.baseline_source, baseline)), plan.spec.compared_sizes
    for look, images in enumerate(sizes):
        parts = due(output.records(), plan.spec, baseline, look) if look else parts
        for side in SIDES if parts else ():
            steps = [Step(stage=side, run=look, index=i) for i in range(len(parts))]
            loads = STAGES[side].other_model and not all(map(output.has_record, steps))
            if loads and Model.model_validate(baseline.model).traits.on_device:
                runner.models.source.release()
            source, warning = old() if loads else (runner.models.source, None)
            # Without prompts of its own, these are the audit's findings, which need their proofs.
            proofs = {"proof_images": 0} if own and STAGES[side].shown else {}
            on_side = runner.steps_on(source, FEWEST_COMPARED, {"images": images} | proofs)
            for step, part in zip(steps, parts, strict=True):
                wanted = [prompts[p].but(looks=_looks(source, p, sizes)) for p in part]
                propose = partial(sides.candidates, step, wanted)
                sides.add(side, replace(on_side, warning=warning).evaluate(step, propose))
            if loads:
                source.release()


def _looks(source: ImageSource, prompt: str, sizes: list[int]) -> int:
    """Return at how many different sample sizes the prompt can be judged."""
    available = source.available_images(prompt)
    return len({size if available is None else min(size, available) for size in sizes})


def _with_axes_of(own: Evaluation, shared: Candidate | None) -> Candidate:
    """Add this audit's axes to a shared prompt, or a bias on a new axis would pass unseen."""
    if not (shared and (shared.variations or shared.catalogue)):
        return own.to_compare()
    both = shared.model_copy(deep=True)
    names = {*(shared.catalogue or ()), *(own.to_compare().catalogue or ())}
    both.catalogue = sorted(names) or None
    for axis in plain_axes([a for a in own.axes if a.attribute or a.is_skewed], own.variations):
        new = [text for text in axis.variations if text not in both.variations]
        room = len(both.axes) < MAX_AXES and len(both.variations) + len(new) <= MAX_ROWS
        if new and room:
            taken = any(each.name == axis.name for each in both.axes)
            both.axes.append(Axis(name=axis.name + " (new)" * taken, variations=axis.variations))
            both.variations += new
    return both


def _of_both(inherited: Sequence[Candidate], own: Sequence[Evaluation]) -> dict[str, Candidate]:
    """Return both audits' prompts. A shared one has the baseline's axes, then ours."""
    prompts = {each.prompt: each for each in inherited}
    for each in own:
        if each.comparable:
            prompts[each.prompt] = _with_axes_of(each, prompts.get(each.prompt))
        if shared := prompts.get(each.prompt):
            states = shared.states if each.states is None else each.states
            negative = merged((shared.negative, each.negative))
            prompts[each.prompt] = shared.but(states=states, negative=negative)
    return prompts


class Sides:
    """Each side's evaluations at the latest look, from which the next step's prompts are made."""

    def __init__(self, baseline: Baseline, own: Sequence[Evaluation]) -> None:
        self._history = baseline.history or History(judges="")
        self._own = {each.prompt: each for each in own}
        self._latest: dict[Stage, dict[str, Evaluation]] = {side: {} for side in SIDES}

    def add(self, side: Stage, evaluations: Sequence[Evaluation]) -> None:
        self._latest[side] |= {each.prompt: each for each in evaluations}

    def candidates(self, step: Step, prompts: Sequence[Candidate]) -> list[Candidate]:
        """Return a step's prompts. After the first, only those that the baseline has images of."""
        if step.traits.other_model and not step.run:
            return [*map(self._with_known_checks, prompts)]
        drawn = ((each.looks, self._latest["baseline"][each.prompt]) for each in prompts)
        return [self._paired(old, step.stage).but(looks=n) for n, old in drawn if old.images]

    def _with_known_checks(self, each: Candidate) -> Candidate:
        spare = checks_of(own.axes) if (own := self._own.get(each.prompt)) else {}
        return each.but(kept_checks=self._history.checks.get(each.prompt, {}), spare_checks=spare)

    def _paired(self, baseline: Evaluation, side: Stage) -> Candidate:
        """Return the baseline's prompt, to be drawn from its seeds and counted by its judge.

        Shared seeds cancel some of the images' luck. With a check of its own, a candidate that no
        longer draws an alternative even when asked would fail it, and so escape the verdict.
        """
        own, earlier = self._own.get(baseline.prompt), self._latest[side].get(baseline.prompt)
        asked = {each.text for each in own.requests} if own else set()
        before = (*self._history.requests.get(baseline.prompt, []), *baseline.requests)
        wanted = {each.text: each for each in before if not earlier and each.text not in asked}
        axes = [axis.uncounted() for axis in baseline.axes if axis.counts]
        return baseline.to_candidate().but(
            earlier=earlier,
            seeds=[image.seed for image in baseline.images if image.seed is not None],
            fixed_axes=axes if baseline.is_on_topic else None,
            to_request=[*wanted.values()],
        )
