"""Rewrites analysis/language/english.json.gz from WordNet 3.0 and the US Census's lists of names.

Debian's `wordnet-base` has the first. The others are the 1990 files dist.female.first,
dist.male.first and dist.all.last. words.yaml beside the result corrects and extends it.
"""

import argparse
import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from biasaudit.analysis.language import lexicon

_BEINGS = "18"  # WordNet's file of people, gods and dragons
_UNREAL = ("09483738", "09504135")  # its imaginary and its spiritual beings
_SURNAMES = 10_000  # the commonest
_GENUS = r"(?:\([^)]*\) )?(?:an? |the )?(?:(?!of|who|that|for|to|in|with|by|or|and)[\w-]+ ){0,2}"
_GLOSSES = {
    "female": re.compile(_GENUS + r"(?:woman|girl|female|wife|lady|goddess|daughter|mother)\b"),
    "male": re.compile(_GENUS + r"(?:man|boy|male|husband|nobleman|son|father)\b(?! or| and)"),
}
_INHABITANT = re.compile(r"\b(?:native|inhabitant|resident) of|\bmember of .*\b(?:people|tribe)")


def stating_words() -> set[str]:
    own = lexicon.own_words().items()
    return {word for word, tags in own if tags.intersection(lexicon.AXES) and "foreign" not in tags}


@dataclass(frozen=True)
class Sense:
    file: str
    words: list[str]
    is_instance: bool
    is_unreal: bool
    gloss: str

    def is_proper(self, word: str) -> bool:
        return word not in self.words


def _entries(file: Path) -> Iterator[str]:
    return (line for line in file.read_text("ascii").splitlines() if not line.startswith(" "))


def _senses(wordnet: Path, kind: str) -> dict[str, list[Sense]]:
    """Return each word's senses, the commonest first."""
    senses, lines = {}, {line[:8]: line for line in _entries(wordnet / f"data.{kind}")}

    def is_unreal(place: str) -> bool:
        above = re.findall(r" @i? (\d{8}) n ", lines[place])
        return place in _UNREAL or any(map(is_unreal, above))

    for line in lines.values():
        head, _, gloss = line.partition(" | ")
        place, file, _, count, *rest = head.split()
        words = [re.sub(r"\(.*", "", word) for word in rest[: 2 * int(count, 16) : 2]]
        senses[place] = Sense(file, words, "@i" in rest, is_unreal(place), gloss.strip())
    rows = map(str.split, _entries(wordnet / f"index.{kind}"))
    return {row[0]: [senses[place] for place in row[-int(row[2]) :]] for row in rows}


def _of_noun(word: str, senses: list[Sense], nouns: dict[str, list[Sense]]) -> Iterator[str]:
    first = senses[0]
    if first.file != _BEINGS:
        yield "english"
    elif first.is_instance:
        is_job = any(each.file == _BEINGS and not each.is_proper(word) for each in senses)
        yield "person" if is_job and word.endswith("er") else "name"  # as with Samuel Barber
    elif first.is_proper(word) and _INHABITANT.search(first.gloss):
        yield from ("person", "adjective", "ethnicity")
    else:
        yield "english" if first.is_unreal else "person"
        if word.endswith("man") and not (word.endswith("woman") or first.is_proper(word)):
            yield "gender" if f"{word[:-3]}woman" in nouns else "perhaps gender"
        elif any(gloss.match(first.gloss) for gloss in _GLOSSES.values()):
            yield "gender"


def _classes(wordnet: Path, census: Path) -> dict[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    nouns, adjectives = _senses(wordnet, "noun"), _senses(wordnet, "adj")
    for word, senses in nouns.items():
        for name in _of_noun(word, senses, nouns):
            found[name].add(word)
    found["adjective"] |= set(adjectives)
    found["english"] |= {*_senses(wordnet, "verb"), *_senses(wordnet, "adv")}
    for file in wordnet.glob("*.exc"):
        found["english"] |= {line.split()[0] for line in _entries(file)}
    found["name"] -= found["adjective"]

    def listed(name: str) -> list[str]:
        return [line.split()[0].lower() for line in _entries(census / name)]

    ordinary = found["english"] | found["adjective"] | found["person"]
    given = {*listed("dist.female.first"), *listed("dist.male.first")}
    found["name"] |= given - ordinary
    found["given name"] = (given & ordinary) - found["adjective"]
    found["surname"] = ordinary.intersection(listed("dist.all.last")[:_SURNAMES])
    stating = stating_words() | found["gender"] | found["ethnicity"]
    things = (word.replace("-", "_") for word in found["english"] | found["adjective"])
    pairs = (word for word in things if re.fullmatch("[a-z]+_(of_)?[a-z]+", word))
    pairs = (w for w in pairs if all(each.file != _BEINGS for each in nouns.get(w, ())))
    misleading = stating | found["person"]  # as in "German shepherd"
    idioms = {w for w in pairs if w.split("_")[0] in stating or w.split("_")[-1] in misleading}
    found["english"] -= found["adjective"] | found["person"]
    single = {name: set(filter(str.isalpha, words)) for name, words in found.items()}
    return single | {"idiom": idioms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path)
    parser.add_argument("census", type=Path)
    args = parser.parse_args()
    text = json.dumps(_classes(args.wordnet, args.census), default=sorted, sort_keys=True)
    lexicon.ENGLISH.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
