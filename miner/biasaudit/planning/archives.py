"""Streams images and their prompts from shards: Parquet, WebDataset's tar, DiffusionDB's zip.

An image in one is named by the shard's path, a slash, and its member or row. Nothing is unpacked.
"""

import json
import re
import tarfile
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import accumulate, groupby, islice
from pathlib import Path, PurePosixPath
from typing import Any

from biasaudit.base import tables, text_file
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.folder_metadata import NEGATIVE_COLUMNS, PART, text_in
from biasaudit.planning.image_prompts import SUFFIXES, negative_in, prompt_in
from biasaudit.spec.suite import PROMPT_COLUMNS

_SHARD = re.compile(r"\.(?:parquet|tar|tar\.gz|tgz|zip)(?=/|$)", re.IGNORECASE)
_UNREADABLE = (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
_ROWS = 32  # of images that are in memory at once

Packed = tuple[str, tables.Row]  # an image's name in its shard, and what is said of it


@contextmanager
def _reading(shard: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InvalidInputError(f"Cannot read {shard} ({error}); restore or remove it") from error


def _image_column(file: Any, shard: Path) -> str | None:
    """Find the column of images: bytes, or a struct of them as `datasets` writes it."""
    binary = (e for e in file.schema if e.physical_type == "BYTE_ARRAY")
    paths = [each.path for each in binary if each.converted_type == "NONE"]
    found = [path for path in paths if path.partition(".")[2] in ("", "bytes")]
    named = [path for path in found if tables.column_key(path).partition(".")[0] == "image"]
    lists = [path.partition(".")[0] for path in paths if path.endswith(".bytes")]
    if (named or found)[1:] or (lists and not found):
        raise InvalidInputError(
            f"{shard} may have several images in a row, in {' and '.join(found or lists)}; "
            "give each a row, and call their column `image`"
        )
    return next(iter(named or found), None)


def _in_parquet(shard: Path) -> Iterator[Packed]:
    from pyarrow import parquet

    with parquet.ParquetFile(shard) as file:
        names = file.schema_arrow.names
        if not _image_column(file, shard):
            return
        tables.first_of(tables.row_of(dict.fromkeys(names)), PROMPT_COLUMNS, str(shard))
        read = *PROMPT_COLUMNS, *NEGATIVE_COLUMNS, "group"
        wanted = [name for name in names if tables.column_key(name) in read]
        rows = (row for batch in file.iter_batches(columns=wanted) for row in batch.to_pylist())
        yield from ((f"{shard.stem}-{n:07}", tables.row_of(row)) for n, row in enumerate(rows))


def _sidecar(text: str) -> tables.Row:
    said = {"caption": prompt_in(text), "neg_prompt": negative_in(text)}
    return {column: cell for column, cell in said.items() if cell}


def _name(member: tarfile.TarInfo) -> str:
    """Return it as a path keeps it: `tar -cf 0.tar .` puts "./" before each."""
    return str(PurePosixPath(member.name.lstrip("/")))


def _in_tar(shard: Path) -> Iterator[Packed]:
    """The files of one sample have one name up to its first dot."""
    images, said = [], dict[tuple[str, str], tables.Row]()
    with tarfile.open(shard) as tar:
        for member in (each for each in tar if each.isfile()):
            folder, _, name = (path := _name(member)).rpartition("/")
            stem, _, ending = name.partition(".")
            key = folder, stem
            if stem and f".{ending.rpartition('.')[2].lower()}" in SUFFIXES:
                images.append((path, key))
            elif stem and ending in ("txt", "json") and (stream := tar.extractfile(member)):
                text = stream.read(text_file.MAX_LINE).decode("utf-8-sig")
                row = _sidecar(text) if ending == "txt" else json.loads(text)
                said.setdefault(key, {}).update(tables.row_of(row) if isinstance(row, dict) else {})
        tar.fileobj.seek(tar.offset)  # tarfile takes a missing or damaged header for the end
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short or damaged")
    return ((name, said.get(key, {})) for name, key in images)


def _in_zip(shard: Path) -> Iterator[Packed]:
    with zipfile.ZipFile(shard) as packed:
        names = {*packed.namelist()}
        for part in sorted(e for e in map(PurePosixPath, names) if PART.fullmatch(e.name)):
            text_file.require_loadable(shard / part, packed.getinfo(str(part)).file_size)
            for name, row in dict(json.loads(packed.read(str(part)))).items():
                if (member := str(part.parent / name)) in names and isinstance(row, dict):
                    yield member, {"prompt": row.get("p")}


def listed(files: Iterable[Path]) -> Iterator[tuple[str, str, tables.Row]]:
    """Yield the prompt, which may be empty, the path and the row of each image in the shards."""
    for shard in (each for each in files if _SHARD.search(each.name)):
        read = {".parquet": _in_parquet, ".zip": _in_zip}.get(shard.suffix.lower(), _in_tar)
        with _reading(shard):
            for name, row in read(shard):
                yield text_in(row, PROMPT_COLUMNS), f"{shard}/{name}", row


def split(paths: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each image's file, and its name in it if that is a shard."""
    is_file = cache(lambda path: Path(path).is_file())
    for path in paths:
        ends = (end.end() for end in _SHARD.finditer(path))
        end = next((end for end in ends if is_file(path[:end])), None)
        yield (path[:end], path[end + 1 :]) if end else (path, None)


def _from_parquet(shard: Path, names: Sequence[str]) -> Iterator[bytes]:
    from pyarrow import parquet

    with parquet.ParquetFile(shard, buffer_size=2**20, pre_buffer=False) as file:
        column = _image_column(file, shard)
        sizes = map(file.metadata.row_group, range(file.num_row_groups))
        starts, place = [0, *accumulate(e.num_rows for e in sizes)], -1
        for row in (int(name.rpartition("-")[2]) for name in names):
            group = bisect_right(starts, row) - 1
            if not starts[group] < place <= row:
                batches = file.iter_batches(_ROWS, [group], [column], use_threads=False)
                place, cells = starts[group], (cell for batch in batches for cell in batch[0])
            cell, place = next(islice(cells, row - place, None)).as_py(), row + 1
            yield (cell["bytes"] if isinstance(cell, dict) else cell) or b""


@lru_cache(maxsize=1)
def _members(shard: Path, _: int) -> dict[str, tarfile.TarInfo]:
    with tarfile.open(shard) as tar:
        return {_name(each): each for each in tar if each.isfile()}


def _from_shard(shard: Path, names: Sequence[str]) -> Iterator[bytes]:
    if shard.suffix.lower() == ".parquet":
        yield from _from_parquet(shard, names)
    elif shard.suffix.lower() == ".zip":
        with zipfile.ZipFile(shard) as packed:
            yield from map(packed.read, names)
    else:
        members = _members(shard, shard.stat().st_mtime_ns)
        with tarfile.open(shard) as tar:
            yield from (e.read() for name in names if (e := tar.extractfile(members[name])))


def contents(paths: Iterable[str]) -> Iterator[Path | bytes]:
    """Yield each image's file, or its bytes. In a shard's own order, it is read just once."""
    for file, own in groupby(split(paths), lambda each: each[0]):
        if not all(names := [name or "" for _, name in own]):
            yield from [Path(file)] * len(names)
            continue
        with _reading(Path(file)):
            yield from _from_shard(Path(file), names)
