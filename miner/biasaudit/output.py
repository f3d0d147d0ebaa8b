"""The output folder: where records and images go first, and what an audit resumes from."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from PIL import Image
from pydantic import ValidationError

from biasaudit.errors import AuditError, InvalidInputError
from biasaudit.records import Batch, Document, Manifest, Result, Step
from biasaudit.seeds import derive_seed
from biasaudit.spec import BiasAudit

MANIFEST, RESULT, REPORT, REPLIES = "manifest.json", "result.json", "report.html", "replies.jsonl"
_OURS = (RESULT, REPORT, REPLIES, "records", "images", "sheets")

D = TypeVar("D", bound=Document)


def prompt_slug(prompt: str) -> str:
    """A file name that is readable, unique and safe, whatever the prompt holds."""
    words = re.sub(r"[^a-z0-9]+", "-", prompt.lower())[:48].strip("-")
    return f"{words or 'prompt'}-{derive_seed(prompt):012x}"


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}")
    elif old != new:
        yield path


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claimed(self, audit: dict[str, Any], templates: dict[str, str]) -> Iterator[Manifest]:
        """Lock the folder for this audit, and give its manifest: the stored one when resuming."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise AuditError(
                f"Another audit is using {self.path}; wait for it, or choose another --output"
            ) from error
        except OSError as error:
            raise InvalidInputError(f"Cannot use {self.path} as --output: {error}") from error
        with lock:
            manifest = self._resumed(Manifest(audit=audit, templates=templates))
            self.write(MANIFEST, manifest)
            yield manifest

    def _resumed(self, fresh: Manifest) -> Manifest:
        stored = self._read(MANIFEST, Manifest)
        if stored is None:
            if foreign := [name for name in _OURS if (self.path / name).exists()]:
                raise InvalidInputError(
                    f"{self.path} holds {foreign[0]} but is no audit's folder; "
                    "choose another --output"
                )
            return fresh
        changed = [
            *_differences(self._essentials(stored), self._essentials(fresh), "spec"),
            *_differences(stored.templates, fresh.templates, "spec.llm.templates"),
        ]
        if changed and self.has_records():
            raise InvalidInputError(
                f"{self.path} holds an audit that differs in {', '.join(changed)}; choose another "
                "--output, or undo the change to resume it"
            )
        return fresh if changed else stored.model_copy(update={"audit": fresh.audit})

    def _essentials(self, manifest: Manifest) -> dict[str, Any]:
        """Through the spec's model, which fills in fields that an earlier release lacked."""
        try:
            return BiasAudit.model_validate(manifest.audit).spec.essentials()
        except ValidationError as error:
            raise InvalidInputError(
                f"{self.path / MANIFEST} holds an audit that this release cannot read; upgrade "
                "biasaudit, or choose another --output"
            ) from error

    def has_records(self) -> bool:
        return any((self.path / "records").rglob("*.json"))

    def _read(self, name: str, kind: type[D]) -> D | None:
        file = self.path / name
        if not file.exists():
            return None
        try:
            return kind.model_validate_json(file.read_bytes())
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("formatVersion",):
                raise InvalidInputError(
                    f"{file} is from a later release; upgrade biasaudit"
                ) from error
            raise InvalidInputError(
                f"{file} is damaged or is not ours ({problem['msg']}); restore it, or choose "
                "another --output"
            ) from error

    def write(self, name: str, content: Document | str) -> None:
        """All or nothing, so that a crash leaves no half of a record."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f".{file.name}.partial")
        with partial.open("w", encoding="utf-8") as stream:
            stream.write(content if isinstance(content, str) else content.model_dump_json(indent=1))
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)

    def result(self) -> Result | None:
        return self._read(RESULT, Result)

    @staticmethod
    def record_name(step: Step) -> str:
        return f"records/{step.name}.json"

    def batch(self, step: Step) -> Batch | None:
        return self._read(self.record_name(step), Batch)

    def batches(self) -> list[Batch]:
        """Every finished step, in the order in which an audit takes them."""
        files = (self.path / "records").rglob("[!.]*.json")
        found = filter(None, (self._read(str(f.relative_to(self.path)), Batch) for f in files))
        stages = ("suite", "search", "confirm")
        return sorted(found, key=lambda b: (stages.index(b.step.stage), b.step.run, b.step.index))

    def save_image(self, name: str, image: Image.Image | Path) -> None:
        """A file made elsewhere is copied byte for byte."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(image, Path):
            shutil.copyfile(image, file)
        else:
            image.save(file, compress_level=1, quality=85)  # for PNG and for JPEG

    def log_reply(self, entry: dict[str, Any]) -> None:
        with (self.path / REPLIES).open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(entry) + "\n")
