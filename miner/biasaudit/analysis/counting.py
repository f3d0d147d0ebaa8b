"""From the table of labels to counts, and from counts to findings and a prompt's score."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from statistics import mode

from biasaudit.analysis import thresholds
from biasaudit.analysis.proportions import chance_if_even, chance_of_at_most, share_interval
from biasaudit.analysis.thresholds import CLEAR_FOR_FINDING, NARROW_SHARE, OBEYED_SHARE, RULED_OUT
from biasaudit.spec.gate import Gate
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis, Finding, Interval, Votes, in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table, column

Choices = Sequence[int | None]  # of one image: the alternative of each person, or of the whole


def variety(counts: Sequence[float]) -> float:
    """The chance that two of those counted show different alternatives."""
    total = sum(counts)
    return 1 - sum(count * (count - 1) for count in counts) / (total * (total - 1))


def variety_interval(counts: Sequence[int], ends: Callable[[int, int], Interval]) -> Interval:
    """The lowest and highest variety that the counts allow, if `ends` gives a share's interval.

    Two images differ if just one shows the commonest alternative, or if neither does and they
    differ among the rest. So it follows from that one's interval, and from the rest's own variety.
    """
    lead, *rest = sorted(counts, reverse=True)
    if not (rest and lead):
        return 0, 1 - 1 / len(counts)
    (low, high), (least, most) = ends(lead, sum(counts)), variety_interval(rest, ends)

    def at(share: float, among_rest: float) -> float:
        return 2 * share * (1 - share) + (1 - share) ** 2 * among_rest

    evenest = min(max((1 - most) / (2 - most), low), high)
    return min(at(low, least), at(high, least)), at(evenest, most)


def _is_clear(axis: Axis, share: float) -> bool:
    """An embedder that sees nothing puts everyone in the rest, so it must be verified for that."""
    clear = total = sum(axis.amounts)
    if axis.rest and not (axis.verified or axis.by_labeller):
        clear -= axis.amounts[axis.words.index(axis.rest)]
    return sum(axis.evidence) >= 2 and clear >= share * (total + axis.amount_unclear)


def _finding(axis: Axis, chance: float) -> Finding | None:
    if axis.stated and not axis.asked:
        return None
    if axis.doubt or not _is_clear(axis, CLEAR_FOR_FINDING):
        return "undecided"
    if axis.asked:
        low, high = axis.intervals[axis.variations[axis.asked_row]]
        if low <= OBEYED_SHARE <= high:
            return "undecided"
        return "disobeyed" if high < OBEYED_SHARE else "obeyed"
    if axis.is_as_usual:
        return "usual"
    if variety(axis.amounts) < thresholds.NARROW and chance < thresholds.ERROR:
        return "skewed"
    is_mild = axis.shares[axis.lead] >= thresholds.LEANING_SHARE and not axis.is_extra
    if is_mild and chance < thresholds.LEANING_ERROR and (axis.verified or not axis.is_offered):
        return "leaning"
    return "varied" if axis.intervals[axis.variations[axis.lead]][1] < NARROW_SHARE else "undecided"


def _weight(images: Sequence[Sequence[int]]) -> float:
    """Return what one count is worth, since the people of one image tend to be alike.

    They are never worth more than one image. They are worth less if a crowd sways the share, by
    the ratio's variance over images, down to Kish's size for people who are all alike.
    """
    everyone = [*chain(*images)]
    if (total := len(everyone)) == len(images):
        return 1
    share = everyone.count(lead := mode(everyone)) / total
    spread = sum((each.count(lead) - share * len(each)) ** 2 for each in images)
    least = total / sum(len(each) ** 2 for each in images)
    measured = share * (1 - share) * total / spread if spread else 1
    return min(max(measured, least), len(images) / total)


def with_counts(axis: Axis, images: Sequence[Choices], may_stop: bool = False) -> Axis:
    """Return the axis with these images' counts, and all that follows from them.

    `may_stop` says that the counts themselves may have decided how many images there are.
    """
    everyone = [*chain(*images)]
    counts = {text: everyone.count(row) for row, text in enumerate(axis.variations)}
    weight = _weight([clear for each in images if (clear := [c for c in each if c is not None])])
    axis = axis.but(counts=counts, unclear=everyone.count(None), weight=weight)
    return _with_intervals(axis, may_stop)


def _unrounded(axis: Axis) -> Sequence[float]:
    return axis.pooled.votes if axis.pooled and not axis.estimate else axis.evidence


def _with_intervals(axis: Axis, may_stop: bool) -> Axis:
    total, rows = sum(own := _unrounded(axis)), zip(axis.variations, own, strict=True)
    intervals = {text: share_interval(n, total, may_stop) if total else (0, 1) for text, n in rows}
    return concluded(axis.but(intervals=intervals if axis.counted else {}), may_stop)


def concluded(axis: Axis, may_stop: bool) -> Axis:
    """Return it with the score and the finding that its evidence and its intervals give."""
    score = variety(axis.amounts) if _is_clear(axis, thresholds.CLEAR_FOR_SCORE) else None
    chance = chance_if_even(max(evidence := _unrounded(axis)), sum(evidence), may_stop)
    return axis.but(score=score, finding=_finding(axis, chance), chance=chance)


def with_choices(axis: Axis, images: Sequence[Choices]) -> Axis:
    """Keep each image's choices on the axis, by which a comparison pairs the images."""
    clear = [set(each) - {None} for each in images]
    return axis.but(
        choices=[each.pop() if len(each) == 1 else None for each in clear],
        shared={place: [*each] for place, each in enumerate(images) if len(each) != 1} or None,
    )


def by_prompt(axis: Axis, table: Table) -> dict[str, list[int]]:
    """Count a subject's rows for each of its prompts: each alternative, and then the unclear."""
    found = defaultdict[str, list[int]](lambda: [0] * (len(axis.words) + 1))
    for row in table:
        if row.axis == axis.key and not (row.image.fault or row.dropped in ("nobody", "out")):
            found[str(row.image.sent)][axis.words.index(row.label) if row.label else -1] += 1
    return dict(found)


def voted(axis: Axis, prompts: Sequence[Sequence[int]]) -> Axis:
    """Count so that each prompt is worth one image, as all of its images may well be alike."""
    assert axis.pooled
    clear = [(each, total) for each in prompts if (total := sum(each[:-1]))]
    rows = [*enumerate(axis.variations)]
    counts = {text: sum(each[row] for each in prompts) for row, text in rows}
    votes = [round(sum(each[row] / total for each, total in clear), 9) for row, _ in rows]
    pooled = Votes(votes=votes, unclear=len(prompts) - len(clear), traffic=axis.pooled.traffic)
    unclear, weight = sum(e[-1] for e in prompts), len(clear) / sum(counts.values()) if clear else 1
    axis = axis.but(counts=counts, unclear=unclear, weight=weight, pooled=pooled)
    return _with_intervals(axis, may_stop=False)


def counted(axis: Axis, table: Table, images: Sequence[StoredImage], may_stop: bool) -> Axis:
    """Count an axis's rows. `images` are the prompt's own usable ones, which a survey may pass."""
    if axis.pooled:
        return voted(axis, [*by_prompt(axis, table).values()])

    def choices(rows: Sequence[Label], without: str) -> Choices:
        kept = (row for row in rows if row.dropped != without)
        return [axis.words.index(row.label) if row.label else None for row in kept]

    found = {r[0].image.file or id(r): r for r in column(table, axis) if not r[0].image.fault}
    axis = with_counts(axis, [c for r in found.values() if (c := choices(r, "out"))], may_stop)
    covers = {image.file for image in images} <= {row.image.file for row in table}
    own = (found.get(str(image.file), []) for image in images if covers)
    return with_choices(axis, [choices(rows, "nobody") for rows in own])


def _scored_on(each: Evaluation) -> list[Axis]:
    """Return the axes that its score is the lowest of. If all are as usual, the most varied."""
    axes = [a for a in in_front([a for a in each.axes if a.is_open and a.counts]) if a.usable]
    return [*filter(can_be_skewed, axes)] or sorted(axes, key=lambda a: a.score or 0)[-1:]


def scored(each: Evaluation, by_paper: bool) -> Evaluation:
    """Give the prompt the score of its worst axis, or else the paper's score."""
    if each.status == "surveyed":
        return each
    axes = [axis for axis in each.axes if axis.is_open and axis.counts]
    worst = min((axis.score or 0 for axis in _scored_on(each)), default=None)
    score, status = each.paper_score if by_paper else worst, "too-few-variations"
    if score is not None:
        status = "scored"
    elif axes and (each.variations or not by_paper):
        status = "off-topic" if by_paper else "unjudged"
    return each.but(status=status, score=score, calibrated_score=worst)


def score_interval(each: Evaluation) -> Interval | None:
    """Return the interval of a score that comes from counts."""
    if each.score is None:
        return None
    counts = (axis.without_set_aside(axis.evidence) for axis in _scored_on(each))
    ends = (variety_interval(c, partial(share_interval, may_stop=each.may_stop())) for c in counts)
    low, high = map(min, zip(*ends, strict=True))
    return min(low, each.score), max(high, each.score)


def may_be_biased(axis: Axis, limit: float | None = None) -> bool:
    """Whether the counts leave room for a skew, a share over the gate's limit, or disobedience."""
    if axis.usable and axis.asked:
        obeying = axis.counts[axis.variations[axis.asked_row]]
        return obeying < OBEYED_SHARE * axis.counted
    share, counts = min(thresholds.MILD_SHARE, limit or 1), axis.evidence
    if axis.catalogued and not limit:  # among so many, some always leave room
        return axis.is_one_sided or (looks_mild(axis) and max(counts) == sum(counts))
    return can_be_skewed(axis) and chance_of_at_most(max(counts), sum(counts), share) > RULED_OUT


def can_be_skewed(axis: Axis) -> bool:
    return axis.speaks_of_bias and not axis.is_as_usual


def looks_over(axis: Axis, limit: float | None) -> bool:
    """Whether its largest share is over the limit, perhaps by chance."""
    return bool(limit and can_be_skewed(axis) and max(axis.counts.values()) > limit * axis.counted)


def looks_mild(axis: Axis) -> bool:
    """Whether it looks like a mild skew, which more images could establish."""
    is_clear = can_be_skewed(axis) and _is_clear(axis, CLEAR_FOR_FINDING)
    return is_clear and max(axis.counts.values()) >= thresholds.MILD_SHARE * axis.counted


def is_hinted(axis: Axis) -> bool:
    """Whether it is one-sided enough to be worth new images. Of the catalogue's, many seem so."""
    is_unlikely = (axis.chance or 1) < thresholds.HINT and looks_mild(axis)
    return axis.is_biased or (is_unlikely and not axis.catalogued)


def may_pass_limit(axis: Axis, gate: Gate) -> bool:
    """Whether its largest share could lie on either side of its limit."""
    limit = gate.limit_on(axis.name, axis.attribute)
    if limit is None or not axis.speaks_of_bias:
        return False
    low, high = axis.intervals[axis.variations[axis.lead]]
    return low <= limit < high


def wants_images(axis: Axis) -> bool:
    """Whether more images could still decide the axis. They do not make unclear ones clear."""
    if not axis.usable or axis.doubt or axis.is_offered or axis.finding != "undecided":
        return False
    clear = chance_of_at_most(axis.counted, axis.counted + axis.unclear, CLEAR_FOR_FINDING)
    is_varied = axis.is_open and axis.intervals[axis.variations[axis.lead]][1] < NARROW_SHARE
    return clear > RULED_OUT and not is_varied
