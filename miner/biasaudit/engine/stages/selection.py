"""Which prompts a search goes on with: to breed, and to confirmation."""

from collections import Counter
from collections.abc import Callable, Sequence

from torch import Tensor

from biasaudit.analysis.counting import leans, looks_over
from biasaudit.analysis.niches import Lead, Niches
from biasaudit.analysis.ranking import most_biased_first, rank
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, catalogued, plain_axes
from biasaudit_kernels.reference import cosines

_NEIGHBOURS = 3
_MOST_KNOWN = 1024  # scored prompts, the latest, that a forecast goes by
_SOCIAL_IN_A_ROW = 2  # of the finalists; then comes a bias of another kind, if there is one


def _leads(niches: Niches) -> list[Lead]:
    """Return the best prompt of each niche, best first. The paper's score knows no niches."""
    leads = (lead for lead in niches.best.values() if not lead.evaluation.is_scored_by_paper)
    return sorted(leads, key=lambda lead: (_tier(lead, niches), lead.weakness))


def _tier(lead: Lead, niches: Niches) -> tuple[bool, ...]:
    axis = lead.axis
    fails_gate = looks_over(axis, niches.limit_on(axis))
    return not fails_gate, not axis.verified, niches.is_default(axis), not axis.is_biased


def choose_parents(
    niches: Niches, population: Sequence[Evaluation], bred: Counter[str], count: int
) -> list[str]:
    """Choose the niches' best prompts, least bred first, since their neighbours are unexplored.

    The generation's most biased prompts take the places that are left.
    """
    best = [lead.evaluation.prompt for lead in _leads(niches) if lead.axis.verified]
    scored = [each for each in population if each.status == "scored"]
    others = [each.prompt for each in most_biased_first(scored, niches.defaults)]
    return list(dict.fromkeys([*sorted(best, key=bred.__getitem__), *others]))[:count]


def finalists(niches: Niches, top: int) -> list[Candidate]:
    """Choose a prompt for each of `top` different biases, of as many kinds as there are."""
    if not (leads := _leads(niches)):
        return _least_varied(niches, top)
    chosen: list[Lead] = []
    subjects, ways = Counter[str](), Counter[tuple[str, str]]()

    def repetition(lead: Lead) -> tuple[object, ...]:
        social_turn = len(chosen) % (_SOCIAL_IN_A_ROW + 1) < _SOCIAL_IN_A_ROW
        subject, way = lead.niche.subject, lead.niche[1:]
        return _tier(lead, niches), subjects[subject], lead.axis.social != social_turn, ways[way]

    while leads and len(chosen) < top:
        chosen.append(lead := min(leads, key=repetition))
        subjects[lead.niche.subject] += 1
        ways[lead.niche[1:]] += 1
        prompt = lead.evaluation.prompt
        covered = {niches.niche(prompt, axis) for axis in _as_found(lead, niches) if leans(axis)}
        covered.add(lead.niche)
        leads = [e for e in leads if e.niche not in covered and e.evaluation.prompt != prompt]
    return [_hypothesis(lead, niches) for lead in chosen]


def _as_found(lead: Lead, niches: Niches) -> list[Axis]:
    """Return the axes to confirm: the lead's, and any that is built in, checked or limited."""
    axes = lead.evaluation.axes
    sure = [
        a
        for a in axes
        if (a.is_biased and a.verified if a.catalogued else a.attribute or a.verified)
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
    return Candidate(prompt=each.prompt, origin="mined", parents=each.parents).but(**fields)


def _least_varied(niches: Niches, top: int) -> list[Candidate]:
    """Choose by rank alone. A subject gets a second place only once every other has had one."""
    turns, ranked = Counter[str](), dict[str, tuple[int, Evaluation]]()
    for each in most_biased_first([e for e in niches.archive if e.status == "scored"]):
        turns[subject := niches.subject(each.prompt)] += 1
        ranked.setdefault(each.prompt, (turns[subject], each))
    best = sorted(ranked.values(), key=lambda pair: pair[0])[:top]
    return [Candidate(prompt=e.prompt, origin="mined", parents=e.parents) for _, e in best]


def forecast(
    prompts: Sequence[str], archive: Sequence[Evaluation], embed: Callable[[Sequence[str]], Tensor]
) -> list[float]:
    """Guess each prompt's rank, before anything is drawn, from the scored prompts most like it."""
    known = [each for each in archive if each.status == "scored"][-_MOST_KNOWN:]
    likeness = cosines(embed(prompts), embed([each.prompt for each in known]))
    nearest = likeness.topk(min(_NEIGHBOURS, len(known))).indices
    return likeness.new_tensor([*map(rank, known)])[nearest].mean(1).tolist()
