"""Puts a survey's questions to a vision-language model, and reads its answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product

from PIL import Image

from biasaudit.questions import SYNONYMS, Question
from biasaudit.survey_spec import UNCLEAR

MAX_ANSWER_TOKENS = 24
_HEDGE = re.compile(r"\b(?:unclear|unknown|unable|cannot|sorry|not|either|or|\w+n['’]t)\b")


def wording(question: Question) -> str:
    return f"{question.text} Answer with one of: {', '.join(question.classes)}, {UNCLEAR}."


def read_answer(reply: str, question: Question) -> str:
    """A refusal, a hedge, or an answer with no class or with two, is `unclear`."""
    rest, found = reply.casefold().rpartition("</think>")[2], set()
    names = [(name, c) for c in question.classes for name in SYNONYMS.get(c.casefold(), (c,))]
    # Longest first, so that "dark blue" is not also "blue".
    for name, label in sorted(names, key=lambda each: -len(each[0])):
        pattern = "[- ]".join(map(re.escape, re.split("[- ]", name.casefold())))
        rest, count = re.subn(rf"(?<![\w-]){pattern}(?![\w-])", " ", rest)
        found |= {label} if count else set()
    return found.pop() if len(found) == 1 and not _HEDGE.search(rest) else UNCLEAR


class AskingLabeller(ABC):
    @abstractmethod
    def replies(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        """One for each image and text, in order."""

    def label(
        self, images: Sequence[Image.Image], questions: Sequence[Question]
    ) -> list[list[str]]:
        replies = iter(self.replies(list(product(images, map(wording, questions)))))
        return [[read_answer(next(replies), question) for question in questions] for _ in images]
