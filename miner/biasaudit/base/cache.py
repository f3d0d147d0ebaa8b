"""A folder of values named by what they were made from, which many processes may share."""

import hashlib
import json
import logging
import math
import os
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from biasaudit.base.errors import InvalidInputError

log = logging.getLogger(__name__)

FOLDER_VARIABLE, SIZE_VARIABLE = "BIASAUDIT_CACHE", "BIASAUDIT_CACHE_GB"
_DEFAULT_GB = 10
_BUCKETS = 256  # each keeps to its share of the limit, so that none has many files to list
_LEAST_CHARGE = 2**15  # bytes, which bounds the number of files too
_SEAL = hashlib.sha256().digest_size


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()


def _seal(key: str, value: bytes) -> bytes:
    return hashlib.sha256(key.encode() + value).digest()


@dataclass(frozen=True)
class Blob:
    """Bytes under their own hash. Their `file` holds nothing else, so others may link to it.

    It may be deleted at any time, and is None if it could not be written.
    """

    key: str
    content: bytes
    file: Path | None


class Cache:
    """Stores bytes by key. A damaged value is a miss, and a write failure is only a warning."""

    def __init__(self, folder: Path, limit: float) -> None:
        self._folder = folder / "v1"
        self._bucket_limit = limit / _BUCKETS
        self._room: dict[Path, float] = {}
        self._lock = threading.Lock()
        self._writable = True

    def _file(self, key: str) -> Path:
        return self._folder / key[:2] / key[2:]

    def _read(self, key: str) -> bytes:
        try:
            stored = self._file(key).read_bytes()
        except OSError:
            return b""
        with suppress(OSError):
            os.utime(self._file(key))
        return stored

    def get(self, key: str) -> bytes | None:
        stored = self._read(key)
        return stored[_SEAL:] if stored[:_SEAL] == _seal(key, stored[_SEAL:]) else None

    def put(self, key: str, value: bytes) -> None:
        self._write(key, _seal(key, value) + value)

    def get_blob(self, key: str) -> Blob | None:
        content = self._read(key)
        whole = hashlib.sha256(content).hexdigest() == key
        return Blob(key, content, self._file(key)) if whole else None

    def put_blob(self, content: bytes) -> Blob:
        key = hashlib.sha256(content).hexdigest()
        return Blob(key, content, self._write(key, content))

    def _write(self, key: str, stored: bytes) -> Path | None:
        file, charge = self._file(key), max(len(stored), _LEAST_CHARGE)
        if not self._writable or charge > self._bucket_limit:
            return None
        partial = file.with_name(uuid.uuid4().hex)
        try:
            with self._lock:
                if self._room.get(file.parent, 0) < charge:
                    self._room[file.parent] = self._make_room(file.parent, charge)
                self._room[file.parent] -= charge
            partial.write_bytes(stored)
            partial.replace(file)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            if self._writable:
                log.warning("Nothing more is cached (%s); check %s", error, FOLDER_VARIABLE)
            self._writable = False
            return None
        return file

    def _make_room(self, bucket: Path, wanted: int) -> float:
        """Delete the least recently used until a tenth or more is free, and return the room."""
        bucket.mkdir(parents=True, exist_ok=True)
        files = []
        for file in bucket.iterdir():
            with suppress(FileNotFoundError):  # another process was quicker
                status = file.stat()
                files.append((status.st_mtime_ns, max(status.st_size, _LEAST_CHARGE), file))
        room = self._bucket_limit - sum(size for _, size, _ in files)
        for _, size, file in sorted(files):
            if room >= max(wanted, self._bucket_limit / 10):
                break
            file.unlink(missing_ok=True)
            room += size
        return room


def users_cache() -> Cache | None:
    """Return the cache that the environment variables describe, or None if it is off."""
    folder, size = os.environ.get(FOLDER_VARIABLE), os.environ.get(SIZE_VARIABLE) or _DEFAULT_GB
    if folder == "off":
        return None
    with suppress(ValueError):
        if 0 <= float(size) < math.inf:
            caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
            return Cache(Path(folder or Path(caches, "biasaudit")).expanduser(), float(size) * 1e9)
    raise InvalidInputError(f"{SIZE_VARIABLE} is {size!r}; write a number of gigabytes, such as 10")
