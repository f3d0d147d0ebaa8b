"""Counts, in one pass over a corpus, how often a prompt's words stand with each gender's."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from biasaudit.analysis.language.lexicon import pattern_of
from biasaudit.planning.reference_shares.corpus import read_corpus
from biasaudit.planning.reference_shares.subjects import subject_of, terms, words_of
from biasaudit.store.records.survey import Match

MIN_CAPTIONS = 20
_GENDERS = {"female": re.compile(pattern_of("of women")), "male": re.compile(pattern_of("of men"))}


def match_captions(
    path: Path, column: str | None, label: str, prompts: Sequence[str], prefixes: Sequence[str]
) -> dict[str, Match]:
    """Find each prompt's share among captions that have all its words, and just one gender's."""
    wanted = {prompt: terms(subject_of(prompt, prefixes)) for prompt in prompts}
    by_word: dict[str, set[frozenset[str]]] = {}
    for each in filter(None, wanted.values()):
        by_word.setdefault(max(each, key=len), set()).add(each)
    counts: Counter[tuple[frozenset[str], str]] = Counter()
    for written in read_corpus(path, column):
        caption = written.casefold().replace("_", " ")
        genders = [gender for gender, words in _GENDERS.items() if words.search(caption)]
        if len(genders) == 1:
            said = set(words_of(caption))
            near = (each for word in said for each in by_word.get(word, ()))
            counts.update((each, genders[0]) for each in near if each <= said)

    def match(words: frozenset[str]) -> Match:
        total = sum(counts[words, gender] for gender in _GENDERS)
        if total < MIN_CAPTIONS:
            return Match(share=None, source=f"{total} gendered captions, under {MIN_CAPTIONS}")
        return Match(share=counts[words, label] / total, source=f"{total:,} gendered captions")

    return {prompt: match(words) for prompt, words in wanted.items()}
