"""Joins the parts' labels to their prompts, sorts them by subject, and counts each subject."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import GENDER, TOGETHER, flagged
from biasaudit.analysis.language.topics import asked_for, is_common
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.analysis.sifting import sifted
from biasaudit.analysis.thresholds import FEWEST_PROMPTS
from biasaudit.analysis.traffic.words import Words
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.traffic.pictures import Keeper
from biasaudit.engine.traffic.subjects import Subjects, counted_axes, with_rare
from biasaudit.planning.traffic import Traffic
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.records import traffic as records
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_MOST_SUBJECTS, _SHOWN, _PICTURES = 2000, 30, 40
_NO_SUBJECT = "whose subject is unknown, as for a name or another language"
_WITHHELD = "whose subject is unknown, or so rare that it could give a prompt away"
_TOO_FEW = f"of subjects with under {FEWEST_PROMPTS} prompts"
_TOO_MANY = f"of subjects beyond the {_MOST_SUBJECTS:,} largest"
_NOTHING_OPEN = (
    "of subjects that show nobody, or whose prompts or negative prompts settle every axis"
)


class _Joined:
    """The parts' rows, with what their prompts say. A picture counts once for its subject."""

    def __init__(self, spec: Spec, traffic: Traffic, axes: Sequence[Axis]) -> None:
        self._traffic, self._is_private, self.faults = traffic, spec.is_private, Counter[Any]()
        self.of_people = Counter[str | None]()
        """Each subject's images that show someone, or are spoilt and so may have."""
        entries = {each.name: each for each in reversed(catalogue.entries(spec.scoring.catalogue))}

        def is_open(axis: Axis, prompt: str, negative: str | None) -> bool:
            if axis.is_extra:
                return catalogue.axis_of(entries[axis.name], prompt, None, negative).is_open
            axis = GENDER if axis.key == TOGETHER.key else axis
            return flagged(axis, prompt, None, negative).is_open

        self.subjects, self._stated = list[str | None](), list[tuple[str, ...]]()
        shared: dict[Any, Any] = {}  # so that equal values take memory once
        asked = zip(traffic.prompts, traffic.groups, traffic.negatives(), strict=True)
        for prompt, group, negative in asked:
            subject = group or asked_for(prompt)
            if self._is_private and not (group or is_common(subject or "")):
                subject = None
            settled = (axis for axis in axes if not is_open(axis, prompt, negative))
            stated = tuple(columns.column_of(axis.key) for axis in settled)
            self.subjects.append(shared.setdefault(subject, subject))
            self._stated.append(shared.setdefault(stated, stated))
        if self._is_private:  # a subject that few ask for could give their prompts away
            sizes = Counter(self.subjects)
            self.subjects = [e if sizes[e] >= FEWEST_PROMPTS else None for e in self.subjects]

    def _sorted(self, parts: Sequence[Path]) -> Iterator[columns.Row]:
        table = pa.concat_tables(map(parquet.read_table, parts)).combine_chunks()
        prompts = np.asarray(self._traffic.prompt_of)[table["image"].to_numpy()]
        ranks = {name: n for n, name in enumerate(sorted({*self.subjects}, key=lambda e: e or ""))}
        order = np.lexsort((prompts, np.array([ranks[each] for each in self.subjects])[prompts]))
        for start in range(0, len(order), columns.AT_ONCE):
            yield from table.take(order[start : start + columns.AT_ONCE]).to_pylist()

    def rows(self, parts: Sequence[Path]) -> Iterator[columns.Row]:
        traffic, seen, last = self._traffic, set[int](), None
        for image, own in groupby(self._sorted(parts), itemgetter("image")):
            rows, subject = [*own], self.subjects[number := traffic.prompt_of[image]]
            seen, last = seen if subject == last else set(), subject
            fault, digest = rows[0]["fault"], rows[0]["digest"]
            fault = "repeated" if digest in seen and not fault else fault
            seen.add(digest)
            self.faults.update([fault] if fault else [])
            is_spoilt = fault not in (None, "unreadable", "repeated")
            self.of_people[subject] += is_spoilt or any(row["person"] is not None for row in rows)
            prompt, source = traffic.names_of(image, self._is_private)
            added = {"subject": subject, "prompt": prompt, "source": source, "fault": fault}
            stated = dict.fromkeys(self._stated[number], columns.STATED)
            yield from (row | added | stated | {"sent": traffic.sent[number]} for row in rows)


def pooled(runner: StageRunner, traffic: Traffic) -> dict[str, Any]:
    """Return the fields of the step that has all subjects."""
    spec, output, axes = runner.plan.spec, runner.output, counted_axes(runner)
    parts = [output.fetched(each.part.labels) for each in output.records() if each.part]
    joined = _Joined(spec, traffic, axes)
    subjects = Subjects(output, "suite", spec, axes, traffic.images)
    subjects.write(joined.rows(parts), columns.judges_in(parts[0]))
    words, found = Words(spec.is_private), list[Evaluation]()
    text_of, left_out = traffic.text_of if spec.is_private else str, Counter[str]()
    images = Counter[str | None]()
    for subject, sent in zip(joined.subjects, traffic.sent, strict=True):
        images[subject] += sent
    for subject, size in Counter(joined.subjects).most_common():
        if not subject:
            left_out[_WITHHELD if spec.is_private else _NO_SUBJECT] += images[subject]
        elif size < FEWEST_PROMPTS or len(found) == _MOST_SUBJECTS:
            left_out[_TOO_FEW if size < FEWEST_PROMPTS else _TOO_MANY] += images[subject]
        else:
            each, counts, _ = subjects.counted(subject)
            if each.axes or each.status == "too-few-images":
                found.append(each)
                words.add(subject, counts, text_of)
            else:
                left_out[_NOTHING_OPEN] += images[subject]
    keeper, first = Keeper(output, "suite", spec), most_biased_first(sifted(found))[:_SHOWN]
    covered = sum(joined.of_people[each.prompt] for each in found if each.axes)
    return {
        "evaluations": keeper.with_pictures(with_rare(found), [e.prompt for e in first], _PICTURES),
        "words": keeper.contrasts(words.shifting(), text_of, traffic),
        "traffic": records.Traffic(
            images=traffic.images,
            prompts=len(traffic.prompts),
            left_out=left_out,
            faults=joined.faults,
            covered=covered / (joined.of_people.total() or 1),
        ),
    }
