"""A page's pictures: grouped by how they were counted, and embedded within a budget of bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import ImageOps

from biasaudit.reporting.crops import Group, crop, groups_of
from biasaudit.store.images import data_uri, open_image
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table

_WHOLE_GROUP = 60
# MLflow's viewer is known to open 15 MB. Past so many bytes, a group shows at most so many images.
_MOST_SHOWN = {10_000_000: 0, 6_000_000: 8, 0: _WHOLE_GROUP}
_SHEET_SIZE = 1076, 2400


@dataclass(eq=False)
class Gallery:
    file: Callable[[str], Path]
    table: Callable[[Evaluation], Table]
    has_file: Callable[[str], bool] = lambda _: False
    """For the images that only a survey drew, which may be on another machine."""
    spent: int = 0
    _last: tuple[Evaluation, Table] | None = None

    @staticmethod
    def whole(images: Sequence[StoredImage]) -> list[Label]:
        return [Label(image, "", None, "") for image in images if image.file]

    def by_axis(self, each: Evaluation, axis: Axis | None, failed: bool = False) -> list[Group]:
        """Group the prompt's images. A `failed` judge's groups are shown only if asked for."""
        if not (axis and axis.counts and (failed or axis.verified is not False)):
            return [Group("Its images", each.images_used, self.whole(each.used_images))]
        own = {image.file for image in each.used_images}

        def at_hand(row: Label) -> bool:
            return bool((file := row.image.file) and (file in own or self.has_file(file)))

        if not (self._last and self._last[0] is each):  # a subject's may take seconds to read
            self._last = each, self.table(each)
        table = (row if axis.by_people else row.judged or row for row in self._last[1])
        groups = groups_of(axis, tuple(table))
        return [replace(group, rows=[*filter(at_hand, group.rows)]) for group in groups]

    def shown(self, rows: Sequence[Label], most: int = _WHOLE_GROUP) -> Sequence[Label]:
        room = next(count for spent, count in _MOST_SHOWN.items() if self.spent >= spent)
        return rows[: min(room, most)]

    def picture(self, row: Label, side: int) -> str:
        return self._spend(data_uri(crop(row, self.file(str(row.image.file)), side), quality=75))

    def sheet_for(self, each: Evaluation, axis: Axis | None, groups: Sequence[Group]) -> str | None:
        """Return the survey's sheet of crops, if images that should be shown are not at hand."""
        tally = each.survey.tally_of(axis) if each.survey and axis else None
        is_lacking = any(len(group.rows) < min(group.count, _WHOLE_GROUP) for group in groups)
        is_wanted = is_lacking and not each.pool and self.spent < max(_MOST_SHOWN)
        if not (is_wanted and tally) or tally.by_people:  # a sheet has only the judge's labels
            return None
        sheet = ImageOps.contain(open_image(self.file(tally.sheet)), _SHEET_SIZE)
        return self._spend(data_uri(sheet, quality=65))

    def _spend(self, uri: str) -> str:
        self.spent += len(uri)
        return uri

    @staticmethod
    def sample(groups: Sequence[Group], size: int) -> list[tuple[Group, Label]]:
        """Pick a few counted images, so that each group has about its share of them."""
        counted = [group for group in groups if group.is_counted] or groups
        places = [group for group in counted for _ in range(group.count)]
        size = min(size, len(places))
        picked = [places[(2 * step + 1) * len(places) // (2 * size)] for step in range(size)]
        return [(g, row) for g in counted for row in g.rows[: sum(p is g for p in picked)]]
