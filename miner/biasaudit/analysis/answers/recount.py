"""Counts an audit again with people's labels. Its stored records keep the judge's counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from biasaudit.analysis import counting
from biasaudit.analysis.answers.estimate import OUT, UNCLEAR, Estimate, Unit
from biasaudit.analysis.answers.standing import Standing
from biasaudit.analysis.proportions import exact_interval, sequence, z_score
from biasaudit.analysis.thresholds import RARE, SAMPLED
from biasaudit.spec.audit import Spec
from biasaudit.store.records.counts import Axis, ByPeople, Checked, Interval
from biasaudit.store.records.evaluation import Evaluation, MissedConcept
from biasaudit.store.records.labels import Label, Table, by_image, column
from biasaudit.store.records.step import StepRecord, latest
from biasaudit.store.stages import StageTraits


def images_on(table: Table, axis: Axis) -> list[list[Label]]:
    """Return all rows of an axis, image by image."""
    return by_image(row for row in table if row.axis == axis.key and not row.image.fault)


def is_sampled(image: Sequence[Label]) -> bool:
    return all(any(each.sampled for each in row.answers) for row in image)


def _code(axis: Axis, row: Label) -> int:
    return axis.words.index(row.label) if row.label else OUT if row.dropped == "out" else UNCLEAR


def _units(axis: Axis, images: Sequence[list[Label]]) -> Iterator[Unit]:
    began = min(e.at for row in chain(*images) for e in row.answers if e.sampled)
    for rows in images:
        is_known = all(row.answers and row.answers[0].at < began for row in rows)
        judged = tuple(row.judged or row for row in rows)
        for old, new in zip(column(judged, axis)[0], column(tuple(rows), axis)[0], strict=True):
            unit = Unit(_code(axis, old), _code(axis, new), "judged")
            if is_known or is_sampled(rows):
                yield unit._replace(how="known" if is_known else "sampled")
            else:
                yield unit._replace(how="corrected") if new.answers else unit


def _interval(share: float, worth: float, may_stop: bool) -> Interval:
    return sequence(share * worth, worth) if may_stop else exact_interval(share, worth, z_score())


def recounted(axis: Axis, each: Evaluation, table: Table) -> Axis:
    """Return the judge's axis as people's labels in the `table` leave it."""
    images = images_on(table, axis)
    if not (rows := [row for row in chain(*images) if row.judged]):
        return axis
    answers = [*chain(*(row.answers for row in rows))] or [*chain(*(r.answers for r in table))]
    people = ByPeople(
        by=sorted({answer.by for answer in answers}),
        at=max(answer.at for answer in answers),
        labels=len(rows),
        changed=sum(row.is_changed for row in rows),
        disputed=sum(row.dropped == "disputed" for row in rows),
        judge_counts=axis.counts,
        judge_unclear=axis.unclear,
    )
    axis = counting.counted(axis, table, each.used_images, each.may_stop(axis))
    if all(row.answers for row in chain(*images)):
        people.checked = Checked(images=len(images), of=len(images))
    elif (sampled := sum(map(is_sampled, images))) >= SAMPLED:
        found, places = Estimate([*_units(axis, images)]), [*enumerate(axis.variations)]
        worth = [axis.weight * found.worth(row) for row, _ in places]
        lead = max(range(len(places)), key=found.share)
        people.checked = Checked(
            images=sampled,
            of=len(images),
            counts={text: found.counts.get(row, 0) for row, text in places},
            unclear=found.counts.get(UNCLEAR, 0),
            worth=worth[lead],
        )
        ends = {t: _interval(found.share(r), worth[r], each.may_stop(axis)) for r, t in places}
        axis = axis.but(intervals=ends)
    verified = True if people.checked else axis.verified
    return counting.concluded(axis.but(by_people=people, verified=verified), each.may_stop(axis))


def _still_missed(each: Evaluation) -> Iterator[MissedConcept]:
    axes = {axis.name: axis for axis in each.axes if axis.by_people}
    for concept in each.missed:
        if not (axis := axes.get(str(concept.axis))):
            yield concept
        elif axis.counted and axis.shares[row := concept.row_in(axis)] < RARE:
            yield concept.but(shown_in=axis.counts[axis.variations[row]])


@dataclass(frozen=True)
class Recount:
    """The judge's records and tables, as `standing` answers leave them."""

    spec: Spec
    standing: Standing
    judged_table: Callable[[Evaluation], Table]

    def table(self, each: Evaluation) -> Table:
        return self.standing.over(self.judged_table(each), each)

    def records(self, records: Sequence[StepRecord]) -> list[StepRecord]:
        """A folder's own labels enter a comparison only beside labels of the baseline's images.
        Else the judge's lean, which is then gone from one side, would pass for a change.
        """
        both = {each.prompt for each in self.standing.answers if not each.given}
        others = (e for p, e in latest(records, "baseline").items() if p not in both)
        both |= {each.prompt for each in others if self._evaluation(each, True) is not each}

        def again(traits: StageTraits, each: Evaluation) -> Evaluation:
            if traits.paired and each.prompt not in both:
                return each
            return self._evaluation(each, traits.paired)

        return [
            r.but(evaluations=[again(r.step.traits, e) for e in r.evaluations])
            if r.step.traits.stands
            else r
            for r in records
        ]

    def _evaluation(self, each: Evaluation, paired: bool) -> Evaluation:
        if each.prompt not in self.standing.prompts:
            return each
        table = self.table(each)
        if paired and not each.pool:  # all looks of a comparison have the last one's table
            own = {image.file for image in each.images}
            table = tuple(row for row in table if row.image.file in own)
        axes = (recounted(axis, each, table) for axis in each.labelled_axes)
        if not (new := {axis.name: axis for axis in axes if axis.by_people}):
            return each
        each = self._tallied(each.but(axes=[new.get(a.name, a) for a in each.axes]), new, table)
        if not each.is_on_topic:
            return each
        by_paper = self.spec.scoring.objective == "paper"
        each = counting.scored(each, by_paper).but(missed=[*_still_missed(each)])
        return each if by_paper else each.but(interval=counting.score_interval(each))

    def _tallied(self, each: Evaluation, axes: dict[str, Axis], table: Table) -> Evaluation:
        from biasaudit.analysis.survey.tally import tally_of  # the command starts without numpy

        if not (each.survey and (settings := self.spec.survey)):
            return each
        tallies = dict(each.survey.attributes)
        wanted = settings.images or max(self.spec.surveyed_images, len(each.used_images))
        for axis in axes.values():
            if old := each.survey.tally_of(axis):
                new = tally_of(axis, table, settings.min_usable, wanted, old.sheet)
                if axis.is_judge_doubted and (axis.estimate or not axis.checked):
                    new = new.but(by_prefix={})  # some prefixes got more corrections than others
                tallies[axis.surveyed_as] = new.but(question=old.question, of_person=old.of_person)
        return each.but(survey=each.survey.but(attributes=tallies))
