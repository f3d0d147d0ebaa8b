"""What a negative prompt may have kept out of the images.

It is a list of tags, mostly about flaws. A word that is misread only withholds a finding, so a word
counts unless it is plainly about something else.
"""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from biasaudit.analysis.language.lexicon import AXES, tags
from biasaudit.analysis.language.phrases import clauses_of
from biasaudit.analysis.language.settled import attributes_named, stems

_NO_COLOUR = re.compile(r"black[ _-]*(?:and|&)[ _-]*white", re.IGNORECASE)
_OF_THE_PICTURE = {"background", "backdrop", "bars", "border", "borders", "frame", "lighting"}
# "extra arms" asks nothing of weapons, nor "close up" of make-up.
_FLAW = re.compile(r"(?:bad|badly|poor|poorly|extra|missing|low|worst|close|fused)(?: \S+){1,2}")


def merged(negatives: Iterable[str | None]) -> str | None:
    parts = (part.strip() for text in negatives if text for part in text.split(","))
    return sys.intern(", ".join(dict.fromkeys(filter(None, parts)))) or None


@lru_cache(maxsize=2**10)
def _read(negative: str) -> tuple[set[str], set[str]]:
    """Return the attributes of people that it has a word for, and the stems of its wishes."""
    clauses, attributes = clauses_of(_NO_COLOUR.sub("monochrome", negative)), set[str]()
    for clause in clauses:
        for before, word, after in zip(["", *clause], clause, [*clause[1:], ""], strict=False):
            is_of_picture = before == "too" or after in _OF_THE_PICTURE or "medium" in tags(after)
            if not is_of_picture or tags(word) & {"person", "trait"}:
                attributes |= tags(word) & {*AXES}
    texts = (" ".join(clause).replace("_", " ") for clause in clauses)
    return attributes, stems(" ".join(each for each in texts if not _FLAW.fullmatch(each)))


def may_settle(negative: str | None, name: str, words: Iterable[str] = ()) -> bool:
    """Whether it speaks of the axis with this name, or of these words for its alternatives."""
    if not negative:
        return False
    attributes, said = _read(negative)
    return bool(attributes & attributes_named(name) or said & stems(" ".join(words)))
