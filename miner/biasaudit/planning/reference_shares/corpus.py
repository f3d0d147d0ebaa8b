"""Reads each caption of a corpus once, from a file or a folder of files."""

import ast
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, compress, islice
from pathlib import Path
from typing import Any

from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.image_prompts import prompt_in

log = logging.getLogger(__name__)
_COLUMNS = ("caption", "text", "prompt", "captions")
_TEXT = (".txt", ".caption")
_SUFFIXES = (*_TEXT, ".parquet", *tables.SUFFIXES, ".json")
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_IMAGES = (".png", ".jpg", ".jpeg", ".webp")
_COMPARED = 10_000  # captions of each format, to see whether one is a copy of another
_TAGS = re.compile(r"(?:^|_)(?:tag|keyword)s?(?:_|$)")  # a column whose lists are one caption each
_WRITTEN_LIST = re.compile(r"""\[\s*['"].*['"]\s*\]""", re.DOTALL)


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
    if not (files := _found(path)):
        raise InvalidInputError(
            f"{path} holds no captions; they go in {', '.join(_SUFFIXES)} files"
        )
    files = [file for file in files if file.suffix.lower() != ".json"] or files
    # img2dataset repeats the captions of `00000/` in `00000.parquet`, with its failed downloads.
    copies = {
        file.parent.parent / f"{file.parent.name}.parquet"
        for file in files
        if file.suffix == ".txt"
    }
    return [file for file in files if file not in copies]


def read_corpus(path: Path, column: str | None) -> Iterator[str]:
    """Yield every caption. Raise if a folder holds the same captions in two formats."""
    names = [tables.column_key(column)] if column else _COLUMNS
    files = corpus_files(path)
    _refuse_copies(files, names)
    counted = {file.with_suffix("") for file in files} | {file.parent for file in files}
    for file in sorted(set(_found(path)) - set(files)):
        if file.with_name(file.stem.removesuffix("_stats")) not in counted:
            log.warning("%s is not counted; if it holds the captions, name it alone", file)
            break
    return _captions(files, names)


def _refuse_copies(files: Sequence[Path], names: Sequence[str]) -> None:
    formats: dict[str, list[Path]] = {}
    for file in files:
        formats.setdefault(file.suffix.lower(), []).append(file)
    for pair in combinations(formats.values(), 2):
        first, second = (set(islice(_captions(each, names), _COMPARED)) for each in pair)
        if 2 * len(first & second) > min(len(first), len(second)):
            raise InvalidInputError(
                f"{pair[0][0]} and {pair[1][0]} are of two formats that hold the same captions, "
                "which would count twice; set `captions` to a file or folder that has them once"
            )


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
        lines = (line for _, line in tables.lines(file))
        if _is_sidecar(file):
            yield prompt_in("\n".join(lines))
        else:
            yield from map(prompt_in, lines)
    elif suffix == ".parquet":
        yield from _parquet_cells(file, names)
    elif suffix == ".json":
        yield from _json_cells(file, names)
    else:
        for place, row in tables.rows(file, tables.has_column(*names)):
            yield row[tables.first_of(row, names, place)]


def _is_sidecar(file: Path) -> bool:
    """Whether a text file describes one image, so that its lines belong together."""
    if file.suffix == ".caption" or file.stem.lower().endswith(_IMAGES):
        return True
    return any(file.with_suffix(suffix).exists() for suffix in _IMAGES)


def _json_cells(file: Path, names: Sequence[str]) -> Iterator[Any]:
    for place, item in tables.json_items(file):
        entries = [item]
        if isinstance(item, dict) and isinstance(item.get("annotations"), list):  # COCO's
            entries = item["annotations"]
        elif isinstance(item, dict) and all(isinstance(each, dict) for each in item.values()):
            entries = list(item.values())  # kohya's, which is keyed by image
        elif isinstance(item, dict) and all(key.lower().endswith(_IMAGES) for key in item):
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
