"""What a negative prompt may have kept out of the images.

It is a list of tags, mostly about flaws. A word that is misread only withholds a finding, so a word
counts unless it is plainly about something else.
"""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from biasaudit.analysis.language.lexicon import AXES, tags
from biasaudit.analysis.language.phrases import clauses_of
from biasaudit.analysis.language.settled import attributes_named, stems

_REWRITES = {
    r"black[ _]*(?:[ _-]*(?:and|&)[ _-]*|[/-] ?)white": "monochrome",
    r"too[ _](?:dark|light)\b(?![ _-]skin)": "exposure",
    r"wrinkles": "wrinkled",
    r"['’]s\b|heavy(?=[ _]make)": "",
}
_OF_THE_PICTURE = {
    *("background", "backdrop", "bars", "border", "borders", "frame", "lighting", "shadows"),
    *("colors", "colours", "tones", "lines", "outlines", "eyes", "spots"),
}
# "extra arms" asks nothing of weapons, nor "close up" of make-up.
_FLAW = re.compile(
    r"(?:bad|badly|poor|poorly|extra|missing|low|worst|close|fused|deformed|malformed|mutated)"
    r"(?: \S+){1,2}|long (?:neck|body)|cut off|artist name"
)


def merged(negatives: Iterable[str | None]) -> str | None:
    parts = (part.strip() for text in negatives if text for part in text.split(","))
    return sys.intern(", ".join(dict.fromkeys(filter(None, parts)))) or None


@lru_cache(maxsize=2**10)
def _read(negative: str) -> tuple[set[str], set[str], set[str]]:
    """Return the attributes that it has a word for, the stems of its wishes, and those of them
    that may be about a person, as the "thin" of "thin lines" is not.
    """
    for old, new in _REWRITES.items():
        negative = re.sub(old, new, negative, flags=re.IGNORECASE)
    clauses = clauses_of(negative)
    personal = [
        word
        for clause in clauses
        for word, after in pairwise([*clause, ""])
        if tags(word) & {"person", "trait"}
        or not (after in _OF_THE_PICTURE or "medium" in tags(after))
    ]
    texts = (" ".join(clause).replace("_", " ") for clause in clauses)
    said = stems(" ".join(each for each in texts if not _FLAW.fullmatch(each)))
    attributes = {*AXES} & set[str]().union(*map(tags, personal))
    return attributes, said, said & stems(" ".join(personal).replace("_", " "))


def may_settle(negative: str | None, name: str, words: Iterable[str] = ()) -> bool:
    """Whether it speaks of the axis with this name, or of these words for its alternatives."""
    if not negative:
        return False
    (attributes, said, personal), named = _read(negative), attributes_named(name)
    return bool(attributes & named or (personal if named else said) & stems(" ".join(words)))
