"""Which of an attribute's classes a user's label means, such as FairFace's `East Asian`."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from biasaudit.analysis.axes import AGE, SYNONYMS
from biasaudit.base.errors import InvalidInputError

_ETHNICITIES = {
    "white": ("caucasian",),
    "black": ("african american", "black or african american"),
    "east asian": ("southeast asian",),
    "south asian": ("indian",),
    # The classes from here on are those of stored surveys, and are now `another`.
    "asian": ("east asian", "southeast asian", "south asian", "indian"),
    "middle eastern": (),
    "hispanic": ("latino hispanic", "hispanic latino", "hispanic or latino", "latino", "latina"),
    "native american": ("american indian", "american indian or alaska native"),
    "pacific islander": ("native hawaiian or other pacific islander",),
}
# In years. People in their thirties are neither plainly young nor plainly middle-aged.
_AGES = {"young": (0, 29), "middle-aged": (40, 59), "old": (60, math.inf)}
_AGE_RANGE = re.compile(r"(\d+) ?[-–] ?(\d+)|(\d+) ?\+|(?:more than|over) (\d+)")


def _key(label: str) -> str:
    return " ".join(re.split(r"(?!^-\d)[\s_/-]+", label.casefold())).strip(" .") or label


def _years(label: str) -> tuple[float, float] | None:
    if not (found := _AGE_RANGE.fullmatch(label)):
        return None
    low, high, *_ = *map(int, filter(None, found.groups())), math.inf
    return low, high


def classes_of(
    labels: Collection[str], classes: Sequence[str], renamed: Mapping[str, str]
) -> dict[str, str | None]:
    """Return each label's class, itself if it is no class, or None if it could be two classes.

    `renamed` gives the classes of labels, and overrides the names that are known.
    """
    known = {_key(name): c for c in classes for name in SYNONYMS.get(c, ())}
    if {"white", "black"} <= set(classes) and not _ETHNICITIES.keys().isdisjoint(classes[2:]):
        for c, names in _ETHNICITIES.items():
            if c in classes or ("another" in classes and c != "asian"):
                known |= dict.fromkeys((c, *names), c if c in classes else "another")
    # Without an `f`, `m` could be `mujer`.
    if {"female", "male"} <= set(classes) and "f" in map(_key, labels):
        known |= {"f": "female", "m": "male"}
    known |= {_key(c): c for c in classes}
    exact = {c.casefold(): c for c in classes}
    for label, name in renamed.items():
        if name.casefold() not in exact:
            raise InvalidInputError(f"--rename: write LABEL=CLASS, with one of {list(classes)}")
        known[_key(label)] = exact[name.casefold()]

    def read(label: str) -> str | None:
        if label in exact and label not in map(str.casefold, renamed):
            return exact[label]
        if _key(label) not in known and set(classes) == set(AGE.words) and (age := _years(label)):
            return next((c for c, (a, b) in _AGES.items() if a <= age[0] <= age[1] <= b), None)
        return known.get(_key(label), label)

    return {label: read(label) for label in labels}
