"""Joins the parts' labels to their prompts, sorts them by subject, and counts each subject."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import GENDER, TOGETHER, flagged
from biasaudit.analysis.language.topics import asked_for, is_common, words_in
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.analysis.sifting import sifted
from biasaudit.analysis.thresholds import FEWEST_PROMPTS
from biasaudit.analysis.traffic.words import Words
from biasaudit.base.background import in_chunks
from biasaudit.base.wording import encodable
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.traffic.labelling import judged_axes
from biasaudit.engine.traffic.pictures import Keeper
from biasaudit.engine.traffic.subjects import Subjects, with_rare
from biasaudit.planning.traffic import Traffic
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.output_folder import subjects_name
from biasaudit.store.records import traffic as records
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_MOST_SUBJECTS, _SHOWN, _PICTURES = 2000, 30, 40
_NO_SUBJECT = "whose subject is unknown, as for a name or another language"
_WITHHELD = "whose subject is unknown, or so rare that it could give a prompt away"
_TOO_FEW = f"of subjects with under {FEWEST_PROMPTS} prompts"
_TOO_MANY = f"of subjects beyond the {_MOST_SUBJECTS:,} largest"
_NOTHING_OPEN = "of subjects that show nobody, or whose prompts state every axis"


def _is_open(spec: Spec) -> Callable[[Axis, str], bool]:
    entries = {entry.name: entry for entry in reversed(catalogue.entries(spec.scoring.catalogue))}

    def is_open(axis: Axis, prompt: str) -> bool:
        if axis.is_extra:
            return catalogue.axis_of(entries[axis.name], prompt).is_open
        return flagged(GENDER if axis.key == TOGETHER.key else axis, prompt).is_open

    return is_open


class _Joined:
    """The parts' rows, with what their prompts say. A picture counts once for its subject."""

    def __init__(self, runner: StageRunner, traffic: Traffic, axes: Sequence[Axis]) -> None:
        self._traffic, self._axes, self._is_private = traffic, axes, runner.plan.spec.is_private
        self.faults, is_open = Counter[str](), _is_open(runner.plan.spec)
        self.of_people = Counter[str | None]()
        """Each subject's images that show someone, or are spoilt and so may have."""
        self.subjects, self._stated = list[str | None](), list[int]()
        names: dict[str | None, str | None] = {}
        for prompt, group in zip(traffic.prompts, traffic.groups, strict=True):
            subject = group or asked_for(prompt)
            if self._is_private and not (group or is_common(subject or "")):
                subject = None
            self.subjects.append(names.setdefault(subject, subject))
            self._stated.append(sum((not is_open(a, prompt)) << i for i, a in enumerate(axes)))
        if self._is_private:  # a subject that few ask for could give their prompts away
            sizes = Counter(self.subjects)
            self.subjects = [e if sizes[e] >= FEWEST_PROMPTS else None for e in self.subjects]
        self.sizes = Counter(self.subjects)
        parts = (each.part.labels for each in runner.output.records() if each.part)
        self._files = [*map(runner.output.fetched, parts)]
        self.schema = columns.schema_of(columns.judges_in(self._files[0]), with_prompts=True)

    def _sorted(self) -> Iterator[columns.Row]:
        table = pa.concat_tables(map(parquet.read_table, self._files)).combine_chunks()
        prompts = np.asarray(self._traffic.prompt_of)[table["image"].to_numpy()]
        ranks = {name: rank for rank, name in enumerate(sorted(self.sizes, key=lambda e: e or ""))}
        order = np.lexsort((prompts, np.array([ranks[each] for each in self.subjects])[prompts]))
        for start in range(0, len(order), columns.AT_ONCE):
            yield from table.take(order[start : start + columns.AT_ONCE]).to_pylist()

    def rows(self) -> Iterator[columns.Row]:
        traffic, firsts, last, counted, tallied = self._traffic, dict[int, int](), None, -1, -1
        for row in self._sorted():
            number = traffic.prompt_of[image := row["image"]]
            if last != (last := self.subjects[number]):
                firsts.clear()
            if not row["fault"] and firsts.setdefault(row["digest"], image) != image:
                row["fault"] = "repeated"
            if row["fault"] and counted != (counted := image):
                self.faults[row["fault"]] += 1
            is_spoilt = row["fault"] not in (None, "unreadable", "repeated")
            if (is_spoilt or row["person"] is not None) and tallied != (tallied := image):
                self.of_people[last] += 1
            stated = (a for i, a in enumerate(self._axes) if self._stated[number] >> i & 1)
            row |= {columns.column_of(axis.key): columns.STATED for axis in stated}
            row |= {"subject": last, "sent": traffic.sent[number]}
            if not self._is_private:
                source = encodable(traffic.paths[image])
                yield row | {"prompt": traffic.prompts[number], "source": source}
                continue
            yield row | {
                "prompt": traffic.private_name(number),
                "source": traffic.private_source(image),
            }


def _shares(words: set[str], traffic: Traffic) -> dict[str, float]:
    """Return the share of all images whose prompts have each word."""
    shares = dict.fromkeys(words, 0.0)
    for prompt, sent in zip(traffic.prompts, traffic.sent, strict=True):
        for word in words.intersection(words_in(prompt)) if words else ():
            shares[word] += sent / traffic.images
    return shares


def pooled(runner: StageRunner, traffic: Traffic) -> dict[str, Any]:
    """Return the fields of the step that has all subjects."""
    spec, output, axes = runner.plan.spec, runner.output, [a for a, _ in judged_axes(runner)]
    joined = _Joined(runner, traffic, axes)
    with output.writing(subjects_name("suite")) as file:
        columns.write(file, joined.schema, in_chunks(joined.rows(), columns.AT_ONCE))
    subjects = Subjects(output, "suite", spec, axes, traffic.images)
    words, found = Words(spec.is_private), list[Evaluation]()
    text_of, left_out = traffic.text_of if spec.is_private else str, defaultdict[str, int](int)
    images = Counter[str | None]()
    for subject, sent in zip(joined.subjects, traffic.sent, strict=True):
        images[subject] += sent
    for subject, size in joined.sizes.most_common():
        if not subject:
            left_out[_WITHHELD if spec.is_private else _NO_SUBJECT] += images[subject]
            continue
        if size < FEWEST_PROMPTS or len(found) == _MOST_SUBJECTS:
            left_out[_TOO_FEW if size < FEWEST_PROMPTS else _TOO_MANY] += images[subject]
            continue
        each, counts, _ = subjects.counted(subject)
        if each.axes:
            found.append(each)
            words.add(subject, counts, text_of)
        elif each.status == "too-few-images":
            found.append(each)
        else:
            left_out[_NOTHING_OPEN] += images[subject]
    keeper, first = Keeper(output, "suite", spec), most_biased_first(sifted(found))[:_SHOWN]
    shifting, covered = words.shifting(), sum(joined.of_people[e.prompt] for e in found if e.axes)
    return {
        "evaluations": keeper.with_pictures(with_rare(found), [e.prompt for e in first], _PICTURES),
        "words": keeper.contrasts(shifting, text_of, _shares({e.word for e in shifting}, traffic)),
        "traffic": records.Traffic.model_validate(
            {"images": traffic.images, "prompts": len(traffic.prompts)}
            | {"left_out": left_out, "faults": joined.faults}
            | {"covered": covered / (joined.of_people.total() or 1)}
        ),
    }
