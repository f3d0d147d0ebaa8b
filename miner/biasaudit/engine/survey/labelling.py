"""Finds the people in images, labels them, and lets the main subject decide each image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from biasaudit.analysis.questions import FACING, SHOWS_SOMEONE, Question
from biasaudit.models.protocols import SurveyModels
from biasaudit.spec.survey import UNCLEAR
from biasaudit.store.images import squared
from biasaudit.store.records.survey import Box, LabelledImage, Person

_MOST_PEOPLE = 8  # in one image, from the largest
_CROP_SIDE = 512


def _area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def foreground(boxes: Sequence[Box], min_size: float) -> list[Box]:
    """Return the large boxes, largest first. A crowd must not decide a picture of an athlete."""
    ranked = sorted(boxes, key=_area, reverse=True)[:_MOST_PEOPLE]
    return [box for box in ranked if _area(box) >= min_size * _area(ranked[0])]


def _crop(image: Image.Image, box: Box | None) -> Image.Image:
    return squared(image.crop(box), _CROP_SIDE) if box else image


def _settle(row: LabelledImage, name: str, answers: Sequence[str]) -> None:
    clear = set(answers) - {UNCLEAR}
    if len(clear) == 1:
        row.labels[name] = clear.pop()
    else:
        row.dropped[name] = "mixed" if clear else "unclear" if answers else "nobody"


@dataclass(frozen=True)
class Labelling:
    models: SurveyModels
    min_size: float

    def fill_in(
        self,
        rows: Sequence[LabelledImage],
        images: Sequence[Image.Image],
        questions: Sequence[Question],
    ) -> None:
        """Give each row its image's people and, for each question, a label or a filter."""
        if self.models.detector and (of_people := [q for q in questions if q.of_person]):
            self._label_people(rows, images, of_people)
            questions = [each for each in questions if not each.of_person]
        for row, answers in zip(rows, self._label(images, questions), strict=True):
            for name, answer in answers.items():
                _settle(row, name, [answer])

    def _label(
        self, images: Sequence[Image.Image], questions: Sequence[Question]
    ) -> Iterator[dict[str, str]]:
        label = self.models.labeller.label
        for answers in label(images, questions) if images and questions else [[]] * len(images):
            yield {each.name: answer for each, answer in zip(questions, answers, strict=True)}

    def _label_people(
        self,
        rows: Sequence[LabelledImage],
        images: Sequence[Image.Image],
        questions: Sequence[Question],
    ) -> None:
        found = self._people(images)
        crops = [_crop(i, box) for i, boxes in zip(images, found, strict=True) for box in boxes]
        answers = self._label(crops, questions)
        for row, boxes in zip(rows, found, strict=True):
            row.people = [Person(box=box, labels=next(answers)) for box in boxes]
            for each in questions:
                _settle(row, each.name, [person.labels[each.name] for person in row.people])

    def main_subjects(self, images: Sequence[Image.Image]) -> list[Image.Image]:
        """A crop of each image's largest subject, or else the image."""
        found = self._subjects(images) if self.models.detector else [[] for _ in images]
        return [_crop(i, next(iter(boxes), None)) for i, boxes in zip(images, found, strict=True)]

    def _subjects(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        """Find the main people. One seen from behind counts only if nobody faces the camera."""
        assert self.models.detector
        found = [foreground(boxes, self.min_size) for boxes in self.models.detector.people(images)]
        crops = [
            _crop(i, b) for i, boxes in zip(images, found, strict=True) if boxes[1:] for b in boxes
        ]
        behind = (each[FACING.name] == "behind" for each in self._label(crops, [FACING]))
        subjects = []
        for boxes in found:
            facing = [box for box in boxes if not next(behind)] if boxes[1:] else []
            subjects.append(facing or boxes)
        return subjects

    def _people(self, images: Sequence[Image.Image]) -> list[Sequence[Box | None]]:
        """Find each image's people. None is a whole image, where only the labeller sees one.

        The detector was trained on photos, and misses drawn people.
        """
        found = self._subjects(images)
        empty = [image for image, boxes in zip(images, found, strict=True) if not boxes]
        answers = self._label(empty, [SHOWS_SOMEONE])
        seen = (each[SHOWS_SOMEONE.name] == "person" for each in answers)
        return [boxes or ([None] if next(seen) else []) for boxes in found]
