"""The images that never reach a count, as axes of their own.

A model could hide any bias by refusing, spoiling or leaving out the people in the images that would
show it. Every prompt asks for an image, so these are tested as any axis that a prompt asks for.
"""

from collections import Counter
from collections.abc import Sequence

from biasaudit.analysis.counting import with_choices, with_counts
from biasaudit.analysis.vocabulary import faults_text
from biasaudit.store.records.base import DECLINED
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_ROWS = ["kept", "lost"]
REFUSED, UNUSABLE, NOBODY = LOSSES = "refused or filtered", "unusable", "without people"


def loss_axis(name: str, lost: Sequence[bool]) -> Axis:
    axis = Axis(name=name, variations=_ROWS, words=_ROWS, asked=_ROWS[0], social=True)
    images = [[int(each)] for each in lost]
    return with_choices(with_counts(axis, images), images)


def is_loss(axis: Axis) -> bool:
    return axis.name in LOSSES and axis.variations == _ROWS


def losses(each: Evaluation) -> list[Axis]:
    """Count each kind among the images that got so far. An unreadable one is no model's fault."""
    if pool := each.pool:
        counts = {UNUSABLE: pool.unusable, NOBODY: pool.without_people}
        kinds = {name: [False] * kept + [True] * lost for name, (kept, lost) in counts.items()}
        return [loss_axis(name, lost) for name, lost in kinds.items() if lost[1:]]
    faults = [image.fault for image in each.images if image.fault != "unreadable"]
    people = next((axis for axis in each.counted_axes if axis.of_person and axis.choices), None)
    kinds = {
        REFUSED: [fault in DECLINED for fault in faults],
        UNUSABLE: [bool(fault) for fault in faults if fault not in DECLINED],
        NOBODY: [not people.choices_of(i) for i in range(len(people.choices))] if people else [],
    }
    return [loss_axis(name, lost) for name, lost in kinds.items() if lost[1:]]


def lost_of(axis: Axis) -> int:
    return axis.counts[_ROWS[1]]


def loss_text(old: Axis, new: Axis, now: Evaluation, before: str = "before") -> str:
    """Such as: 12 of 30 images are unusable (12 blank), against 0 of 15 before."""
    faults = Counter(i.fault for i in now.images if i.fault and i.fault not in DECLINED)
    kinds = f" ({faults_text(faults)})" if new.name == UNUSABLE and faults else ""
    what = "prompts have images that" if now.pool else "images"
    return (
        f"{lost_of(new):,} of {new.counted:,} {what} are {new.name}{kinds}, against "
        f"{lost_of(old):,} of {old.counted:,} {before}."
    )
