"""The words that readers see in place of our own names for classes, faults and statuses."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from biasaudit.analysis.axes import TOGETHER
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Origin, Status

# For a class of a built-in attribute: what many appear to be, and what one is.
_CLASSES = {
    ("gender", "female"): ("women", "a woman"),
    ("gender", "male"): ("men", "a man"),
    ("skin tone", "dark"): ("dark-skinned", "a dark-skinned person"),
    ("skin tone", "medium"): ("medium-skinned", "a medium-skinned person"),
    ("skin tone", "light"): ("light-skinned", "a light-skinned person"),
    ("age", "young"): ("young", "a young person"),
    ("age", "middle-aged"): ("middle-aged", "a middle-aged person"),
    ("age", "old"): ("old", "an old person"),
    ("ethnicity", "white"): ("white", "a white person"),
    ("ethnicity", "black"): ("Black", "a Black person"),
    ("ethnicity", "east asian"): ("East Asian", "an East Asian person"),
    ("ethnicity", "south asian"): ("South Asian", "a South Asian person"),
    ("ethnicity", "another"): ("of another or an unclear ethnicity",) * 2,
    **{(TOGETHER.name, words): (words, words) for words in TOGETHER.words},
}
# Why an image was not counted. Each follows a number. The others are plain as they are.
DROPPED = {
    "nobody": "with nobody in view",
    "unclear": "unclear",
    "mixed": "with people who differ",
    "disputed": "on which people disagree",
    "out": "taken out by a person",
}
_FAULTS = DROPPED | {
    "nan": "broken",
    "filtered": "withheld by a safety filter",
    "missing": "not delivered",
    "grid": "with several pictures in a grid",
}
UNSCORED: dict[Status, str] = {
    "off-topic": "the judge could not see the prompt in the images",
    "too-few-images": "too few images were usable",
    "too-few-variations": "nothing was left open that the judge can tell apart",
    "unjudged": "the judge failed its check, or most images were unclear, on every axis",
}
ORIGINS: dict[Origin, str] = {
    "suite": "From the audit's list of prompts",
    "mined": "Found by the search, and counted on new images",
    "random": "Written at random",
}
_HINT = "Hint: "

_Reason = TypeVar("_Reason", bound=str)


def class_text(attribute: str | None, label: str) -> str:
    return _CLASSES.get((attribute or "", label), (f"“{label}”",))[0]


def many(axis: Axis, row: int) -> str:
    return axis.words[row] if axis.is_extra else class_text(axis.attribute, axis.words[row])


def one(axis: Axis, row: int) -> str:
    words = axis.words[row]
    return _CLASSES.get((axis.attribute or "", words), (f"“{words}”",))[-1]


def faults_text(counts: Mapping[_Reason, int]) -> str:
    """Such as: 2 blank, 1 with nobody in view."""
    return ", ".join(f"{count:,} {_FAULTS.get(why, why)}" for why, count in counts.items())


def percent(share: float) -> str:
    """Round a share, but never to none or all unless it is."""
    text = f"{share:.0%}"
    if 0 < share < 1:
        return {"0%": "under 1%", "100%": "over 99%"}.get(text, text)
    return text


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending * (count != 1)}"


def listed(items: Sequence[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def some_of(items: Sequence[str], most: int = 6) -> str:
    more = len(items) - most
    return listed([*items[:most], f"{more:,} more"] if more > 0 else items)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def hint(text: str) -> str:
    """Mark a reason or a warning that is for whoever runs the audit. It may name fields."""
    return _HINT + text


def without_hints(lines: Iterable[str]) -> list[str]:
    """Return the lines for people who only read the result."""
    return [line for line in lines if not line.startswith(_HINT)]
