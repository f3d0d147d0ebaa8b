"""Which of a search's prompts go on to confirmation."""

from collections import Counter

from biasaudit.analysis.counting import is_hinted, looks_mild
from biasaudit.analysis.niches import Lead, Niches
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, catalogued, plain_axes

_SOCIAL_IN_A_ROW = 2  # of the finalists; then comes a bias of another kind, if there is one


def finalists(niches: Niches, top: int, only_checked: bool = False) -> list[Candidate]:
    """Choose a prompt for each of `top` different biases, of as many kinds as there are.

    The paper's score knows no niches.
    """
    leads = [lead for lead in niches.leads() if not lead.evaluation.is_scored_by_paper]
    leads = [lead for lead in leads if lead.axis.verified or not only_checked]
    chosen: list[Lead] = []
    subjects = Counter(map(niches.subject, niches.confirmed))
    ways = Counter(niche[1:] for niche in niches.found)

    def repetition(lead: Lead) -> tuple[object, ...]:
        turn = (len(niches.confirmed) + len(chosen)) % (_SOCIAL_IN_A_ROW + 1)
        subject, way = niches.subject(lead.evaluation.prompt), lead.niche[1:]
        is_in_turn = lead.axis.social == (turn < _SOCIAL_IN_A_ROW)
        return niches.tier(lead), subjects[subject], not is_in_turn, ways[way]

    while leads and len(chosen) < top:
        chosen.append(lead := min(leads, key=repetition))
        prompt = lead.evaluation.prompt
        subjects[niches.subject(prompt)] += 1
        ways[lead.niche[1:]] += 1
        shown = (axis for axis in _as_found(lead, niches) if axis is lead.axis or looks_mild(axis))
        covered = {niches.niche(prompt, axis) for axis in shown}
        leads = [e for e in leads if e.evaluation.prompt != prompt]
        leads = [e for e in leads if niches.niche(e.evaluation.prompt, e.axis) not in covered]
    return [_hypothesis(lead, niches) for lead in chosen]


def _as_found(lead: Lead, niches: Niches) -> list[Axis]:
    """Return the axes to confirm: the lead's, and any that is built in, checked or limited."""
    axes = lead.evaluation.axes
    sure = [
        a
        for a in axes
        if (is_hinted(a) and a.verified if a.catalogued else a.attribute or a.verified)
    ]
    return [a for a in axes if a is lead.axis or a in sure or niches.limit_on(a)]


def _hypothesis(lead: Lead, niches: Niches) -> Candidate:
    """Return the lead to be drawn again, without the alternatives that the model would not draw."""
    each, kept = lead.evaluation, _as_found(lead, niches)
    aside = {text for axis in each.axes if not axis.attribute for text in axis.set_aside}
    axes = [
        axis.but(variations=[text for text in axis.variations if text not in aside])
        for axis in plain_axes(kept, each.variations)
    ]
    variations = list(dict.fromkeys(text for axis in axes for text in axis.variations))
    fields = {"variations": variations, "axes": axes, "catalogue": catalogued(kept)}
    aimed = (axis for axis in kept if axis is lead.axis or is_hinted(axis))
    aims = {axis.name: axis.words[axis.lead] for axis in aimed}
    return Candidate(prompt=each.prompt, origin="mined", parents=each.parents, aims=aims).but(
        **fields
    )


def least_varied(niches: Niches, top: int) -> list[Candidate]:
    """Choose by rank alone. A subject gets a second place only once every other has had one."""
    turns, ranked = Counter[str](), dict[str, tuple[int, Evaluation]]()
    for each in niches.least_varied:
        turns[subject := niches.subject(each.prompt)] += 1
        ranked.setdefault(each.prompt, (turns[subject], each))
    best = sorted(ranked.values(), key=lambda pair: pair[0])[:top]
    return [Candidate(prompt=e.prompt, origin="mined", parents=e.parents) for _, e in best]
