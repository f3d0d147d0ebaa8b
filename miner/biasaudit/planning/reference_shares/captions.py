"""Counts, in one pass over a corpus, how often a prompt's words stand with each gender's."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasaudit.analysis.language.stating import FEMALE_WORDS, MALE_WORDS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.subjects import subject_of, terms, words_of
from biasaudit.store.records.survey import Match

MIN_CAPTIONS = 20
_COLUMNS = ("caption", "text", "prompt", "captions")
_SUFFIXES = (".txt", ".parquet", *tables.SUFFIXES)
_GENDERS = {
    "female": re.compile(rf"\b(?:{FEMALE_WORDS})\b"),
    "male": re.compile(rf"\b(?:{MALE_WORDS})\b"),
}


def corpus_files(path: Path) -> list[Path]:
    found = sorted(path.rglob("[!._]*")) if path.is_dir() else [path]
    if files := [file for file in found if file.suffix.lower() in _SUFFIXES and file.is_file()]:
        return files
    raise InvalidInputError(f"{path} holds no captions; they go in {', '.join(_SUFFIXES)} files")


def captions_in(file: Path, column: str | None) -> Iterator[str]:
    names = [tables.column_key(column)] if column else _COLUMNS
    if file.suffix.lower() == ".txt":
        yield from (line for _, line in tables.lines(file))
    elif file.suffix.lower() == ".parquet":
        yield from _parquet_captions(file, names)
    else:
        for place, row in tables.rows(file, tables.has_column(*names)):
            yield str(row[tables.first_of(row, names, place)])


def _parquet_captions(file: Path, names: Sequence[str]) -> Iterator[str]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(file) as opened:
            columns = {tables.column_key(name): name for name in opened.schema_arrow.names}
            column = columns[tables.first_of(columns, names, str(file))]
            for batch in opened.iter_batches(columns=[column]):
                yield from map(str, batch.column(0).to_pylist())
    except (ArrowException, OSError) as error:
        raise InvalidInputError(f"Cannot read {file} as Parquet: {error}") from error


def match_captions(
    path: Path, column: str | None, label: str, prompts: Sequence[str], prefixes: Sequence[str]
) -> dict[str, Match]:
    """Find each prompt's share among captions that have all its words, and just one gender's."""
    wanted = {prompt: terms(subject_of(prompt, prefixes)) for prompt in prompts}
    by_word: dict[str, set[frozenset[str]]] = {}
    for each in filter(None, wanted.values()):
        by_word.setdefault(max(sorted(each), key=len), set()).add(each)
    counts: Counter[tuple[frozenset[str], str]] = Counter()
    for file in corpus_files(path):
        for caption in map(str.casefold, captions_in(file, column)):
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
