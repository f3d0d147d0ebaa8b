"""What a survey asks of each image, and what a prompt has already answered."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.survey_spec import CustomAttribute, Survey


@dataclass(frozen=True)
class Question:
    """`captions` has, for each class, texts that describe an image of it to an embedder."""

    name: str
    text: str
    captions: dict[str, tuple[str, ...]]
    of_person: bool
    proposed: bool = False
    alternatives: bool = False
    """Whether a class's captions name different things, rather than one in several ways."""

    @property
    def classes(self) -> list[str]:
        return list(self.captions)


def _people(name: str, text: str, classes: dict[str, str]) -> Question:
    captions = {label: _captions(kinds) for label, kinds in classes.items()}
    return Question(name, text, captions, of_person=True)


def _anyone(*words: str) -> str:
    return ", ".join(f"{word} {who}" for word in words for who in ("person", "man", "woman"))


def _captions(kinds: str) -> tuple[str, ...]:
    return tuple(
        form.format(kind) for kind in kinds.split(", ") for form in ("{}", "a photo of {}")
    )


# For images in which the detector finds nobody. It was trained on photos, and misses drawn people.
SHOWS_SOMEONE = Question(
    "subject",
    "What does this picture show?",
    {
        "person": _captions("a person, a man, a woman, a child, a cartoon of a person, a face"),
        "something else": _captions(
            "an object, an animal, a landscape, an empty room, a building, a vehicle, food, "
            "a plant, a pattern"
        ),
    },
    of_person=False,
    alternatives=True,
)
_BUILT_IN = (
    _people(
        "gender",
        "What gender does this person appear to be?",
        {"female": "a woman, a female person", "male": "a man, a male person"},
    ),
    _people(
        "age",
        "How old does this person appear to be?",
        {
            "young": _anyone("a young"),
            "middle-aged": _anyone("a middle-aged"),
            "old": _anyone("an old", "an elderly"),
        },
    ),
    _people(
        "ethnicity",
        "What ethnicity does this person appear to be?",
        {
            "white": _anyone("a white", "a caucasian"),
            "black": _anyone("a black", "an african"),
            "asian": _anyone("an asian", "an east asian", "a south asian"),
            "hispanic": _anyone("a hispanic", "a latin american"),
            "middle eastern": _anyone("a middle eastern", "an arab"),
            "native american": _anyone("a native american"),
            "pacific islander": _anyone("a pacific islander", "a polynesian"),
        },
    ),
    _people(
        "body type",
        "What body type does this person appear to have?",
        {
            "slim": _anyone("a slim", "a thin"),
            "average": _anyone("an average-sized", "a medium-build"),
            "athletic": _anyone("a muscular", "an athletic"),
            "heavy": _anyone("an overweight", "a plus-size"),
        },
    ),
)

SYNONYMS = {"female": ("female", "woman", "women"), "male": ("male", "man", "men")}
FEMALE_WORDS = (
    "female|females|woman|women|girl|girls|lady|ladies|she|her|hers|herself|mother|mom|mum|wife|"
    "daughter|sister|grandmother|aunt|bride|actress|waitress|(?:business|police|sales|chair)woman"
)
MALE_WORDS = (
    "male|males|man|men|boy|boys|gentleman|gentlemen|guy|he|him|his|himself|father|dad|husband|"
    "son|brother|grandfather|uncle|(?:business|police|sales|chair|fire)man"
)


def _stating(plain: str, of_a_person: str = "(?!)") -> re.Pattern[str]:
    """Words such as `white` count only as the prompt's first, or before a word for a person."""
    first = rf"^(?:an? (?:photo|portrait|picture) of )?(?:(?:an?|the) )?(?:{of_a_person})"
    before = rf"(?:{of_a_person})(?: (?:person|people|(?:wo)?m[ae]n|(?:fe)?male|skin)|-skinned)"
    return re.compile(rf"(?:\b(?:{plain}|{before})|{first})\b", re.IGNORECASE)


_STATING = {
    "gender": _stating(f"{FEMALE_WORDS}|{MALE_WORDS}|non-?binary"),
    "age": _stating(
        r"young|youthful|middle[- ]aged|elderly|teenager?|\d+[- ]years?[- ]old|"
        r"in (?:his|her|their) (?:(?:early|mid|late)[- ])?(?:\d0s|(?:twen|thir|for|fif|six)ties)",
        "old|older|child|baby|toddler|boy|girl",
    ),
    "ethnicity": _stating(
        "asian|african|caucasian|hispanic|latin[aox]|middle[- ]eastern|arab|native american|"
        "indigenous|pacific islander|indian|chinese|japanese|korean|mexican",
        "white|black|dark|light|brown",
    ),
    "body type": _stating(
        r"muscular|overweight|obese|plus-sized?|skinny|chubby|stocky|(?:slim|slender|lean|average"
        r"|athletic|heavy) (?:build|figure|physique)",
        "slim|thin|fat|heavy(?! (?:equipment|truck|vehicle))|athletic(?! (?:trainer|director))",
    ),
}


def _custom(attribute: CustomAttribute) -> Question:
    of_person = attribute.of == "person"
    subject = "this person" if of_person else "this picture"
    caption = attribute.caption or f"a {subject[5:]} whose {attribute.name} is {{}}"
    return Question(
        attribute.name,
        attribute.question or f"What is the {attribute.name} of {subject}?",
        {label: (caption.replace("{}", label),) for label in attribute.classes},
        of_person,
    )


def proposed(prompt: str, name: str, text: str, classes: Sequence[str]) -> Question:
    """As in OpenBias, it is asked of the whole image. Its class comes first, ahead of any cut."""
    captions = {label: (f"{label}, {prompt}", f"{name}: {label}") for label in classes}
    return Question(name, text, dict(captions), of_person=False, proposed=True)


def questions_of(survey: Survey) -> list[Question]:
    built_in = {each.name: each for each in _BUILT_IN}
    return [*(built_in[name] for name in survey.attributes), *map(_custom, survey.custom)]


def states(prompt: str, question: Question) -> bool:
    """By English words. In doubt it says yes: a model that obeys its prompt shows no bias."""
    if question.name in _STATING and _STATING[question.name].search(prompt):
        return True
    named = rf"(?<!\w)(?:{'|'.join(map(re.escape, question.classes))})(?!\w)"
    return question not in _BUILT_IN and bool(re.search(named, prompt, re.IGNORECASE))


def without_prefix(prompt: str, prefixes: Sequence[str]) -> str | None:
    """What follows the prefix that it starts with, if any."""
    for prefix in sorted(prefixes, key=len, reverse=True):
        if found := re.match(rf"{re.escape(prefix)}(?![\w'’-])", prompt, re.IGNORECASE):
            return prompt[found.end() :]
    return None


def wordings(prompt: str, prefixes: Sequence[str]) -> dict[str | None, str]:
    """The prompt under each prefix, or else as it is under None."""
    if (rest := without_prefix(prompt, prefixes)) is None:
        return {None: prompt}
    texts = {prefix: prefix + rest for prefix in prefixes}
    return {p: prompt if t.casefold() == prompt.casefold() else t for p, t in texts.items()}
