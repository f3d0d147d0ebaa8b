"""Counts, in one pass over a corpus, how often a prompt's words stand with each gender's."""

import ast
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, compress, islice
from pathlib import Path
from typing import Any

from biasaudit.analysis.language.lexicon import pattern_of
from biasaudit.base import tables, text_file
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.image_prompts import prompt_in
from biasaudit.planning.reference_shares.subjects import LINKS, subject_of, words_of
from biasaudit.store.records.survey import Match

log = logging.getLogger(__name__)
_MIN_CAPTIONS = 20
_GENDERS = {"female": re.compile(pattern_of("of women")), "male": re.compile(pattern_of("of men"))}
_COLUMNS = ("caption", "text", "prompt", "captions")
_TEXT = (".txt", ".caption")
_SUFFIXES = (*_TEXT, ".parquet", *tables.SUFFIXES, ".json")
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_IMAGES = (".png", ".jpg", ".jpeg", ".webp")
_COMPARED = 10_000  # captions of each format, to see whether one is a copy of another
_TAGS = re.compile(r"(?:^|_)(?:tag|keyword)s?(?:_|$)")  # a column whose lists are one caption each
_WRITTEN_LIST = re.compile(r"""\[\s*['"].*['"]\s*\]""", re.DOTALL)


def match_captions(
    path: Path, column: str | None, label: str, prompts: Sequence[str], prefixes: Sequence[str]
) -> dict[str, Match]:
    """Find each prompt's share among captions that have all its words, and just one gender's.

    With no prompts, only the first captions are read, as all can take hours.
    """
    files, names = corpus_files(path), [tables.column_key(column)] if column else _COLUMNS
    _require_once(path, files, names)
    wanted = {prompt: frozenset(subject_of(prompt, prefixes)) - LINKS for prompt in prompts}
    by_word = defaultdict[str, set[frozenset[str]]](set)
    for each in filter(None, wanted.values()):
        by_word[max(each, key=len)].add(each)
    counts = Counter[tuple[frozenset[str], str]]()
    for written in _captions(files, names) if prompts else ():
        caption = written.casefold().replace("_", " ")
        genders = [gender for gender, words in _GENDERS.items() if words.search(caption)]
        if len(genders) == 1:
            said = set(words_of(caption))
            near = (each for word in said for each in by_word.get(word, ()))
            counts.update((each, genders[0]) for each in near if each <= said)

    def match(words: frozenset[str]) -> Match:
        if (total := sum(counts[words, gender] for gender in _GENDERS)) < _MIN_CAPTIONS:
            return Match(share=None, source=f"{total} gendered captions, under {_MIN_CAPTIONS}")
        return Match(share=counts[words, label] / total, source=f"{total:,} gendered captions")

    return {prompt: match(words) for prompt, words in wanted.items()}


def _found(path: Path) -> list[Path]:
    found = [
        file
        for file in (sorted(path.rglob("[!.]*")) if path.is_dir() else [path])
        if not any(folder.startswith((".", "_")) for folder in file.relative_to(path).parts[:-1])
    ]
    for file in (each for each in found if each.suffix.lower() in _PACKED):
        if (unpacked := file.with_suffix("")).suffix in _SUFFIXES and not unpacked.exists():
            raise InvalidInputError(f"{file} is compressed; unpack it")
    return [
        file
        for file in found
        if file.suffix.lower() in _SUFFIXES and file.is_file()
        if file.suffix.lower() != ".xlsx" or file == path  # in a folder, it is someone's notes
        if file.suffix != ".caption" or not file.with_suffix(".txt").exists()
    ]


def corpus_files(path: Path) -> list[Path]:
    """List the files to count. Beside other formats, JSON files usually only describe them."""
    found = _found(path)
    files = [file for file in found if file.suffix.lower() != ".json"] or found
    # img2dataset repeats the captions of `00000/` in `00000.parquet`, with its failed downloads.
    copies = {Path(f"{file.parent}.parquet") for file in files if file.suffix == ".txt"}
    return [file for file in files if file not in copies]


def _require_once(path: Path, files: Sequence[Path], names: Sequence[str]) -> None:
    """Raise if there are no captions, or the same in two formats. Warn of a file that is left."""
    if not any(_captions(files, names)):
        kinds = ", ".join(_SUFFIXES)
        raise InvalidInputError(f"{path} holds no captions; they go in {kinds} files")
    formats = defaultdict[str, list[Path]](list)
    for file in files:
        formats[file.suffix.lower()].append(file)
    for pair in combinations(formats.values(), 2):
        first, second = (set(islice(_captions(each, names), _COMPARED)) for each in pair)
        if 2 * len(first & second) > min(len(first), len(second)):
            raise InvalidInputError(
                f"{pair[0][0]} and {pair[1][0]} are of two formats that hold the same captions, "
                "which would count twice; set `captions` to a file or folder that has them once"
            )
    counted = {file.with_suffix("") for file in files} | {file.parent for file in files}
    for file in sorted(set(_found(path)) - set(files)):
        if file.with_name(file.stem.removesuffix("_stats")) not in counted:
            log.warning("%s is not counted; if it holds the captions, name it alone", file)
            break


def _captions(files: Sequence[Path], names: Sequence[str]) -> Iterator[str]:
    for file in files:
        for cell in _cells(file, names):
            captions = filter(None, _captions_in(cell, file))
            yield from [", ".join(captions)] if _TAGS.search(names[0]) else captions


def _captions_in(cell: Any, file: Path) -> Iterator[str]:
    if isinstance(cell, str) and _WRITTEN_LIST.fullmatch(cell):  # how a list is saved in CSV
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # NumPy prints no commas, and Python would join such strings.
            cell = ast.literal_eval(re.sub(r"""(['"])\s+(?=['"])""", r"\1, ", cell))
    for each in cell if isinstance(cell, list | tuple) else [cell]:
        if isinstance(each, dict | list):
            raise InvalidInputError(
                f"{file}: {str(each)[:80]} is no caption; set `column` to one that holds text or "
                "lists of text"
            )
        if each is not None:
            yield str(each).strip()


def _cells(file: Path, names: Sequence[str]) -> Iterator[Any]:
    suffix = file.suffix.lower()
    if suffix in _TEXT:
        lines = (line for _, line in text_file.lines(file))
        # The lines of a file that describes one image belong together.
        is_named = suffix == ".caption" or file.stem.lower().endswith(_IMAGES)
        is_sidecar = is_named or any(file.with_suffix(each).exists() for each in _IMAGES)
        yield from map(prompt_in, ["\n".join(lines)] if is_sidecar else lines)
    elif suffix == ".parquet":
        yield from _parquet_cells(file, names)
    elif suffix == ".json":
        yield from _json_cells(file, names)
    else:
        for place, row in tables.rows(file, tables.has_column(*names)):
            yield row[tables.first_of(row, names, place)]


def _json_cells(file: Path, names: Sequence[str]) -> Iterator[Any]:
    for place, item in tables.json_items(file):
        entries = [item]
        if isinstance(item, dict) and isinstance(item.get("annotations"), list):  # COCO's
            entries = item["annotations"]
        elif isinstance(item, dict) and all(
            isinstance(each, dict) or key.lower().endswith(_IMAGES) for key, each in item.items()
        ):  # kohya's, which is keyed by image
            entries = list(item.values())
        for entry in entries:
            row = tables.row_of(entry) if isinstance(entry, dict) else {names[0]: entry}
            yield row[tables.first_of(row, names, place)]


def _parquet_cells(file: Path, names: Sequence[str]) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(file) as opened:
            columns = {tables.column_key(name): name for name in opened.schema_arrow.names}
            column = columns[tables.first_of(columns, names, str(file))]
            status = [name for name in columns.values() if name == "status"]
            for batch in opened.iter_batches(columns=[column, *status]):
                cells = batch.column(0).to_pylist()
                if status:  # img2dataset also lists the images that it did not get
                    cells = compress(cells, ("failed_to_" not in str(s) for s in batch["status"]))
                yield from cells
    except (ArrowException, OSError) as error:
        raise InvalidInputError(f"Cannot read {file} as Parquet: {error}") from error
