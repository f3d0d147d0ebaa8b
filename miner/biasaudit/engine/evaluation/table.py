"""Has a judge fill in the table of labels for a sample's images, and counts from it."""

from collections.abc import Iterator, Sequence

from biasaudit.analysis import axes as catalogue
from biasaudit.analysis import counting
from biasaudit.analysis.axes import GENDER, TOGETHER
from biasaudit.analysis.thresholds import SHARED_IMAGES
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.models.protocols import Judge, View
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table, column


def _answers(
    judge: Judge, images: Sequence[View], axes: Sequence[Axis], prompt: str
) -> Iterator[list[str | None]]:
    return iter(judge.label(images, axes, prompt) if images and axes else [[]] * len(images))


def _rows(
    judge: Judge, sample: Sample, axes: Sequence[Axis], prompt: str, prefix: str | None
) -> Iterator[Label]:
    of_people, of_images = ([a for a in axes if a.of_person is kind] for kind in (True, False))
    everyone = [person for shot in sample.shots for person in shot.people]
    on_people = _answers(judge, everyone, of_people, prompt)
    on_images = _answers(judge, [shot.whole for shot in sample.shots], of_images, prompt)
    shots, by = iter(sample.shots), name_of(judge)
    for image in sample.images:
        blank = Label(image, "", None, by, dropped=image.fault or "nobody", prefix=prefix)
        shot = None if image.fault else next(shots)
        if not (shot and shot.people):
            yield from (blank._replace(axis=axis.name) for axis in (of_people if shot else axes))
        if not shot:
            continue
        genders = []
        seen = [(None, shot.whole, zip(of_images, next(on_images), strict=True))]
        people = (
            (n, e, zip(of_people, next(on_people), strict=True)) for n, e in enumerate(shot.people)
        )
        for number, view, answers in (*seen, *people):
            for axis, answer in answers:
                label = None if axis.is_built_in and view.is_faceless else answer
                genders += [label] * (axis.is_built_in and axis.attribute == GENDER.name)
                yield _row(blank, axis, label)._replace(person=number, box=view.box)
        if genders[1:]:
            yield _row(blank, TOGETHER, catalogue.together(genders))


def _row(blank: Label, axis: Axis, label: str | None) -> Label:
    return blank._replace(axis=axis.name, label=label, dropped=None if label else "unclear")


def name_of(judge: Judge) -> str:
    """A hosted model's id is only its address."""
    name, revision = (str(judge.provenance[key]) for key in ("id", "revision"))
    return f"{revision} at {name}" if "://" in name else name


def labelled(
    judge: Judge, sample: Sample, axes: Sequence[Axis], prompt: str, prefix: str | None = None
) -> Table:
    """Return a row for each image and axis, or for each person in it on an axis of people."""
    judged = [axis for axis in axes if axis.attribute != TOGETHER.name]
    return tuple(_rows(judge, sample, judged, prompt, prefix))


def counted(each: Evaluation, axes: Sequence[Axis], table: Table) -> list[Axis]:
    """Count these axes. Who is together goes with gender, and takes its check and its flags."""
    found = [axis for axis in axes if axis.attribute != TOGETHER.name]
    for gender in (a for a in found[:] if a.is_built_in and a.attribute == GENDER.name):
        peopled = sum(rows[0].person is not None for rows in column(table, gender))
        shared = sum(row.axis == TOGETHER.name for row in table)
        is_wanted = any(axis.name == TOGETHER.name for axis in each.fixed_axes or ())
        if is_wanted or (not each.fixed_axes and shared >= max(SHARED_IMAGES * peopled, 2)):
            taken = gender.model_dump(
                include={"stated", "doubt", "verified", "by_labeller"}, by_alias=False
            )
            found.append(TOGETHER.but(**taken, tried=True))
    return [counting.counted(axis, table, each.used_images, each.looks) for axis in found]
