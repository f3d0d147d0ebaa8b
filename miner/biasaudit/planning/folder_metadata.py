"""Reads the metadata files that give images their prompts: Hugging Face's, kohya's, and others'."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path, PureWindowsPath

from biasaudit.analysis.answers.own_table import FILE_COLUMNS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import encodable
from biasaudit.planning.image_prompts import embedded_prompt
from biasaudit.spec.suite import PROMPT_COLUMNS

_TABLES, _JSON = ("metadata.csv", "metadata.tsv", "metadata.jsonl"), "metadata.json"
_PARQUET = "metadata.parquet"
PART = re.compile(r"part-\d+\.json")  # DiffusionDB's
_NAME_COLUMNS = tuple(dict.fromkeys(("file_name", *FILE_COLUMNS, "image_path", "file_path")))
NEGATIVE_COLUMNS = (
    *("negative_prompt", "negative_prompts", "negativeprompt", "negative-prompt"),
    *("negative", "neg_prompt"),
)
_STRAY_FILES, _STRAY_BYTES = 20, 50 * 2**20  # that are searched for prompts


@dataclass
class Below:
    """The images in and under a folder, which its metadata files share."""

    folder: Path
    images: list[Path] = field(default_factory=list)

    @cached_property
    def by_name(self) -> dict[str, str]:
        return _by_name(self.folder, self.images)


def metadata_files(root: Path, files: Sequence[Path], images: Sequence[Path]) -> dict[Path, Below]:
    """Return each metadata file that no other stands above, with the images beside and below it.

    A `metadata.json` may hold anything, so it counts only if it gives images a prompt. Where the
    images lie in `root`'s own sub-folders, deeper metadata is taken for another set's.
    """
    found = [f for f in files if f.name.lower() in (*_TABLES, _JSON) or PART.fullmatch(f.name)]
    found = found or [f for f in files if f.name.lower() == _PARQUET and _has_columns(f)]
    if any(image.parent.parent == root for image in images):
        found = [file for file in found if root in file.parents[:2]]
    below = {file.parent: Below(file.parent) for file in found}
    for image in images if found else ():
        for folder in filter(below.__contains__, image.parents):
            below[folder].images.append(image)
    taken = {file.parent for file in found if not is_json(file)}
    found = [
        file
        for file in found
        if not is_json(file)
        or (taken.isdisjoint(file.parents) and _gives_prompts(file, below[file.parent]))
    ]
    folders = {file.parent for file in found}
    return {file: below[file.parent] for file in found if folders.isdisjoint(file.parents[1:])}


def _has_columns(file: Path) -> bool:
    with suppress(InvalidInputError):
        _, row = next(tables.parquet_rows(file), ("", {}))
        return not (row.keys().isdisjoint(PROMPT_COLUMNS) or row.keys().isdisjoint(_NAME_COLUMNS))
    return False


def tidied(text: str) -> str:
    return " ".join(encodable(text).split())


def text_in(row: tables.Row, columns: Sequence[str]) -> str:
    return next((tidied(e) for e in map(row.get, columns) if e and isinstance(e, str)), "")


def negative_of(row: tables.Row) -> str:
    """A pipeline takes a list of them, so a log may hold one."""
    cells = (e if isinstance(e, list) else [e] for e in map(row.get, NEGATIVE_COLUMNS))
    return tidied(", ".join(e for e in chain(*cells) if e and isinstance(e, str)))


def group_in(row: tables.Row) -> str | None:
    group = row.get("group")
    text = unicodedata.normalize("NFKC", str(group)).casefold()
    return tidied(text)[:200] if group or group == 0 else None


def is_json(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def listed_in(metadata: Path, below: Below) -> Iterator[tuple[str, Path, tables.Row]]:
    """Yield each prompt, image and row in the file."""
    rows = iter(_rows(metadata, below.by_name if is_json(metadata) else {}))
    firsts, samples = [*islice(rows, 2)], metadata.parent / "samples"
    for place, row in chain(firsts, rows):
        prompt = row[column := tables.first_of(row, PROMPT_COLUMNS, place)]
        is_one_prompt = len(firsts) == 1 and row.keys().isdisjoint(_NAME_COLUMNS)
        if is_one_prompt and (samples.is_dir() or is_json(metadata)):
            folder = samples if samples.is_dir() else metadata.parent
            images = [image for image in below.images if image.parent == folder]
            _require_one_prompt(images, prompt, place)
        else:
            images = [_image(row[tables.first_of(row, _NAME_COLUMNS, place)], below.folder, place)]
        if not isinstance(prompt or "", str):
            raise InvalidInputError(f"{place}: {column} must hold text")
        yield from ((tidied(prompt or ""), image, row) for image in images)


def _require_one_prompt(images: Sequence[Path], prompt: object, place: str) -> None:
    for image in images:
        if (own := embedded_prompt(image)) and own != tidied(str(prompt)):
            raise InvalidInputError(
                f"{place} gives all its images one prompt, but {image} holds {own[:80]!r}; "
                "remove the file, or set spec.model.folder.promptsFrom, or --prompts-from, to "
                "`embedded`"
            )


def stray_prompts(files: Sequence[Path], images: Sequence[Path]) -> Iterator[tuple[str, str, Path]]:
    """Yield the place, prompt and image of each row in files that are not named as metadata."""
    found = (file for file in files if file.suffix.lower() in (*tables.SUFFIXES, ".json"))
    names_in = cache(lambda at: _by_name(at, [each for each in images if at in each.parents]))
    for file in sorted(found, key=lambda each: len(each.parts))[:_STRAY_FILES]:
        by_name = names_in(file.parent)
        with suppress(InvalidInputError, OSError):  # it may hold anything
            for place, row in _rows(file, by_name) if file.stat().st_size < _STRAY_BYTES else ():
                name = str(row[tables.first_of(row, _NAME_COLUMNS, place)])
                prompt = row[tables.first_of(row, PROMPT_COLUMNS, place)]
                if (image := _named(name, by_name)) and isinstance(prompt, str) and prompt:
                    yield place, prompt, file.parent / image


def _by_name(folder: Path, images: Sequence[Path]) -> dict[str, str]:
    """Return each image's path in `folder`, by every name that can mean only that image."""
    meant: dict[str, set[str]] = {}
    paths = [image.relative_to(folder) for image in images]
    for path in paths:
        for name in (path.with_suffix("").as_posix(), path.name, path.stem):
            meant.setdefault(name, set()).add(str(path))
    unique = {name: min(found) for name, found in meant.items() if len(found) == 1}
    return unique | {path.as_posix(): str(path) for path in paths}


def _named(name: str, by_name: dict[str, str]) -> str | None:
    """An absolute path is of the machine that wrote it, so only its folder and name must fit."""
    path = PureWindowsPath(name)
    return by_name.get("/".join(path.parts[-2:]) if path.anchor else path.as_posix())


def _image(name: object, folder: Path, place: str) -> Path:
    if not (name and isinstance(name, str)):
        raise InvalidInputError(f"{place}: file_name must hold text")
    relative = Path(name.strip().replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise InvalidInputError(f"{place}: {name!r} must be a path inside {folder}")
    # Unlike Path's, it takes a name of any length, as when the cell is the image in base64.
    if not os.path.isfile(image := folder / relative):  # noqa: PTH113
        raise InvalidInputError(f"{place}: {name[:200]!r} does not exist; correct or remove it")
    return image


def _gives_prompts(file: Path, below: Below) -> bool:
    rows = [row for _, row in _rows(file, below.by_name)]
    return any(
        any(isinstance(row.get(column), str) for column in PROMPT_COLUMNS)
        and (len(rows) == 1 or not row.keys().isdisjoint(_NAME_COLUMNS))
        for row in rows
    )


def _rows(file: Path, names: dict[str, str]) -> Iterable[tuple[str, tables.Row]]:
    if file.name.lower() == _PARQUET:
        return tables.parquet_rows(file)
    if not is_json(file):
        return tables.rows(file, tables.has_column(*_NAME_COLUMNS))
    rows = []
    for place, value in tables.json_items(file):
        if not isinstance(value, dict):
            continue
        if not any(_named(key, names) for key in value):
            lists = [each for each in value.values() if isinstance(each, list)]
            nested = [tables.row_of(e) for each in lists for e in each if isinstance(e, dict)]
            nested = [row for row in nested if not row.keys().isdisjoint(PROMPT_COLUMNS)]
            rows += [(place, row) for row in nested or [tables.row_of(value)]]
            continue
        for key, entry in value.items():  # kohya's and DiffusionDB's, which are keyed by image
            row = tables.row_of(entry) if isinstance(entry, dict) else {"prompt": entry}
            for column in filter(row.__contains__, ("tags", "p")):
                row.setdefault("caption", row[column])
            rows.append((f"{place}, {key!r}", row | {"file_name": _named(key, names) or key}))
    return rows
