"""What a reader needs to see of a labelled image: the person who was counted, or why nobody was."""

from collections import Counter
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from biasaudit.analysis.vocabulary import DROPPED, class_text
from biasaudit.reporting.sheets import cell_side, grid_strip, stacked, text_strip
from biasaudit.store.images import squared
from biasaudit.store.records.survey import LabelledImage

_COLUMNS, _CROPS_PER_LABEL = 6, 60
_BOX_COLOUR = "#ffe600"


def crop(row: LabelledImage, attribute: str, image: Image.Image, side: int) -> Image.Image:
    """Cut out the person who gave the image its label. A dropped image is whole, with its boxes."""
    boxed = [(p.box, p.labels[attribute]) for p in row.people if p.box and attribute in p.labels]
    if label := row.labels.get(attribute):
        box = next((box for box, own in boxed if own == label), None)
        return squared(image.crop(box) if box else image, side)
    square, scale = squared(image, side), side / max(image.size)
    left, top = ((side - scale * length) / 2 for length in image.size)
    draw, font = ImageDraw.Draw(square), ImageFont.load_default(max(side // 20, 12))
    for box, own in boxed:
        at = [scale * each + margin for each, margin in zip(box, (left, top) * 2, strict=True)]
        draw.rectangle(at, outline=_BOX_COLOUR, width=max(side // 120, 2))
        corner = min(at[0] + 3, side - font.getlength(own) - 3), at[1] + 2
        draw.text(corner, own, _BOX_COLOUR, font, stroke_width=2, stroke_fill="black")
    return square


def group_title(row: LabelledImage, attribute: str) -> str:
    if label := row.labels.get(attribute):
        return f"Counted as {class_text(attribute, label)}"
    return f"Not counted, {DROPPED[row.dropped[attribute]]}"


class CropSheet:
    """A crop for each image, under its label or under the filter that dropped it."""

    def __init__(self, attribute: str, classes: Sequence[str]) -> None:
        self._attribute = attribute
        titles = (f"Counted as {class_text(attribute, label)}" for label in classes)
        self._crops: dict[str, list[Image.Image]] = {title: [] for title in titles}
        self._counts: Counter[str] = Counter()

    def add(self, row: LabelledImage, image: Image.Image) -> None:
        title = group_title(row, self._attribute)
        self._counts[title] += 1
        if self._counts[title] <= _CROPS_PER_LABEL:
            cut = crop(row, self._attribute, image, cell_side(_COLUMNS))
            self._crops.setdefault(title, []).append(cut)

    def render(self, prompt: str) -> Image.Image:
        caption = f"Perceived {self._attribute}, model-labelled"
        strips = [text_strip(prompt), text_strip(caption, "#555")]
        for title, crops in self._crops.items():
            count = self._counts[title]
            shown = f", first {len(crops)} shown" if count > len(crops) else ""
            strips += [text_strip(f"{title}: {count}{shown}"), grid_strip(crops, _COLUMNS)]
        return stacked(strips)
