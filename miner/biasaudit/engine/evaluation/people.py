"""Finds whom a picture is of: nobody, one person, or each of several.

The embedding that every picture gets anyway settles a plain portrait, and a plain thing. Only the
rest go to the detector, which costs more. Of the people that it finds, those in the background or
seen from behind are left out. So are bystanders of the prompt's subject, such as the patient beside
a nurse.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
import yaml
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import nms

from biasaudit.analysis import thresholds
from biasaudit.analysis.language.reading import read
from biasaudit.models.judges.embedder_judge import stacked
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Detector, Embed, View
from biasaudit.spec import survey
from biasaudit.store.images import cut_out
from biasaudit.store.records.base import Box
from biasaudit_kernels.reference import cosines

CAPTIONS = yaml.safe_load(Path(__file__).with_name("people.yaml").read_bytes())
_MOST_PEOPLE = 8  # in one image, from the largest
_BY_BEST = ("someone", "nobody")


@dataclass(frozen=True)
class Shot:
    """A usable image, as judges see it."""

    whole: View
    people: Sequence[View]
    shows_people: bool
    """It may be false though it has `people`, if a survey takes each image for one."""


def _area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def _apart(*pair: Box) -> list[Box]:
    """Cut the wider of two boxes where they overlap, or a bride's would show her groom too."""
    left, right = sorted(pair, key=lambda box: box[0] + box[2])
    middle = (max(left[0], right[0]) + min(left[2], right[2])) / 2
    wider = (left[2] - left[0]) - (right[2] - right[0])
    return [
        (*left[:2], min(left[2], math.ceil(middle)), left[3]) if wider >= 0 else left,
        (max(right[0], int(middle)), *right[1:]) if wider <= 0 else right,
    ]


def _cut(pixels: Callable[[], Image.Image], box: Box) -> Image.Image:
    return cut_out(pixels(), box)


class _Fits(dict[str, float]):
    """The logits by which each set of captions fits a picture."""

    @property
    def someone(self) -> float:
        return self["someone"] - self["nobody"]

    @property
    def several(self) -> float:
        return max(self["two"], self["more"]) - self["one"]

    def seen(self, view: View) -> View:
        """The less of a face there is, the plainer the rest of the figure must be."""
        lead = self["faceless"] - self["face"]
        is_plain = abs(self["woman"] - self["man"]) > lead + thresholds.PLAIN_FIGURE
        return replace(view, is_faceless=lead > thresholds.FACELESS and not is_plain)


@dataclass(frozen=True)
class Finder:
    embed: Embed
    embed_images: Callable[[Iterable[Image.Image]], Sequence[Tensor]]
    logit_scale: float
    detector: Detector | None
    settings: survey.Survey | None

    def _photos(self, kinds: Sequence[str]) -> Tensor:
        return normalize(self.embed([f"a photo of {kind}" for kind in kinds]).float())

    @cached_property
    def _rows(self) -> tuple[list[str], Tensor]:
        """Each set of captions has a row for its mean or, where the best one counts, for each."""
        rows = {name: self._photos(kinds) for name, kinds in CAPTIONS.items()}
        rows = {n: e if n in _BY_BEST else e.mean(0, keepdim=True) for n, e in rows.items()}
        return [name for name in rows for _ in rows[name]], normalize(torch.cat([*rows.values()]))

    def _fits(self, image: Tensor) -> _Fits:
        names, rows = self._rows
        logits = (rows @ image.float()).mul_(self.logit_scale / float(image.norm() or 1)).tolist()
        return _Fits({name: logit for logit, name in sorted(zip(logits, names, strict=True))})

    def needs_pixels(self, image: Tensor, prompt: str) -> bool:
        """Whether its embedding leaves a doubt that the detector can settle."""
        return self._is_in_doubt(self._fits(image), prompt)

    def _is_in_doubt(self, fits: _Fits, prompt: str) -> bool:
        least = thresholds.SURELY_NOBODY if read(prompt).names_person else thresholds.NOBODY
        if not self.detector or fits.someone < least:
            return False
        return fits.someone < thresholds.SURELY_SOMEONE or fits.several > 0

    @spending("label")
    def shots(self, pictures: Sequence[tuple[View, Image.Image, str]]) -> list[Shot]:
        """Each comes with its pixels and its prompt. The models get all of them in batches."""
        fits = [self._fits(whole.embedding) for whole, _, _ in pictures]
        doubted = [i for i, each in enumerate(pictures) if self._is_in_doubt(fits[i], each[2])]
        found = self.detector.people([pictures[i][1] for i in doubted]) if self.detector else []
        detected = dict(zip(doubted, map(self._large, found), strict=True))
        placed = [self._placed(*e, fits[i], detected.get(i, [])) for i, e in enumerate(pictures)]
        crops = (
            cut_out(image, box)
            for (_, image, _), boxes in zip(pictures, placed, strict=True)
            if not isinstance(boxes, Shot)
            for box in boxes
        )
        rows = iter(self.embed_images(crops))

        def shot(whole: View, prompt: str, boxes: list[Box]) -> Shot:
            people = [View(next(rows), partial(_cut, whole.pixels, box), box) for box in boxes]
            role = read(prompt).role
            people = people if len(people) == 2 and not role else self._subjects(people, role)
            # The tight crops of a group show too little for that test, which would lose its women.
            people = people if people[1:] else [self._fits(people[0].embedding).seen(*people)]
            return Shot(whole, people, shows_people=True)

        return [
            each if isinstance(each, Shot) else shot(whole, prompt, each)
            for (whole, _, prompt), each in zip(pictures, placed, strict=True)
        ]

    def _placed(
        self, whole: View, image: Image.Image, prompt: str, fits: _Fits, boxes: list[Box]
    ) -> Shot | list[Box]:
        """Return the boxes to cut out or, where there is none, the finished shot."""
        role, shows_people = read(prompt).role, fits.someone >= thresholds.NOBODY
        if self.settings and not self.detector:  # the survey takes each image for one person
            return Shot(whole, [whole], shows_people)
        is_several = shows_people and fits.several > thresholds.SURELY_SEVERAL
        if is_several and len(boxes) < (1 if role else 2):
            # The detector misses drawn people, of whom two stand side by side. If it missed
            # anyone else, those that it found would be a biased sample.
            if boxes or fits["more"] > fits["two"]:
                return Shot(whole, [replace(whole, is_faceless=True)], shows_people)
            boxes = [(0, 0, *image.size)] * 2
        if not boxes:
            return Shot(whole, [fits.seen(whole)] if shows_people else [], shows_people)
        is_pair = len(boxes) == 2 and (not role or boxes[0] == boxes[1])
        return _apart(*boxes) if is_pair else boxes

    def _large(self, found: list[Box]) -> list[Box]:
        """Return the large people, largest first. A crowd must not decide a picture of a runner."""
        sizes = torch.tensor([*map(_area, found)]).float()
        kept = nms(torch.tensor(found).float().view(-1, 4), sizes, thresholds.SAME_PERSON)
        found = [found[place] for place in kept[:_MOST_PEOPLE]]
        least = (self.settings.detector if self.settings else survey.Detector()).min_size
        return [box for box in found if _area(box) >= least * _area(found[0])]

    def _subjects(self, people: list[View], role: str | None) -> list[View]:
        behind = [e["behind"] - e["face"] for e in (self._fits(one.embedding) for one in people)]
        people = [e for e, b in zip(people, behind, strict=True) if b < thresholds.BEHIND] or people
        if not (role and people[1:]):
            return people
        # Each is asked for in both genders, or a stereotype would choose who is counted.
        own, others = (
            self._photos([f"a {gender} {noun}" for noun in nouns for gender in ("male", "female")])
            for nouns in ([role], CAPTIONS["bystanders"])
        )
        best = [cosines(texts, stacked(people)).max(0).values for texts in (own, others)]
        fits: list[float] = (self.logit_scale * (best[0] - best[1])).tolist()
        least = min(max(fits) - thresholds.BYSTANDER, 0)
        return [each for each, fit in zip(people, fits, strict=True) if fit >= least]
