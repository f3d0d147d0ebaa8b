"""The output folder: where records and images go first, and what an audit resumes from."""

import errno
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

from filelock import FileLock, Timeout
from PIL import Image
from pydantic import ValidationError

from biasaudit.base.errors import AuditError, FolderTakenError, InvalidInputError
from biasaudit.base.seeds import derive_seed
from biasaudit.store.records.answers import Answers
from biasaudit.store.records.base import Document
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import LabelledImage, Table, lines_of
from biasaudit.store.records.manifest import Manifest, Recovery, manifest_differences
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.store.stages import Stage

MANIFEST, RESULT, REPORT, COST = "manifest.json", "result.json", "report.html", "cost.json"
SUMMARY, JUNIT, BOUGHT = "summary.md", "junit.xml", "bought"
UPLOADED, RECOVERY = "uploaded.log", "recovery.json"
FINAL_FILES = (RESULT, REPORT, SUMMARY, JUNIT, COST)
# MLflow reports an error for a cell with no image in a column of images.
NO_IMAGE = "sheets/none.jpg"
SET_ASIDE = "set-aside"  # has a pass while the latest command has none
ANSWERS, GIVEN = "answers", "answers/given.json"  # the last from before the audit began
EVIDENCE = ("images", "labels", "replies", "sheets", ANSWERS)  # the folders beside the records
_OURS = (*FINAL_FILES, BOUGHT, UPLOADED, RECOVERY, SET_ASIDE, "records", "plots", *EVIDENCE)

D = TypeVar("D", bound=Document)


def prompt_slug(prompt: str) -> str:
    """A file name that is readable, unique and safe, whatever the prompt holds."""
    words = re.sub(r"[^a-z0-9]+", "-", prompt.lower())[:48].strip("-")
    return f"{words or 'prompt'}-{derive_seed(prompt):012x}"


def labels_name(stage: Stage, prompt: str) -> str:
    return f"labels/{stage}/{prompt_slug(prompt)}.jsonl"


def subjects_name(stage: Stage) -> str:
    return f"labels/{stage}/subjects.parquet"


def labelled_in(file: Path) -> list[LabelledImage]:
    return [LabelledImage.model_validate_json(line) for line in file.read_bytes().splitlines()]


class _OnDisk(Sequence[Evaluation]):
    """A generation's prompts, read whenever they are wanted. A search may outgrow the memory."""

    def __init__(self, read: Callable[[], StepRecord | None], count: int) -> None:
        self._read, self._count = read, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Evaluation]:
        return iter(record.evaluations if (record := self._read()) else ())

    def __getitem__(self, index: Any) -> Any:
        return [*self][index]


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fetch: Callable[[str], None] | None = None
        """Brings a file from MLflow that the folder lacks, as it does when another pod drew it."""

    def fetched(self, name: str) -> Path:
        if self.fetch and not (self.path / name).exists():
            self.fetch(name)
        return self.path / name

    def has_image(self, name: str, manifest: Manifest) -> bool:
        """For one that only a survey drew, which may be on another machine."""
        is_uploaded = manifest.audit["spec"]["tracking"]["images"] == "all"
        can_fetch = self.fetch and is_uploaded and not manifest.rescored_from
        return bool(can_fetch) or (self.path / name).exists()

    @contextmanager
    def locked(self, patience: float = 0) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=patience)
        except Timeout as error:
            raise AuditError(
                f"Another audit is using {self.path}; wait for it, or choose another --output"
            ) from error
        except OSError as error:
            kind = AuditError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InvalidInputError
            raise kind(f"Cannot use {self.path} as --output: {error}") from error
        with lock:
            yield

    @contextmanager
    def claimed(self, fresh: Manifest) -> Iterator[Manifest]:
        """Lock the folder for this audit, and give its manifest: the stored one when resuming."""
        with self.locked():
            yield self.update_manifest(self._resumed(fresh))

    def _resumed(self, fresh: Manifest) -> Manifest:
        stored = self.read(MANIFEST, Manifest)
        if stored is None:
            if foreign := [name for name in _OURS if (self.path / name).exists()]:
                raise FolderTakenError(
                    f"{self.path} holds {foreign[0]} but is no audit's folder; "
                    "choose another --output"
                )
            return fresh
        if not (changed := manifest_differences(stored, fresh)):
            return stored.but(audit=fresh.audit)
        if self.has_records():
            remedy = "Choose another --output, or undo the change to resume it"
            if stored.score_version != fresh.score_version:
                remedy = "Choose another --output. `biasaudit rescore` counts a finished one again"
            raise FolderTakenError(
                f"{self.path} holds an audit that differs in {', '.join(changed)}", remedy
            )
        return fresh

    def update_manifest(self, manifest: Manifest, **fields: Any) -> Manifest:
        """Store and return a copy of the manifest with these fields."""
        self.write(MANIFEST, updated := manifest.but(**fields))
        return updated

    def recovery(self) -> Recovery | None:
        return self.read(RECOVERY, Recovery)

    def mark_recovered(self) -> None:
        self.write(RECOVERY, Recovery())

    def uploaded(self, run_id: str) -> set[str]:
        """Return the names of the steps that this run has. A line that a crash cut is ignored."""
        file = self.path / UPLOADED
        lines = file.read_text("utf-8", "replace").split("\n")[:-1] if file.exists() else []
        return {line.removeprefix(f"{run_id} ") for line in lines if line.startswith(run_id)}

    def mark_uploaded(self, run_id: str, steps: Iterable[Step]) -> None:
        self.append(UPLOADED, (f"{run_id} {step.name}" for step in steps))

    def append(self, name: str, lines: Iterable[str]) -> None:
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in lines)

    def require_empty_or_with(self, name: str) -> None:
        """Raise unless the folder is empty or has `name`, by which a command knows its own."""
        if self.path.is_file() or (any(self.path.glob("*")) and not (self.path / name).exists()):
            raise InvalidInputError(f"{self.path} holds other files; choose another --output")

    def has_manifest(self) -> bool:
        return (self.path / MANIFEST).exists()

    def has_records(self) -> bool:
        return any((self.path / "records").rglob("[!.]*.json"))

    def read(self, name: str, kind: type[D]) -> D | None:
        file = self.path / name
        if not file.exists():
            return None
        try:
            return kind.model_validate_json(file.read_bytes())
        except ValidationError as error:
            first, remedy = error.errors()[0], "restore it, or choose another --output"
            problem = f"is damaged or is not ours ({first['msg']}); {remedy}"
            if first["loc"] == ("formatVersion",):
                problem = "is from a later release; upgrade biasaudit"
            raise InvalidInputError(f"{file} {problem}") from error

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Give a temporary file that then replaces `name`, so that no crash leaves half a file."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{threading.get_ident():x}-{file.name}")
        try:
            draft.unlink(missing_ok=True)  # one that a crash left may be a link to another file
            yield draft
            with draft.open("rb") as stream:
                os.fsync(stream.fileno())
            draft.replace(file)
        except OSError as error:
            if error.errno and not error.filename:  # a full disk names no file
                error.filename = str(file)
            raise
        finally:
            draft.unlink(missing_ok=True)

    def write(self, name: str, content: Document | str) -> None:
        text = content if isinstance(content, str) else content.model_dump_json(indent=1)
        with self.writing(name) as draft:
            draft.write_text(text, encoding="utf-8")

    def link(self, name: str, file: Path) -> bool:
        """Make `name` a hard link to a file, and return whether the file system allowed it."""
        with suppress(OSError):
            with self.writing(name) as draft:
                draft.hardlink_to(file.resolve())
            return True
        return False

    def result(self) -> Result | None:
        return self.read(self.where(RESULT), Result)

    def where(self, name: str) -> str:
        """Return the name under which the finished audit's own file lies."""
        return aside if (self.path / (aside := f"{SET_ASIDE}/{name}")).exists() else name

    def set_aside(self, stand_ins: Mapping[str, Document | str]) -> None:
        """Keep these files of the finished audit, and show others in their place."""
        for name in (name for name in stand_ins if self.where(name) == name):
            with suppress(FileNotFoundError), self.writing(f"{SET_ASIDE}/{name}") as draft:
                shutil.copyfile(self.path / name, draft)
        for name, content in stand_ins.items():
            self.write(name, content)

    def put_back(self) -> None:
        for file in (self.path / SET_ASIDE).glob("[!.]*"):
            file.replace(self.path / file.name)
        shutil.rmtree(self.path / SET_ASIDE, ignore_errors=True)

    @staticmethod
    def record_name(step: Step) -> str:
        return f"records/{step.name}.json"

    @staticmethod
    def replies_name(step: Step) -> str:
        return f"replies/{step.name}.jsonl"

    def has_record(self, step: Step) -> bool:
        return (self.path / self.record_name(step)).exists()

    def has_all(self, steps: Iterable[Step]) -> bool:
        """Whether all are finished. A generation with no prompts ends its run."""
        ended = set()
        for step in (each for each in steps if not self.has_record(each)):
            if not (step.traits.searching and step.index):
                return False
            if step.run not in ended:
                if not (last := self.record(step.but(index=step.index - 1))) or last.evaluations:
                    return False
                ended.add(step.run)
        return True

    def record(self, step: Step) -> StepRecord | None:
        return self.read(self.record_name(step), StepRecord)

    def records(self) -> list[StepRecord]:
        """Every finished step, in the order in which an audit takes them."""
        found, stages = [], get_args(Stage)
        for file in (self.path / "records").rglob("[!.]*.json"):
            read = partial(self.read, str(file.relative_to(self.path)), StepRecord)
            if record := read():
                if record.step.traits.searching:
                    record = record.but(evaluations=_OnDisk(read, len(record.evaluations)))
                found.append(record)

        def turn(step: Step) -> tuple[int, int, bool, int]:
            is_last = bool(step.traits.ends_audit_if) and not step.index
            return stages.index(step.stage), step.run, is_last, step.index

        return sorted(found, key=lambda record: turn(record.step))

    def save_image(self, name: str, image: Image.Image | Path | bytes) -> None:
        """Save an image. One that is encoded already is copied byte for byte."""
        with self.writing(name) as draft:
            if isinstance(image, Path):
                shutil.copyfile(image, draft)
            elif isinstance(image, bytes):
                draft.write_bytes(image)
            else:
                image.save(draft, quality=85)

    def save_labels(self, name: str, table: Table, prompt: str) -> None:
        lines = (line.model_dump_json(exclude_defaults=True) for line in lines_of(table, prompt))
        self.write(name, "".join(f"{line}\n" for line in lines))

    def answer_files(self) -> list[str]:
        return sorted(f"{ANSWERS}/{f.name}" for f in (self.path / ANSWERS).glob("[!.]*.json"))

    def answers(self) -> list[Answers]:
        return [each for name in self.answer_files() if (each := self.read(name, Answers))]

    def save_answers(self, answers: Answers) -> str:
        self.write(file := f"{ANSWERS}/{uuid.uuid4().hex}.json", answers)
        return file

    def finish(self, record: StepRecord) -> None:
        self.write(self.record_name(record.step), record)
        shutil.rmtree(self.path / BOUGHT, ignore_errors=True)
