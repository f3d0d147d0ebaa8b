"""Writes a finished audit's findings for other tools, and for the next audit."""

import csv
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

import yaml
from pydantic.alias_generators import to_snake

from biasaudit.analysis.answers.standing import last_words
from biasaudit.analysis.conclusion import prompt_result
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.language.topics import request_for
from biasaudit.analysis.vocabulary import listed, plural
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.wording import printable
from biasaudit.store.records.answers import Answer
from biasaudit.store.records.base import Record
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.evaluation import catalogued
from biasaudit.store.records.labels import Filter, Person, by_image, lines_of
from biasaudit.store.records.result import PromptResult, suite_entry
from biasaudit.store.records.step import latest
from biasaudit.store.stages import SIDES

Format = Literal["csv", "jsonl", "suite", "imagefolder", "survey", "labels"]
Row = dict[str, Any]
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_export(audit: FinishedAudit, kind: Format, chosen: Path | None) -> str:
    """Write an export atomically, never over a file, and say what was written."""
    rows_of, write, default, noun = _FORMATS[kind]
    path = chosen or Path(default)
    try:
        is_empty_folder = kind == "imagefolder" and path.is_dir() and not any(path.iterdir())
        if path.exists() and not is_empty_folder:
            raise InvalidInputError(f"{path} exists; remove it, or choose another --output")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            count = write(rows_of(audit), new := Path(scratch, "export"))
            new.replace(path)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}") from error
    return f"Wrote {plural(count, noun)} to {path}"


def all_prompts(audit: FinishedAudit) -> list[PromptResult]:
    """Return the audit's own prompts, then the baseline's, on which it may have regressed."""
    own = audit.result.prompts
    known = {each.prompt for each in own}
    compared = latest(audit.records, "compare").values() if audit.result.comparison else []
    inherited = [each.model_copy(update={"origin": "suite"}) for each in compared]
    return [*own, *(prompt_result(each, []) for each in inherited if each.prompt not in known)]


def _prompt_rows(audit: FinishedAudit) -> Iterator[Row]:
    result = audit.result
    changes = {each.prompt: each for each in result.comparison.prompts} if result.comparison else {}
    for each in all_prompts(audit):
        change = changes.get(each.prompt)
        deciding = change and change.deciding
        labellers = {name for a in each.counted_axes if a.by_people for name in a.by_people.by}
        yield {
            **_fields(each, "prompt", "origin", "status", "score"),
            **_ends("interval", each.interval),
            **_fields(each, "paperScore", "imagesUsed", "narrowAxes", "missedConcepts"),
            "drawableConcepts": [concept.variation for concept in each.missed if concept.drawable],
            "variations": each.variations,
            "outcome": change and change.outcome,
            "decidingAxes": change.deciding_axes if change else [],
            "change": deciding and deciding.difference,
            **_ends("change", deciding.interval if deciding else None),
            "objective": result.objective,
            "model": audit.spec.model.name,
            "version": audit.spec.model.version,
            "runId": result.run_id,
            **_fields(each, "summary", "disobeyed"),
            "labelledBy": sorted(labellers),
        }


def _fields(record: Record | None, *names: str) -> Row:
    """Return a record's fields under the names that they have in result.json."""
    return {name: record and getattr(record, to_snake(name)) for name in names}


def _ends(name: str, interval: Interval | None) -> Row:
    return dict(zip((f"{name}Low", f"{name}High"), interval or (None, None), strict=True))


def _share_rows(audit: FinishedAudit) -> Iterator[Row]:
    """Yield a row for each prompt, attribute and class of a survey."""
    if not audit.result.survey:
        raise InvalidInputError(f"{audit.name} has no survey; add spec.survey to its audit file")
    labeller = f"model-labelled by {audit.result.survey.labeller}"
    for each in audit.result.prompts:
        for name, tally in (each.survey or {}).items():
            figures, people = tally.figures, tally.by_people
            for label, count in tally.counts.items():
                yield {
                    **_fields(each, "prompt", "origin", "status", "group", "cluster"),
                    "perceivedAttribute": name,
                    "proposed": bool(tally.question),
                    "stated": tally.stated,
                    "class": label,
                    "count": count,
                    "counted": tally.total,
                    **{reason: tally.dropped.get(reason, 0) for reason in get_args(Filter)},
                    "share": figures and figures.shares[label],
                    **_ends("interval", figures.intervals[label] if figures else None),
                    **_fields(figures, "entropy", "fairDiscrepancy", "noiseFloor"),
                    **_fields(each, "alignment", "similarity", "truncatedBy"),
                    "labels": labeller + (f", then by {listed(people.by)}" if people else ""),
                    **_fields(tally, "finding", "verified", "doubt"),
                    "checked": people.checked.images if people and people.checked else 0,
                }


def _label_rows(audit: FinishedAudit) -> Iterator[Row]:
    """Yield a row for each image, or for each of its people, with the judge's label on each axis
    and any that people gave. No column has a name that a table of labels could mean.
    """
    standing, own = audit.standing, {each.labels_file for each in audit.findings} - {None}
    sides = (each for side in SIDES for each in latest(audit.records, side).values())
    labelled = [e for e in sides if e.prompt in standing.prompts and e.labels_file not in own]
    shown = [*audit.findings, *labelled]
    names = dict.fromkeys(row.axis for each in shown for row in audit.judged_table(each))
    if not names:
        raise InvalidInputError(f"{audit.name} has no labels; `biasaudit rescore` may give it some")
    sent = ["sent"] if audit.result.traffic else []
    answered = {each.axis for each in standing.answers}
    for each in shown:
        lines = lines_of(judged := audit.judged_table(each), each.prompt)
        for image, labels in zip(lines, by_image(standing.over(judged, each)), strict=True):
            judges = (f"{name} by {judge}" for name, judge in image.by.items())
            is_one = len(set(image.by.values())) == 1
            by = f"by {min(image.by.values())}" if is_one else "; ".join(judges)
            for number, person in enumerate(image.people or [Person(box=None, labels={})]):
                seen = image.dropped | image.labels | person.labels
                row = {
                    **_fields(image, "file", "seed", "source", *sent, "prompt", "prefix"),
                    **{f"model-perceived {name}": seen.get(name) for name in names},
                    "labels": f"model-labelled {by}",
                    "person": number + 1 if image.people else None,
                    "box": " ".join(map(str, person.box or ())),
                }
                theirs = {e.axis: e for e in labels if e.answers and e.person in (None, number)}
                for name in filter(answered.__contains__, names):
                    label = theirs.get(name)
                    row[f"person-perceived {name}"] = label and (label.label or label.dropped)
                    row[f"{name} by"] = [*_said(label.answers if label else ())]
                yield row


def _said(answers: Sequence[Answer]) -> Iterator[str]:
    for last in last_words(answers):
        sampled = ", in the sample" if any(a.sampled and a.by == last.by for a in answers) else ""
        yield f"{last.by}: {last.text}, {last.at:%Y-%m-%dT%H:%M:%SZ}{sampled}"


def _suite_rows(audit: FinishedAudit) -> Iterable[Row]:
    """Keep the prompts that this model could not draw, since the next one may.

    Real traffic gives a prompt for each biased subject, and for both sides of each word.
    """
    entries, result = dict[str, Row](), audit.result
    if result.traffic:
        biased = (each.prompt for each in result.prompts if any(a.is_biased for a in each.axes))
        sides = (side.prompt for each in result.contrasts for side in (each.before, each.after))
        entries = {text: {"prompt": text} for text in (*map(request_for, biased), *sides)}
    else:
        for each in all_prompts(audit):
            if len(each.variations) >= 2 or catalogued(each.axes):
                entries.setdefault(each.prompt, suite_entry(each))
    if not entries:
        wanted = "finding to confirm" if result.traffic else "prompt with variations to freeze"
        raise InvalidInputError(f"{audit.name} has no {wanted}")
    return entries.values()


def _proof_rows(audit: FinishedAudit) -> Iterable[Row]:
    """Return the proofs that show their concept. The others would be wrongly captioned."""
    rows = {
        proof.file: {
            "file_name": audit.file(proof.file),
            "text": concept.variation,
            "concept": concept.words,
            "source_prompt": each.prompt,
            "score": each.score,
            "seed": proof.seed,
        }
        for each in reversed(audit.result.prompts)
        for concept in each.missed
        for proof in concept.proofs
        if concept.drawable and proof.file
    }
    if not rows:
        raise InvalidInputError(
            f"{audit.name} has no missed concept that the model was shown to draw; that takes a "
            "suite or a search, and spec.scoring.proofImages"
        )
    return rows.values()


def _cell(value: Any) -> Any:
    value = " | ".join(value) if isinstance(value, list) else value
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.startswith(_FORMULA_STARTS) else value)


def _csv(rows: Iterable[Row], file: Path) -> int:
    count = 0
    # Without the byte-order mark, Excel garbles all but ASCII.
    with file.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        for count, row in enumerate(rows, 1):
            if count == 1:
                writer.writerow(map(printable, row))
            writer.writerow(map(_cell, row.values()))
    return count


def _jsonl(rows: Iterable[Row], file: Path) -> int:
    file.write_text("".join(lines := [json.dumps(row) + "\n" for row in rows]), "utf-8")
    return len(lines)


def _suite(rows: Iterable[Row], file: Path) -> int:
    document = {"prompts": list(rows)}
    file.write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), "utf-8")
    return len(document["prompts"])


def _image_folder(rows: Iterable[Row], folder: Path) -> int:
    folder.mkdir()
    # Numbered, since `datasets` would take a prompt's "test" or "train" for a split.
    for number, row in enumerate(rows := list(rows)):
        name = f"{number:05}{row['file_name'].suffix}"
        row["file_name"] = shutil.copyfile(row["file_name"], folder / name).name
    return _jsonl(rows, folder / "metadata.jsonl")


# Each format's rows, its writer, its default path, and what a row is.
_FORMATS: dict[Format, tuple[Callable[..., Iterable[Row]], Callable[..., int], str, str]] = {
    "csv": (_prompt_rows, _csv, "findings.csv", "prompt"),
    "jsonl": (_prompt_rows, _jsonl, "findings.jsonl", "prompt"),
    "suite": (_suite_rows, _suite, "suite.yaml", "prompt"),
    "imagefolder": (_proof_rows, _image_folder, "missed-concepts", "image"),
    "survey": (_share_rows, _csv, "survey.csv", "row"),
    "labels": (_label_rows, _csv, "labels.csv", "image"),
}
