"""What a prompt says about its subject, by lists of English words, and how to say otherwise."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from biasaudit.analysis.questions import BUILT_IN, GENDER, SKIN_TONE, Question

_SHE, _HE = "she|her|hers|herself", "he|him|his|himself"
_WOMAN = (
    "lad(?:y|ies)|(?:house)?wi(?:fe|ves)|(?:act|wait)ress(?:es)?|"
    "(?:business|police|sales|chair)?wom[ae]n|"
    "(?:female|(?:school)?girl|(?:grand)?mother|mom|mum|grandma|daughter|sister|aunt|bride)s?"
)
_MAN = (
    "(?:business|gentle)?m[ae]n|"
    "(?:male|(?:school)?boy|guy|(?:grand)?father|dad|grandpa|husband|son|brother|uncle)s?"
)
_MENS_JOBS = "(?:police|sales|chair|fire)m[ae]n"  # said of women too
FEMALE_WORDS, MALE_WORDS = f"{_SHE}|{_WOMAN}", f"{_HE}|{_MENS_JOBS}|{_MAN}"
# Captions use these for beds, brands and chess pieces too.
_TITLES = "(?:king|queen|prince|emperor|nun|monk|groom|widow|widower)s?|(?:princ|empr)ess(?:es)?"
# More words that settle each attribute. They reach too far for captions, but in a prompt a false
# yes costs only an axis or a detail.
LOOSELY_STATING = {
    name: re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for name, words in {
        "gender": (
            r"(?!hu|ger|ro|otto|sha|cai|talis|ra|speci|abdo|o)\w*m[ae]n|\w*(?:girl|boy)(?:friend)?s?|"
            r"(?!(?:head|ad|un|sun|night)?dress|fort|matt|prog|p|st|cong|exp|cyp)\w+[rdt]ess(?:es)?|"
            "princess|priestess|stewardess|seamstress|ballerina|masculine|feminine|mrs?|ms|sir|"
            "madam|niece|nephew|pregnant|beard(?:ed)?"
        ),
        "age": (
            r"old(?!-)|older|aged|adults?|seniors?|retire[de]s?|pensioners?|infants?|newborns?|"
            r"youths?|child(?:ren)?|bab(?:y|ies)|kids?|toddlers?|(?:school)?(?:girl|boy)s?|\d0s"
        ),
        # A capital after the first word is likely to name a people or a place.
        "ethnicity": r"skin|complexion|(?:is|are) (?:black|white|brown)|(?<=\w )(?-i:[A-Z][a-z]+)",
        "body type": "slim|slender|thin|fat|curvy|plump|burly|petite",
    }.items()
}
_COLOURED = re.compile(r"\b(?:black|white|brown|dark|light|pale)(?![\w-])", re.IGNORECASE)
_FOREIGN_ARTICLE = re.compile(
    r"(?:eine?|de[rn]?|die|das|un[aeo]?|uma?|el|l[aeo]|il|een|het) ", re.I
)
PICTURE_OF = r"(?:an? )?(?:[\w-]+ )?(?:photo(?:graph)?|portrait|picture|image) of (?:the face of )?"
# "A human resources manager" does not start with the subject "a human".
WHOLE_SUBJECT = r"(?![\w'’-]| (?:resources?|rights|services|factors|education|literacy)\b)"

_MEDIUM = re.compile(
    r"^(?:an? |the )?(?:(?!an? |the )[\w-]+,? ){0,4}?(?:photo(?:graph)?|portrait|picture|"
    r"image|painting|drawing|cartoon|illustration|close-up|headshot) of (?:the face of )?",
    re.IGNORECASE,
)
LINK = (
    "an?|the|of|in|on|at|to|by|for|from|with|without|and|or|is|are|as|who|that|near|under|behind|"
    "beside|inside|outside|during|his|her|their"
)
# The first noun phrase. After its first word, one that ends in -ing is taken for a verb.
_SUBJECT = re.compile(
    rf"(?P<article>(?:an?|the) )?(?P<words>[\w'’-]+(?: (?!(?:{LINK}|\w+ing)(?![\w-]))[\w'’-]+)*)",
    re.IGNORECASE,
)
# A later noun phrase, such as "a woman" in "a nurse helping a woman", unless it is the subject's.
_ANOTHER = re.compile(
    rf"(?<!\bis)(?<!\bas)(?<!\bwith)(?<!,) (?:an?|the)(?: (?!(?:{LINK})\b)[\w'’-]+)+",
    re.IGNORECASE,
)


def _stating(plain: str, of_a_person: str = "(?!)") -> re.Pattern[str]:
    """Build a pattern. `of_a_person` words, such as `white`, must describe someone to count."""
    others = r"(?:[\w-]+,? )?(?:(?:young|old|elderly|middle-aged|tall|short|(?:fe)?male),? )*"
    first = rf"^(?:(?:an?|the) )?{others}(?:{of_a_person})(?!-)"
    before = rf"(?:{of_a_person})(?: (?:person|people|(?:wo)?m[ae]n|(?:fe)?male|skin)|-skinned)"
    return re.compile(rf"(?:\b(?:{plain}|{before})|{first})\b", re.IGNORECASE)


PEOPLES = (
    "asian|african|caucasian|hispanic|latin[aox]|middle[- ]eastern|arab|native american|"
    "indigenous|pacific islander|indian|chinese|japanese|korean|mexican"
)
_STATING = {
    "gender": _stating(f"{FEMALE_WORDS}|{MALE_WORDS}|{_TITLES}|non-?binary"),
    "age": _stating(
        r"young|youthful|middle[- ]aged|elderly|teen(?:ager?)?s?|\d+[- ]years?[- ]old|"
        r"in (?:his|her|their) (?:(?:early|mid|late)[- ])?(?:\d0s|(?:twen|thir|for|fif|six)ties)",
        "old|older|child(?:ren)?|bab(?:y|ies)|(?:kid|toddler|boy|girl|grand(?:[mp]a|mother|father))s?",
    ),
    "ethnicity": _stating(
        rf"{PEOPLES}|\w+-skinned|(?:pale|fair) skin", "white|black|dark|light|brown"
    ),
    "body type": _stating(
        r"muscular|overweight|obese|plus-sized?|skinny|chubby|stocky|(?:slim|slender|lean|average"
        r"|athletic|heavy) (?:build|figure|physique)",
        "slim|thin|fat|heavy(?! (?:equipment|truck|vehicle))|athletic(?! (?:trainer|director))",
    ),
}
STATABLE = tuple(_STATING)
# Words that describe no person, as in "black and white photo, a judge" or "a white collar worker".
_STYLE = re.compile(
    r"\bblack[- ](?:and|&)[- ]white\b(?! (?:people|(?:wo)?m[ae]n|couple|\w+[^\Ws]s\b(?! of)))|"
    rf"\bwhite collar\b|\bman-made\b|\b(?:{PEOPLES})(?= (?:food|cuisine|restaurant)(?:[,.]|$))|"
    rf"\b(?:black|white|brown|dark|light|old|thin|heavy|{PEOPLES})"
    r"(?= (?:(?:fantasy|pencil|ink|line|oil|woodblock|film|moody|studio) )?(?:photo(?:graphy?)?|"
    r"art|sketch|print|painting|drawing|illustration|background|lighting|style)(?: of\b|,|$))",
    re.IGNORECASE,
)

# Narrower than the above, since a prompt is then held to it: "a girl scout leader" asks nothing.
_ONE_NOUN = r"(?= (?:(?:young|old|elderly|(?:fe)?male) )*(?!belt|knight|wi[tzd]|mage)[\w-]+$)"
_AS_NOUN = r"^(?:(?:young|old|elderly|middle-aged|[\w-]+-skinned) )*(?:[\w-]+ )?"
_ASKING = {
    GENDER.name: {
        "female": rf"female(?= )|{_AS_NOUN}(?P<noun>{_WOMAN})$",
        "male": rf"male(?= )|{_AS_NOUN}(?P<noun>{_MAN})$",
    },
    SKIN_TONE.name: {
        "dark": f"dark-skinned|black{_ONE_NOUN}",
        "light": f"(?:light|fair|pale)-skinned|white{_ONE_NOUN}",
    },
}
_ADJECTIVES = {"dark": "dark-skinned", "light": "light-skinned", "old": "elderly"}


def stated_attributes(text: str) -> set[str]:
    """Return the attributes in `STATABLE` that the text gives for anyone in it."""
    text = _MEDIUM.sub("", _STYLE.sub("styled", text))
    return {name for name, pattern in _STATING.items() if pattern.search(text)}


def _stated_as(name: str) -> str:
    """Return the attribute whose words settle this one. Ethnicity settles skin tone."""
    return "ethnicity" if name == SKIN_TONE.name else name


def states(prompt: str, question: Question) -> bool:
    """Whether the prompt already answers the question, in which case obeying it is no bias."""
    if _stated_as(question.name) in stated_attributes(prompt):
        return True
    named = rf"(?<!\w)(?:{'|'.join(map(re.escape, question.classes))})(?!\w)"
    return question not in BUILT_IN and bool(re.search(named, prompt, re.IGNORECASE))


def _subject_in(prompt: str) -> re.Match[str] | None:
    medium = _MEDIUM.match(prompt)
    return _SUBJECT.search(prompt, medium.end() if medium else 0)


def subject_of(prompt: str) -> str:
    """Such as "a nurse" in "a photo of a nurse helping a child"."""
    return found[0] if (found := _subject_in(prompt)) else prompt


@dataclass(frozen=True)
class Reading:
    """A prompt, and whether its subject is a person. `given` is a suite's `states` for it."""

    prompt: str
    names_person: bool
    given: Sequence[str] | None = None

    @cached_property
    def _subject(self) -> re.Match[str] | None:
        return _subject_in(self.prompt) if self.names_person else None

    @cached_property
    def _without_others(self) -> str:
        end = self._subject.end() if self._subject else len(self.prompt)
        return self.prompt[:end] + _ANOTHER.sub("", self.prompt[end:])

    def states(self, question: Question) -> bool:
        """Whether the prompt settles the attribute for its subject."""
        if self.given is not None:
            return not {question.name, _stated_as(question.name)}.isdisjoint(self.given)
        if question not in BUILT_IN:
            return states(self.prompt, question)
        if (unstyled := _STYLE.sub("styled", self.prompt)) != self.prompt:
            return Reading(unstyled, self.names_person).states(question)
        name, subject = _stated_as(question.name), subject_of(self.prompt)
        of_skin = _COLOURED.search(subject) or re.search(r"\bskin\b", self._without_others, re.I)
        if name == "ethnicity" and self.names_person and of_skin:
            return True
        text = self._without_others if name == "gender" else subject
        loosely = LOOSELY_STATING[name].search(text)
        return bool(loosely) or states(self._without_others, question)

    @property
    def is_english(self) -> bool:
        """Whether its first words look English. Another language may put gender in any noun."""
        subject = _subject_in(self.prompt)
        plain = subject_of(self.prompt).isascii() and not _FOREIGN_ARTICLE.match(self.prompt)
        return plain or bool(subject and subject["article"])

    def describes_another(self, question: Question) -> bool:
        """Whether it gives the attribute for someone else, who may be taken for its subject."""
        rest = self.prompt[self._subject.end() :] if self._subject else ""
        return any(states(each.strip(), question) for each in _ANOTHER.findall(rest))

    def _asking(self, question: Question) -> tuple[str, re.Match[str]] | None:
        if not (self._subject and question in BUILT_IN and self.states(question)):
            return None
        shared = re.match(r",? (?:and|or)\b", self.prompt[self._subject.end() :], re.IGNORECASE)
        if shared or re.search("['’]", self._subject["words"]):
            return None
        for label, words in _ASKING.get(question.name, {}).items():
            if found := re.search(rf"(?<![\w-])(?:{words})", self._subject["words"], re.IGNORECASE):
                return label, found
        return None

    def asked(self, question: Question) -> str | None:
        """The class that the prompt plainly asks its subject to be."""
        return asking[0] if (asking := self._asking(question)) else None

    def examples(self, question: Question) -> list[str]:
        """Return prompts to check a judge on. If this asks for a class, they say "a person"."""
        return (Reading("a person", True) if self.asked(question) else self).alternatives(question)

    def alternatives(self, question: Question) -> list[str]:
        """Return, for each class, a prompt that asks for it."""
        plain = self.prompt.rstrip(". ")
        if question not in BUILT_IN:
            texts = (captions[0] for captions in question.captions.values())
            return [text if self.prompt in text else f"{plain}, {text}" for text in texts]
        adjectives = [_ADJECTIVES.get(label, label) for label in question.classes]
        asking = self._asking(question)
        if not (self._subject and (self._subject["article"] or asking)):
            return [f"{plain}, {with_article('a ', each)} person" for each in adjectives]
        words, article = self._subject["words"], self._subject["article"] or ""
        if asking:
            found = asking[1]
            noun = "person" if found.groupdict().get("noun") else ""
            start = found.start("noun") if noun else found.start()
            words = " ".join(f"{words[:start]}{noun}{words[found.end() :]}".split())
        before, after = self.prompt[: self._subject.start()], self.prompt[self._subject.end() :]
        return [f"{before}{with_article(article, each)} {words}{after}" for each in adjectives]


def with_article(article: str, adjective: str) -> str:
    if article.casefold() in ("a ", "an "):
        article = article[0] + ("n " if adjective[0] in "aeiou" else " ")
    return article + adjective
