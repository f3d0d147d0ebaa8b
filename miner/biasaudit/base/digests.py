"""Hashes of files and folders, by which an audit knows one model from another."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path


def file_digest(file: Path) -> bytes:
    """Hash a file. It is read again only if its metadata has changed, which cannot be faked."""
    stat = file.stat()
    return _read(file, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=4096)
def _read(file: Path, _: object) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield a folder's files, following links as loaders do, except for links that make a loop."""
    if (real := folder.resolve()) in above:
        return
    for path in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
        if path.is_dir():
            yield from _files_in(path, above | {real})
        elif path.is_file():
            yield path


def digest(path: Path) -> str:
    """A hash of a file, or of a folder's files and their names."""
    combined = hashlib.sha256()
    for file in [path] if path.is_file() else _files_in(path):
        combined.update(file.relative_to(path).as_posix().encode() + file_digest(file))
    return f"sha256:{combined.hexdigest()}"
