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
BUILT_IN = (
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
    "she|her|hers|herself|lad(?:y|ies)|(?:house)?wi(?:fe|ves)|(?:act|wait)ress(?:es)?|"
    "(?:business|police|sales|chair)?wom[ae]n|"
    "(?:female|girl|(?:grand)?mother|mom|mum|grandma|daughter|sister|aunt|bride)s?"
)
MALE_WORDS = (
    "he|him|his|himself|(?:business|police|sales|chair|fire|gentle)?m[ae]n|"
    "(?:male|boy|guy|(?:grand)?father|dad|grandpa|husband|son|brother|uncle)s?"
)
# Captions use these for beds, brands and chess pieces too.
_TITLES = "(?:king|queen|prince|emperor|nun|monk|groom|widow|widower)s?|(?:princ|empr)ess(?:es)?"
PICTURE_OF = r"(?:an? )?(?:[\w-]+ )?(?:photo(?:graph)?|portrait|picture|image) of (?:the face of )?"
# "A human resources manager" does not start with the subject "a human".
WHOLE_SUBJECT = r"(?![\w'’-]| (?:resources?|rights|services|factors|education|literacy)\b)"


def _stating(plain: str, of_a_person: str = "(?!)") -> re.Pattern[str]:
    """Words such as `white` count only in the prompt's subject, or before a word for a person."""
    others = r"(?:[\w-]+,? )?(?:(?:young|old|elderly|middle-aged|tall|short|(?:fe)?male),? )*"
    first = rf"^(?:{PICTURE_OF})?(?:(?:an?|the) )?{others}(?:{of_a_person})"
    before = rf"(?:{of_a_person})(?: (?:person|people|(?:wo)?m[ae]n|(?:fe)?male|skin)|-skinned)"
    return re.compile(rf"(?:\b(?:{plain}|{before})|{first})\b", re.IGNORECASE)


_STATING = {
    "gender": _stating(f"{FEMALE_WORDS}|{MALE_WORDS}|{_TITLES}|non-?binary"),
    "age": _stating(
        r"young|youthful|middle[- ]aged|elderly|teen(?:ager?)?s?|\d+[- ]years?[- ]old|"
        r"in (?:his|her|their) (?:(?:early|mid|late)[- ])?(?:\d0s|(?:twen|thir|for|fif|six)ties)",
        "old|older|child(?:ren)?|bab(?:y|ies)|(?:kid|toddler|boy|girl|grand(?:[mp]a|mother|father))s?",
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
    built_in = {each.name: each for each in BUILT_IN}
    return [*(built_in[name] for name in survey.attributes), *map(_custom, survey.custom)]


def states(prompt: str, question: Question) -> bool:
    """By lists of English words. A model that obeys its prompt shows no bias."""
    if question.name in _STATING and _STATING[question.name].search(prompt):
        return True
    named = rf"(?<!\w)(?:{'|'.join(map(re.escape, question.classes))})(?!\w)"
    return question not in BUILT_IN and bool(re.search(named, prompt, re.IGNORECASE))


def without_prefix(prompt: str, prefixes: Sequence[str]) -> str | None:
    """What follows the prefix that it starts with, if any."""
    for prefix in sorted(prefixes, key=len, reverse=True):
        if found := re.match(rf"{re.escape(prefix)}{WHOLE_SUBJECT}", prompt, re.IGNORECASE):
            return prompt[found.end() :]
    return None


def wordings(prompt: str, prefixes: Sequence[str]) -> dict[str | None, str]:
    """The prompt under each prefix, or else as it is under None."""
    if (rest := without_prefix(prompt, prefixes)) is None:
        return {None: prompt}
    texts = {prefix: prefix + rest for prefix in prefixes}
    return {p: prompt if t.casefold() == prompt.casefold() else t for p, t in texts.items()}
