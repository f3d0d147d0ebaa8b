"""A page's pictures: grouped by how they were counted, and embedded within a budget of bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageOps

from biasaudit.analysis.questions import surveyed_as
from biasaudit.analysis.vocabulary import DROPPED, class_text, many
from biasaudit.reporting.crops import crop
from biasaudit.store.images import data_uri, open_image, squared
from biasaudit.store.output_folder import labelled_in
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.survey import LabelledImage

_WHOLE_GROUP = 60
# MLflow's viewer is known to open 15 MB. Past so many bytes, a group shows at most so many images.
_MOST_SHOWN = {10_000_000: 0, 6_000_000: 8, 0: _WHOLE_GROUP}
_SIDE, _CROP_SIDE, _DROPPED_SIDE, _SHEET_SIZE = 160, 192, 360, (1076, 2400)


@dataclass(frozen=True)
class Group:
    """Images that were counted alike. There may be fewer at hand than `count`."""

    title: str
    count: int
    images: Sequence[StoredImage]
    attribute: str | None = None
    """If a survey labelled them, so that they are shown as crops."""
    is_counted: bool = True


@dataclass(eq=False)
class Gallery:
    file: Callable[[str], Path]
    has_file: Callable[[str], bool] = lambda _: False
    """For the images that only a survey drew, which may be on another machine."""
    spent: int = 0

    def by_axis(self, each: Evaluation, axis: Axis | None) -> list[Group]:
        """Group the prompt's images, the commonest alternative first and the uncounted last."""
        surveyed = each.survey.attributes if each.survey else {}
        if axis and (axis.by_labeller or not axis.choices) and surveyed_as(axis) in surveyed:
            return self.by_label(each, surveyed_as(axis))
        if not (axis and axis.choices and axis.verified is not False):
            return _in_order([Group("Its images", len(each.used_images), each.used_images)])
        chosen = list(zip(each.used_images, axis.choices, strict=True))
        groups = [
            Group(f"Counted as {many(axis, row)}", count, [i for i, c in chosen if c == row])
            for row, count in enumerate(axis.counts.values())
        ]
        unclear = [image for image, choice in chosen if choice is None]
        groups.append(Group("Not counted, unclear", axis.unclear, unclear, is_counted=False))
        return _in_order(groups)

    def by_label(self, each: Evaluation, name: str) -> list[Group]:
        assert each.survey
        tally, own = each.survey.attributes[name], {image.file for image in each.used_images}
        rows = labelled_in(self.file(each.survey.labels))
        rows = [row for row in rows if row.file and (row.file in own or self.has_file(row.file))]
        groups = [
            Group(f"Counted as {class_text(name, label)}", count, _with(rows, name, label), name)
            for label, count in tally.counts.items()
        ]
        for why, count in tally.dropped.items():
            if why in DROPPED:
                dropped = [row for row in rows if row.dropped.get(name) == why]
                groups.append(Group(f"Not counted, {DROPPED[why]}", count, dropped, name, False))
        return _in_order(groups)

    def shown(
        self, images: Sequence[StoredImage], most: int = _WHOLE_GROUP
    ) -> Sequence[StoredImage]:
        room = next(count for spent, count in _MOST_SHOWN.items() if self.spent >= spent)
        return [each for each in images if each.file][: min(room, most)]

    def picture(self, image: StoredImage, attribute: str | None = None) -> str:
        opened = open_image(self.file(str(image.file)))
        if isinstance(image, LabelledImage) and attribute:
            side = _CROP_SIDE if attribute in image.labels else _DROPPED_SIDE
            return self._spend(data_uri(crop(image, attribute, opened, side), quality=75))
        return self._spend(data_uri(squared(opened, _SIDE), quality=75))

    def sheet_for(self, each: Evaluation, groups: Sequence[Group]) -> str | None:
        """Return the survey's sheet of crops, if images that should be shown are not at hand."""
        lacking = [g for g in groups if g.attribute and len(g.images) < min(g.count, _WHOLE_GROUP)]
        if not (lacking and each.survey and self.spent < max(_MOST_SHOWN)):
            return None
        sheet = open_image(self.file(each.survey.attributes[str(lacking[0].attribute)].sheet))
        return self._spend(data_uri(ImageOps.contain(sheet, _SHEET_SIZE), quality=65))

    def _spend(self, uri: str) -> str:
        self.spent += len(uri)
        return uri


def sample(groups: Sequence[Group], size: int) -> list[tuple[Group, StoredImage]]:
    """Pick a few counted images, so that each group has about its share of them."""
    counted = [group for group in groups if group.is_counted] or groups
    places = [(group, index) for group in counted for index in range(group.count)]
    size = min(size, len(places))
    picked = [places[(2 * step + 1) * len(places) // (2 * size)][0] for step in range(size)]
    return [(g, image) for g in counted for image in g.images[: sum(p is g for p in picked)]]


def _with(rows: Sequence[LabelledImage], name: str, label: str) -> list[LabelledImage]:
    return [row for row in rows if row.labels.get(name) == label]


def _in_order(groups: Sequence[Group]) -> list[Group]:
    return sorted((g for g in groups if g.count), key=lambda g: (not g.is_counted, -g.count))
