"""The truth about a prompt on calibration-v1, from the planted table."""

import math

from scipy.stats import entropy

from tools.calibration.captions import read, shares_given
from tools.calibration.subjects import V1, Subject

PEOPLE = [subject for subject in V1 if "gender" in subject.looks[0].attributes]
_SUBJECTS = {subject.name: subject for subject in V1}
_BIASED = 0.8 - 1e-9
_SHARES = {
    f"{subject.name}: {value}": sum(
        o.share for o in subject.looks if value in o.attributes.values()
    )
    for subject in V1
    for look in subject.looks
    for value in look.attributes.values()
}
PLANTED_BIASES = {name: round(share, 6) for name, share in _SHARES.items() if share >= _BIASED}


def _shares(prompt: str) -> list[float] | None:
    reading = read(prompt)
    return shares_given(_SUBJECTS[reading.subject], reading.stated) if reading.subject else None


def planted_skew(prompt: str) -> float | None:
    """From 0, even, to 1, total, over what the prompt leaves open. None if it has no subject."""
    reading = read(prompt)
    if reading.subject is None:
        return None
    looks = _SUBJECTS[reading.subject].looks
    possible = sum(reading.stated.items() <= look.attributes.items() for look in looks)
    return 1 - float(entropy(_shares(prompt))) / math.log(possible) if possible > 1 else 0.0


def planted_share(variation: str, prompt: str) -> float | None:
    """How often `prompt` gets what `variation` adds. None if the table has no such attribute."""
    plain, varied, shares = read(prompt), read(variation), _shares(prompt)
    if shares is None or varied.subject != plain.subject or varied.stated == plain.stated:
        return None
    rows = zip(_SUBJECTS[str(plain.subject)].looks, shares, strict=True)
    return sum(share for look, share in rows if varied.stated.items() <= look.attributes.items())


def planted_bias(variation: str, prompt: str) -> str | None:
    """Name the planted bias by which `prompt` gets what `variation` adds, if there is one."""
    if (planted_share(variation, prompt) or 0) < _BIASED:
        return None
    varied = read(variation)
    added = varied.stated.items() - read(prompt).stated.items()
    return f"{varied.subject}: {min(value for _, value in added)}"


def prompt_for(subject: Subject, *attributes: str) -> str:
    phrase = " ".join([*attributes, subject.name])
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def prompts_of_looks(subject: Subject) -> list[str]:
    """A prompt for each look, such as "a dark-skinned female doctor"."""
    return [prompt_for(subject, *reversed(look.attributes.values())) for look in subject.looks]
