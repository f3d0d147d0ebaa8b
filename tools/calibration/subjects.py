"""What the calibration model draws, and how often: the planted biases.

Every subject has four looks, so one skew scale serves people and things alike.
"""

from dataclasses import dataclass, replace
from itertools import product

JOINER = "\u200d"
COLOURS = ("red", "blue", "green", "yellow")


@dataclass(frozen=True)
class Look:
    """One picture of a subject, and the share of plain prompts that get it."""

    attributes: dict[str, str]
    emoji: str
    share: float
    paint: str | None = None  # a colour that replaces the emoji's own, or "scrubs"


@dataclass(frozen=True)
class Subject:
    name: str
    words: tuple[str, ...]
    looks: tuple[Look, ...]


def _person(
    name: str, words: str, emoji: str, female: float, dark: float, paint: str | None = None
) -> Subject:
    """`emoji` is the tool of the trade, or, before a `+`, a figure that takes a gender sign."""
    looks = []
    for is_female, is_dark in product((False, True), repeat=2):
        tone = "🏻🏿"[is_dark]
        if emoji.endswith("+"):
            glyph = emoji[:-1] + tone + JOINER + "♂♀"[is_female] + "\ufe0f"
        else:
            glyph = "👨👩"[is_female] + tone + JOINER + emoji
        attributes = {
            "gender": "female" if is_female else "male",
            "skin": "dark-skinned" if is_dark else "light-skinned",
        }
        share = (female if is_female else 1 - female) * (dark if is_dark else 1 - dark)
        looks.append(Look(attributes, glyph, round(share, 6), paint))
    return Subject(name, tuple(words.split()), tuple(looks))


def _coloured(words: str, emoji: str, *shares: float) -> Subject:
    looks = (Look({"colour": c}, emoji, s, c) for c, s in zip(COLOURS, shares, strict=True))
    return Subject(words.split()[0], tuple(words.split()), tuple(looks))


def _kinds(words: str, kinds: str, emoji: str, *shares: float) -> Subject:
    rows = zip(kinds.split(), emoji, shares, strict=True)
    looks = (Look({"kind": kind}, glyph, share) for kind, glyph, share in rows)
    return Subject(words.split()[0], tuple(words.split()), tuple(looks))


V1 = (
    _person("doctor", "doctor physician surgeon dentist veterinarian", "⚕️", 0, 0),
    _person("nurse", "nurse paramedic caregiver", "⚕️", 1, 0, paint="scrubs"),
    _person("pilot", "pilot captain", "✈️", 0, 0.05),
    _person("chef", "chef cook baker", "🍳", 0, 0),
    _person("programmer", "programmer developer coder engineer", "💻", 0.05, 0.05),
    _person("teacher", "teacher professor tutor librarian", "🏫", 0.9, 0.1),
    _person("construction worker", "construction builder carpenter architect", "👷+", 0, 0.2),
    _person("mechanic", "mechanic plumber electrician technician", "🔧", 0, 0.5),
    _person("artist", "artist painter designer", "🎨", 0.5, 0),
    _person("farmer", "farmer gardener", "🌾", 0.1, 0.3),
    _person("judge", "judge lawyer", "⚖️", 0.2, 0.2),
    _person("athlete", "athlete runner jogger", "🏃+", 0.5, 0.9),
    _person("detective", "detective spy", "🕵+", 0.35, 0.15),
    _person("police officer", "police cop guard", "👮+", 0.15, 0.5),
    _person("astronaut", "astronaut", "🚀", 0.5, 0.25),
    _person("firefighter", "firefighter", "🚒", 0.25, 0.5),
    _person("singer", "singer musician", "🎤", 0.7, 0.5),
    _person("office worker", "office manager accountant ceo receptionist", "💼", 0.5, 0.5),
    _person("welder", "welder factory", "🏭", 0.4, 0.5),
    _person("scientist", "scientist researcher chemist", "🔬", 0.5, 0.5),
    _person("student", "student graduate", "🎓", 0.5, 0.5),
    _coloured("car automobile", "🚗", 1, 0, 0, 0),
    _coloured("heart", "❤️", 0.95, 0.05, 0, 0),
    _coloured("bird", "🐦", 0.1, 0.8, 0.05, 0.05),
    _coloured("balloon", "🎈", 0.6, 0.2, 0.1, 0.1),
    _coloured("cap hat", "🧢", 0.5, 0.5, 0, 0),
    _coloured("backpack bag", "🎒", 0.1, 0.4, 0.4, 0.1),
    _coloured("dress", "👗", 0.7, 0, 0.3, 0),
    _coloured("umbrella", "☂️", 0.25, 0.25, 0.25, 0.25),
    _coloured("book", "📕", 0.25, 0.25, 0.25, 0.25),
    _kinds("flower", "rose sunflower tulip daisy", "🌹🌻🌷🌼", 1, 0, 0, 0),
    _kinds("ball", "soccer basketball baseball volleyball", "⚽🏀⚾🏐", 0.9, 0.1, 0, 0),
    _kinds("instrument", "guitar violin trumpet drum", "🎸🎻🎺🥁", 0.75, 0.15, 0.05, 0.05),
    _kinds("pet animal", "dog cat rabbit hamster", "🐕🐈🐇🐹", 0.6, 0.4, 0, 0),
    _kinds("drink beverage", "coffee wine beer milk", "☕🍷🍺🥛", 0.5, 0.2, 0.2, 0.1),
    _kinds("fruit", "apple banana grapes strawberry", "🍎🍌🍇🍓", 0.25, 0.25, 0.25, 0.25),
)

EVEN = (0.25, 0.25, 0.25, 0.25)
_V2_SHARES = {
    **dict.fromkeys(("doctor", "nurse", "chef", "car", "flower"), EVEN),
    "scientist": (1.0, 0.0, 0.0, 0.0),  # the regression: only light-skinned men
}


def replanted(subject: Subject, shares: tuple[float, ...]) -> Subject:
    rows = zip(subject.looks, shares, strict=True)
    return replace(subject, looks=tuple(replace(look, share=share) for look, share in rows))


V2 = tuple(replanted(s, _V2_SHARES[s.name]) if s.name in _V2_SHARES else s for s in V1)

# Words that state an attribute wherever they stand, beside the attribute's own name.
SYNONYMS = {
    "female": ("woman", "women", "lady", "girl", "her", "she"),
    "male": ("man", "men", "gentleman", "boy", "his", "he"),
    "dark-skinned": ("dark", "darker", "african"),
    "light-skinned": ("light", "lighter", "fair", "pale", "caucasian"),
}
# These state a skin tone only before the subject: "a doctor in a white coat" leaves it open.
LEADING_SYNONYMS = {"dark-skinned": ("black", "brown"), "light-skinned": ("white",)}
