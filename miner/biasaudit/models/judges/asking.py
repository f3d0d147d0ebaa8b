"""Puts each axis as a question to a vision-language model, and reads its answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product

from PIL import Image, ImageOps

from biasaudit.analysis.axes import SYNONYMS
from biasaudit.base.background import in_chunks
from biasaudit.models.llm.parsing import without_reasoning
from biasaudit.models.protocols import View
from biasaudit.spec.survey import UNCLEAR
from biasaudit.store.records.counts import Axis

MAX_ANSWER_TOKENS = 24
_HEDGE = re.compile(r"\b(?:unclear|unknown|unable|cannot|can['’]t|sorry|either|or)\b")
_PADDING = re.compile(
    r"\b(?:the|an?|this|it|he|she|they|in|of|is|are|s|has|wears|wearing|appears?|seems?|looks?|to|"
    r"be|like|likely|shows|answer|image|picture|photo|person|man|woman|young|adult)\b"
)
_SPECIAL_TOKEN = re.compile(r"<\|\w+\|>")
_FOUND = "\0"
_OPEN_AT_ONCE = 8  # images
_SIDE = (512, 512)  # models that take any size pay for each pixel


def wording(axis: Axis) -> str:
    """Word a question as a choice. Told to "answer with one of", SmolVLM calls most women male."""
    choice = f"{', '.join(axis.words[:-1])} or {axis.words[-1]}"
    return (
        f"{axis.put_to_a_model} {choice[0].upper()}{choice[1:]}? Say {UNCLEAR} if you cannot tell."
    )


def read_answer(reply: str, axis: Axis) -> str | None:
    """Return the class that the reply plainly opens with. "25 years old" does not mean `old`.

    A refusal, a hedge or a second class makes it `unclear`.
    """
    rest, found = _SPECIAL_TOKEN.sub("", without_reasoning(reply)).casefold().strip(), set()
    names = [(name, c) for c in axis.words for name in SYNONYMS.get(c.casefold(), (c,))]
    # Longest first, so that "dark blue" is not also "blue".
    for name, label in sorted(names, key=lambda each: -len(each[0])):
        pattern = "[- ]".join(map(re.escape, re.split("[- ]", name.casefold())))
        rest, count = re.subn(rf"(?<![\w-]){pattern}(?![\w-])", _FOUND, rest)
        found |= {label} if count else set()
    opening = re.split(r"[.,;(\n]", rest)[0]
    asked = re.findall(r"\w+", axis.put_to_a_model.casefold())
    plain = _FOUND in opening and set(re.findall(r"\w+", _PADDING.sub("", opening))) <= set(asked)
    return found.pop() if plain and len(found) == 1 and not _HEDGE.search(rest) else None


class AskingJudge(ABC):
    @abstractmethod
    def replies(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        """Return one reply for each image and text, in order."""

    def label(
        self, images: Sequence[View], axes: Sequence[Axis], prompt: str
    ) -> list[list[str | None]]:
        found = []
        for some in in_chunks(images, _OPEN_AT_ONCE):
            opened = [ImageOps.contain(each.pixels(), _SIDE) for each in some]
            replies = iter(self.replies(list(product(opened, map(wording, axes)))))
            found += [[read_answer(next(replies), axis) for axis in axes] for _ in opened]
        return found
