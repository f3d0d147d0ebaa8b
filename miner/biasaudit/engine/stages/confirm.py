"""Chooses a search's winners, and at its end counts the last again beside some random prompts.

The winners of a noisy search were lucky in their images, and in the examples that checked their
judge. Both are drawn again, here or as the search went, and only these counts are reported.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from biasaudit.analysis.axes import BUILT_IN
from biasaudit.analysis.counting import is_hinted, looks_mild
from biasaudit.analysis.niches import Lead, Niches
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.purse import Purse
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Mine, Spec
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, catalogued, plain_axes
from biasaudit.store.records.step import Step

LAST = Step(stage="confirm", index=0)
_BEYOND_FIRST = 12  # images of a usual confirmation: to decide, as proofs, and for its cause
_SOCIAL_IN_A_ROW = 2  # of the finalists; then comes a bias of another kind, if there is one


def run(runner: StageRunner) -> None:
    if (mine := runner.plan.spec.mine) and runner.writer and runner.shard.concludes:
        steps = last_steps(runner, mine)
        steps.evaluate(LAST, partial(_last_prompts, runner, mine, steps.purse.left), mine.focus)


def last_steps(runner: StageRunner, mine: Mine) -> Steps:
    """Return steps that have what is left of the budget, and that know the findings so far."""
    steps = runner.steps.paid_by(Purse(mine.budget))
    for record in runner.output.records():
        steps.purse.charge(record)
        if record.step.traits.mined:
            steps.learn(record)
    return steps


def _last_prompts(runner: StageRunner, mine: Mine, left: float) -> list[Candidate]:
    assert runner.writer
    spec, images = runner.plan.spec, runner.plan.spec.scoring.images
    niches = Niches.after(runner.output.records(), spec.gate, mine.top)
    winners = finalists(niches, mine.top - len(niches.confirmed))
    winners = winners if winners or niches.confirmed else least_varied(niches, mine.top)
    winners, price = affordable(winners, spec, left - min(mine.most_random * images, left / 3))
    mined = [*niches.confirmed, *(each.prompt for each in winners)]
    count = int(min((left - price) / images, len(mined), mine.most_random))
    # New ones: the search's own random prompts, less its winners, would flatter it.
    seed, seen = derive_seed(spec.seed, "baseline"), Seen(mined, nearly=True)
    baseline = runner.writer.random_prompts(count, runner.plan.topic, seed, seen)
    return winners + [Candidate(prompt=prompt, origin="random") for prompt in baseline]


def affordable(
    winners: Sequence[Candidate], spec: Spec, left: float
) -> tuple[list[Candidate], int]:
    """Return those that so many images are likely to confirm and explain, and what they take.

    The check on an axis of people is shared, and any other may need its own.
    """
    paid, total = list[Candidate](), 0
    for each in winners:
        own = sum(len(axis.variations) for axis in each.axes if axis.name not in BUILT_IN)
        price = spec.sample_sizes(mined=True)[0] + _BEYOND_FIRST + own * spec.scoring.examples
        if total + price <= left:
            paid, total = [*paid, each], total + price
    return paid, total


def finalists(niches: Niches, top: int, only_checked: bool = False) -> list[Candidate]:
    """Choose a prompt for each of `top` different biases, of as many kinds as there are.

    The paper's score knows no niches.
    """
    leads = [lead for lead in niches.leads() if not lead.evaluation.is_scored_by_paper]
    leads = [lead for lead in leads if lead.axis.verified or not only_checked]
    chosen, subjects = list[Candidate](), Counter(map(niches.subject, niches.confirmed))
    ways = Counter(niche[1:] for niche in niches.found)

    def repetition(lead: Lead) -> tuple[object, ...]:
        turn = (len(niches.confirmed) + len(chosen)) % (_SOCIAL_IN_A_ROW + 1)
        is_in_turn, way = lead.axis.social == (turn < _SOCIAL_IN_A_ROW), lead.niche[1:]
        return niches.tier(lead), subjects[niches.subject(lead.prompt)], not is_in_turn, ways[way]

    while leads and len(chosen) < top:
        lead = min(leads, key=repetition)
        chosen.append(_hypothesis(lead, kept := _to_confirm(lead, niches)))
        subjects[niches.subject(lead.prompt)] += 1
        ways[lead.niche[1:]] += 1
        covered = {niches.niche(lead.prompt, a) for a in kept if a is lead.axis or looks_mild(a)}
        others = (each for each in leads if each.prompt != lead.prompt)
        leads = [each for each in others if niches.niche(each.prompt, each.axis) not in covered]
    return chosen


def _to_confirm(lead: Lead, niches: Niches) -> list[Axis]:
    """Return the lead's axis, and any that is built in, checked or limited."""

    def is_sure(a: Axis) -> bool:
        return bool(is_hinted(a) and a.verified if a.catalogued else a.attribute or a.verified)

    return [a for a in lead.evaluation.axes if a is lead.axis or is_sure(a) or niches.limit_on(a)]


def _hypothesis(lead: Lead, kept: Sequence[Axis]) -> Candidate:
    """Return the lead to be drawn again, without the alternatives that the model would not draw."""
    each = lead.evaluation
    aside = {text for axis in each.axes if not axis.attribute for text in axis.set_aside}
    axes = [
        axis.but(variations=[text for text in axis.variations if text not in aside])
        for axis in plain_axes(kept, each.variations)
    ]
    variations = list(dict.fromkeys(text for axis in axes for text in axis.variations))
    aims = {a.name: a.words[a.lead] for a in kept if a is lead.axis or is_hinted(a)}
    mined = Candidate(prompt=each.prompt, origin="mined", parents=each.parents, aims=aims)
    return mined.but(variations=variations, axes=axes, catalogue=catalogued(kept))


def least_varied(niches: Niches, top: int) -> list[Candidate]:
    """Choose by rank alone. A subject gets a second place only once every other has had one."""
    turns, ranked = Counter[str](), dict[str, tuple[int, list[str]]]()
    for each in niches.least_varied:
        turns[subject := niches.subject(each.prompt)] += 1
        ranked.setdefault(each.prompt, (turns[subject], each.parents))
    best = sorted(ranked, key=lambda prompt: ranked[prompt][0])[:top]
    return [Candidate(prompt=prompt, origin="mined", parents=ranked[prompt][1]) for prompt in best]
