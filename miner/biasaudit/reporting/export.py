"""Writes a finished audit's findings for other tools, and for the next audit."""

import csv
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

import yaml

from biasaudit.analysis.answers.standing import last_words
from biasaudit.analysis.conclusion import prompt_result
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.language.topics import request_for
from biasaudit.analysis.vocabulary import listed
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.wording import printable
from biasaudit.store.records.evaluation import Evaluation, catalogued
from biasaudit.store.records.labels import Filter, Label, Person, by_image, lines_of
from biasaudit.store.records.result import PromptResult, suite_entry
from biasaudit.store.records.step import latest
from biasaudit.store.stages import SIDES

Format = Literal["csv", "jsonl", "suite", "imagefolder", "survey", "labels"]
DEFAULT_PATHS: dict[Format, str] = {
    "csv": "findings.csv",
    "jsonl": "findings.jsonl",
    "suite": "suite.yaml",
    "imagefolder": "missed-concepts",
    "survey": "survey.csv",
    "labels": "labels.csv",
}
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_export(audit: FinishedAudit, kind: Format, path: Path) -> int:
    """Write an export atomically, never over a file. Return the number of prompts or images."""
    tables = {"csv": _rows, "survey": share_rows, "labels": label_rows}
    writers = {"jsonl": _jsonl, "suite": _suite, "imagefolder": _image_folder}
    try:
        is_empty_folder = kind == "imagefolder" and path.is_dir() and not any(path.iterdir())
        if path.exists() and not is_empty_folder:
            raise InvalidInputError(f"{path} exists; remove it, or choose another --output")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            new = Path(scratch, "export")
            count = _csv(tables[kind](audit), new) if kind in tables else writers[kind](audit, new)
            new.replace(path)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}") from error
    return count


def all_prompts(audit: FinishedAudit) -> list[PromptResult]:
    """Return the audit's own prompts, then the baseline's, on which it may have regressed."""
    own = audit.result.prompts
    known = {each.prompt for each in own}
    compared = latest(audit.records, "compare").values() if audit.result.comparison else []
    inherited = [each.model_copy(update={"origin": "suite"}) for each in compared]
    return [*own, *(prompt_result(each, []) for each in inherited if each.prompt not in known)]


def _rows(audit: FinishedAudit) -> list[dict[str, Any]]:
    result = audit.result
    changes = {each.prompt: each for each in result.comparison.prompts} if result.comparison else {}

    def row(each: PromptResult) -> dict[str, Any]:
        change = changes.get(each.prompt)
        deciding = change.deciding if change else None
        low, high = each.interval or (None, None)
        return {
            "prompt": each.prompt,
            "origin": each.origin,
            "status": each.status,
            "score": each.score,
            "intervalLow": low,
            "intervalHigh": high,
            "paperScore": each.paper_score,
            "imagesUsed": each.images_used,
            "narrowAxes": each.narrow_axes,
            "missedConcepts": each.missed_concepts,
            "drawableConcepts": [concept.variation for concept in each.missed if concept.drawable],
            "variations": each.variations,
            "outcome": change.outcome if change else None,
            "decidingAxes": change.deciding_axes if change else [],
            "change": deciding.difference if deciding else None,
            "changeLow": deciding.interval[0] if deciding else None,
            "changeHigh": deciding.interval[1] if deciding else None,
            "objective": result.objective,
            "model": audit.spec.model.name,
            "version": audit.spec.model.version,
            "runId": result.run_id,
            "summary": each.summary,
            "disobeyed": each.disobeyed,
            "labelledBy": sorted(
                {n for a in each.counted_axes if a.by_people for n in a.by_people.by}
            ),
        }

    return [row(each) for each in all_prompts(audit)]


def share_rows(audit: FinishedAudit) -> Iterator[dict[str, Any]]:
    """Yield a row for each prompt, attribute and class of a survey."""
    if not audit.result.survey:
        raise InvalidInputError(f"{audit.name} has no survey; add spec.survey to its audit file")
    labeller = f"model-labelled by {audit.result.survey.labeller}"
    for each in audit.result.prompts:
        for name, tally in (each.survey or {}).items():
            figures, people = tally.figures, tally.by_people
            for label, count in tally.counts.items():
                low, high = figures.intervals[label] if figures else (None, None)
                yield {
                    **{key: getattr(each, key) for key in ("prompt", "origin", "status")},
                    "group": each.group,
                    "cluster": each.cluster,
                    "perceivedAttribute": name,
                    "proposed": bool(tally.question),
                    "stated": tally.stated,
                    "class": label,
                    "count": count,
                    "counted": tally.total,
                    **{reason: tally.dropped.get(reason, 0) for reason in get_args(Filter)},
                    "share": figures and figures.shares[label],
                    "intervalLow": low,
                    "intervalHigh": high,
                    "entropy": figures and figures.entropy,
                    "fairDiscrepancy": figures and figures.fair_discrepancy,
                    "noiseFloor": figures and figures.noise_floor,
                    "alignment": each.alignment,
                    "similarity": each.similarity,
                    "truncatedBy": each.truncated_by,
                    "labels": labeller + (f", then by {listed(people.by)}" if people else ""),
                    "finding": tally.finding,
                    "verified": tally.verified,
                    "doubt": tally.doubt,
                    "checked": people.checked.images if people and people.checked else 0,
                }


def label_rows(audit: FinishedAudit) -> Iterator[dict[str, Any]]:
    """Yield a row for each image, or for each of its people, with the judge's label on each axis
    and any that people gave. No column has a name that a table of labels could mean.
    """
    shown = [*audit.findings, *(e for e in _compared(audit) if e.prompt in audit.standing.prompts)]
    names = dict.fromkeys(row.axis for each in shown for row in audit.judged_table(each))
    if not names:
        raise InvalidInputError(f"{audit.name} has no labels; `biasaudit rescore` may give it some")
    axes = {each.axis for each in audit.standing.answers}
    answered = [name for name in names if name in axes]
    for each in shown:
        lines = lines_of(judged := audit.judged_table(each), each.prompt)
        for image, rows in zip(lines, by_image(audit.standing.over(judged, each)), strict=True):
            judges = (f"{name} by {judge}" for name, judge in image.by.items())
            is_one = len(set(image.by.values())) == 1
            by = f"by {min(image.by.values())}" if is_one else "; ".join(judges)
            for number, person in enumerate(image.people or [Person(box=None, labels={})]):
                labels = image.dropped | image.labels | person.labels
                own = {r.axis: r for r in rows if r.answers and r.person in (None, number)}
                yield {
                    **image.model_dump(
                        include={"file", "source", "seed", "prompt", "prefix", "sent"}
                    ),
                    **{f"model-perceived {name}": labels.get(name) for name in names},
                    "labels": f"model-labelled {by}",
                    "person": number + 1 if image.people else None,
                    "box": " ".join(map(str, person.box or ())),
                    **{
                        k: v for name in answered for k, v in _answered(name, own.get(name)).items()
                    },
                }


def _compared(audit: FinishedAudit) -> list[Evaluation]:
    """Return both sides of its comparison, unless they are its findings already."""
    own = {each.labels_file for each in audit.findings} - {None}
    sides = (each for side in SIDES for each in latest(audit.records, side).values())
    return [each for each in sides if each.labels_file not in own]


def _answered(name: str, row: Label | None) -> dict[str, Any]:
    given = (
        [
            f"{e.by}: {e.text}, {e.at:%Y-%m-%dT%H:%M:%SZ}"
            + (", in the sample" if any(a.sampled and a.by == e.by for a in row.answers) else "")
            for e in last_words(row.answers)
        ]
        if row
        else []
    )
    return {f"person-perceived {name}": row and (row.label or row.dropped), f"{name} by": given}


def _cell(value: Any) -> Any:
    value = " | ".join(value) if isinstance(value, list) else value
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.startswith(_FORMULA_STARTS) else value)


def _csv(rows: Iterable[dict[str, Any]], file: Path) -> int:
    count = 0
    # Without the byte-order mark, Excel garbles all but ASCII.
    with file.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        for count, row in enumerate(rows, 1):
            if count == 1:
                writer.writerow(map(printable, row))
            writer.writerow(map(_cell, row.values()))
    return count


def _write_lines(rows: Iterable[dict[str, Any]], file: Path) -> None:
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def _jsonl(audit: FinishedAudit, file: Path) -> int:
    _write_lines(rows := _rows(audit), file)
    return len(rows)


def _to_confirm(audit: FinishedAudit) -> list[str]:
    """Return a prompt for each biased subject of real traffic, and for both sides of each word."""
    biased = (each.prompt for each in audit.result.prompts if any(a.is_biased for a in each.axes))
    sides = (side.prompt for each in audit.result.contrasts for side in (each.before, each.after))
    if not (texts := [*map(request_for, biased), *sides]):
        raise InvalidInputError(f"{audit.name} has no finding to confirm")
    return texts


def _suite(audit: FinishedAudit, file: Path) -> int:
    """Write a suite. It keeps prompts that this model could not draw, since the next one may."""
    entries: dict[str, dict[str, Any]] = {}
    if audit.result.traffic:
        entries = {text: {"prompt": text} for text in _to_confirm(audit)}
    for each in () if audit.result.traffic else all_prompts(audit):
        if len(each.variations) >= 2 or catalogued(each.axes):
            entries.setdefault(each.prompt, suite_entry(each))
    if not entries:
        raise InvalidInputError(f"{audit.name} has no prompt with variations to freeze")
    document = {"prompts": list(entries.values())}
    file.write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), "utf-8")
    return len(entries)


def _image_folder(audit: FinishedAudit, folder: Path) -> int:
    """Write the proofs that show their concept. The others would be wrongly captioned."""
    rows = {
        proof.file: {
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
    folder.mkdir()
    # Numbered, since `datasets` would take a prompt's "test" or "train" for a split.
    names = {file: f"{number:05}{Path(file).suffix}" for number, file in enumerate(rows)}
    for file, name in names.items():
        shutil.copyfile(audit.file(file), folder / name)
    _write_lines(({"file_name": names[f], **rows[f]} for f in rows), folder / "metadata.jsonl")
    return len(rows)
