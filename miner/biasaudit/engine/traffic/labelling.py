"""Streams the traffic's images past the judges, and writes each part's labels."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import ETHNICITY, GENDER, PEOPLES_AXES, TOGETHER, surveyed_axes
from biasaudit.base.background import ahead, in_chunks
from biasaudit.engine.evaluation.axes import wanted_axes
from biasaudit.engine.evaluation.checker import unchecked
from biasaudit.engine.evaluation.sampling import Sample, flaw_of
from biasaudit.engine.evaluation.table import labelled, name_of
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Judge
from biasaudit.models.sources.folder_source import read_picture
from biasaudit.planning import archives
from biasaudit.planning.traffic import Traffic
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.images import pixel_digest
from biasaudit.store.records.base import Fault, StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Label
from biasaudit.store.records.step import Step
from biasaudit.store.records.traffic import Part

_LABELLED_AT_ONCE = 256  # images, of which only the embeddings and the files' bytes are held


class Decoded(NamedTuple):
    content: Path | bytes
    image: Image.Image | None
    fault: Fault | None
    digest: int | None


def decoded(paths: Sequence[str]) -> Iterator[Decoded]:
    def decode(each: tuple[Path | bytes, str]) -> Decoded:
        if not (image := (picture := read_picture(*each)).image):
            return Decoded(each[0], None, picture.fault, None)
        digest = int.from_bytes(pixel_digest(image)[:8], signed=True)
        return Decoded(each[0], image, flaw_of(image), digest)

    return ahead(decode, zip(archives.contents(paths), paths, strict=True))


def _unsurveyed(spec: Spec) -> Iterator[Axis]:
    """Yield the axes of people, and those of the catalogue that the audit names or adds."""
    scoring, named = spec.scoring, ",".join([*spec.gate.max_share, spec.scoring.focus or ""])
    wanted = wanted_axes(scoring.focus) if spec.scores else []
    yield from (a for a in PEOPLES_AXES if a in wanted or spec.gate.limit_on(a.name))
    for entry in catalogue.entries(scoring.catalogue):
        is_named = any(catalogue.is_named(entry, name) for name in catalogue.parts_of(named))
        if (is_named or entry in scoring.catalogue.axes) and {*entry.of} & {"any", "person"}:
            is_built_in = entry.name == ETHNICITY.name
            yield ETHNICITY.but(catalogued=True) if is_built_in else catalogue.axis_of(entry)


def judged_axes(runner: StageRunner) -> list[tuple[Axis, Judge]]:
    """Return each axis with its judge. No examples can be drawn, so only our benchmark vouches."""
    spec, models, found = runner.plan.spec, runner.models, dict[str, tuple[Axis, Judge]]()
    embed = runner.sampler(models.source, spec).embed
    own: Judge = EmbedderJudge(models.embedder, embed, spec.scoring.backend)
    surveyed = surveyed_axes(spec.survey) if spec.survey else []
    for axis in (*surveyed, *_unsurveyed(spec)):
        by_labeller = axis in surveyed or bool(spec.survey and spec.survey.judges_axes)
        judge = models.labeller if by_labeller and models.labeller else own
        axis = unchecked(axis, judge.provenance["id"]).but(by_labeller=by_labeller, examples=[])
        found.setdefault(axis.key, (axis, judge))
    if gender := found.get(GENDER.key):
        taken = {"verified": gender[0].verified, "by_labeller": gender[0].by_labeller}
        found[TOGETHER.key] = TOGETHER.but(**taken), gender[1]
    return [*found.values()]


class Labeller:
    def __init__(self, runner: StageRunner, traffic: Traffic) -> None:
        self._runner, self._traffic = runner, traffic
        self._sampler = runner.sampler(runner.models.source, runner.plan.spec)

    @cached_property
    def _axes(self) -> list[tuple[Axis, Judge]]:
        return judged_axes(self._runner)

    def part(self, step: Step) -> dict[str, Any]:
        numbers, name = self._traffic.parts[step.index], f"labels/{step.name}.parquet"
        images = zip(
            numbers, decoded(self._traffic.paths[numbers.start : numbers.stop]), strict=True
        )
        rows = []
        while some := self._rows(islice(images, _LABELLED_AT_ONCE)):
            rows += some
        schema = columns.schema_of({axis.key: name_of(judge) for axis, judge in self._axes})
        with self._runner.output.writing(name) as file:
            columns.write(file, schema, [rows])
        return {"part": Part(images=len(numbers), labels=name)}

    def _rows(self, images: Iterator[tuple[int, Decoded]]) -> list[columns.Row]:
        traffic, sample, known = self._traffic, Sample("", ""), []
        for batch in in_chunks(images, self._sampler.batch_size):
            usable = (
                (e.image, e.content, traffic.prompts[traffic.prompt_of[number]])
                for number, e in batch
                if e.image and not e.fault
            )
            sample.shots += self._sampler.shots([*usable])
            sample.images += [StoredImage(fault=each.fault) for _, each in batch]
            known += [(number, each.digest) for number, each in batch]
            self._runner.listeners.on_images(len(batch))
        labels = {id(image): list[Label]() for image in sample.images}
        with spending("label"):
            for judge in {id(judge): judge for _, judge in self._axes}.values():
                for row in labelled(judge, sample, [a for a, e in self._axes if e is judge], ""):
                    labels[id(row.image)].append(row)
        own = zip(labels.values(), known, strict=True)
        return [row for rows, each in own for row in columns.rows_of(rows, *each)]
