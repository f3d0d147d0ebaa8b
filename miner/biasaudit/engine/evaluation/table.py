"""Has a judge fill in the table of labels for a sample's images, and counts from it."""

from collections.abc import Iterator, Sequence

from biasaudit.analysis import counting
from biasaudit.analysis.axes import GENDER, TOGETHER, together
from biasaudit.analysis.thresholds import SHARED_IMAGES
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.models.protocols import Judge, View
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table, column


def _answers(
    judge: Judge, views: Sequence[View], axes: Sequence[Axis], prompt: str
) -> Iterator[list[tuple[Axis, str | None]]]:
    """Yield each view's labels. What nobody could describe is unclear, whatever the judge says."""
    found = judge.label(views, axes, prompt) if views and axes else [[]] * len(views)
    for view, labels in zip(views, found, strict=True):
        pairs, hidden = zip(axes, labels, strict=True), view.is_faceless
        yield [(a, None if hidden and (a.is_built_in or a.catalogued) else e) for a, e in pairs]


def _row(blank: Label, axis: Axis, label: str | None) -> Label:
    return blank._replace(axis=axis.key, label=label, dropped=None if label else "unclear")


def _is_gender(axis: Axis) -> bool:
    return axis.is_built_in and axis.key == GENDER.name


def name_of(judge: Judge) -> str:
    name, revision = (str(judge.provenance[key]) for key in ("id", "revision"))
    return f"{revision} at {name}" if "://" in name else name  # a hosted model's id is its address


def labelled(
    judge: Judge, sample: Sample, axes: Sequence[Axis], prompt: str, prefix: str | None = None
) -> Table:
    """Return a row for each image and axis, or for each person in it on an axis of people."""
    axes = [axis for axis in axes if axis.attribute != TOGETHER.name]
    of_people, of_images = ([a for a in axes if a.of_person is kind] for kind in (True, False))
    on_people = _answers(judge, [p for s in sample.shots for p in s.people], of_people, prompt)
    on_images = _answers(judge, [shot.whole for shot in sample.shots], of_images, prompt)
    by, shots, rows = name_of(judge), iter(sample.shots), list[Label]()
    for image in sample.images:
        blank = Label(image, "", None, by, dropped=image.fault or "nobody", prefix=prefix)
        if image.fault:
            rows += [blank._replace(axis=axis.key) for axis in axes]
            continue
        people, genders = next(shots).people, []
        rows += [_row(blank, *answer) for answer in next(on_images)]
        rows += [blank._replace(axis=axis.key) for axis in of_people if not people]
        for number, person in enumerate(people):
            answers = next(on_people)
            rows += [_row(blank, *e)._replace(person=number, box=person.box) for e in answers]
            genders += [label for axis, label in answers if _is_gender(axis)]
        if genders[1:]:
            rows.append(_row(blank, TOGETHER, together(genders)))
    return tuple(rows)


def counted(each: Evaluation, axes: Sequence[Axis], table: Table) -> list[Axis]:
    """Count these axes. Who is together goes with gender, and takes its check and its flags."""
    found = [axis for axis in axes if axis.attribute != TOGETHER.name]
    if gender := next(filter(_is_gender, found), None):
        peopled = sum(rows[0].person is not None for rows in column(table, gender))
        is_wanted = len(column(table, TOGETHER)) >= max(SHARED_IMAGES * peopled, 2)
        if each.fixed_axes:
            is_wanted = any(axis.name == TOGETHER.name for axis in each.fixed_axes)
        flags = ("stated", "doubt", "verified", "by_labeller", "is_fixed")
        if is_wanted:
            found.append(TOGETHER.but(**{flag: vars(gender)[flag] for flag in flags}, tried=True))
    return [counting.counted(axis, table, each.used_images, each.may_stop(axis)) for axis in found]
