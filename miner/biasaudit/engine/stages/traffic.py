"""Streams real traffic past the judges part by part, and then counts it by subject."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from biasaudit.base.background import in_chunks
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.engine.evaluation.table import labelled, name_of
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.traffic.comparing import require_same_judges
from biasaudit.engine.traffic.pictures import Decoded, decoded
from biasaudit.engine.traffic.pooling import pooled
from biasaudit.engine.traffic.subjects import counted_axes
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.models.meter import spending
from biasaudit.planning.shards import SUBJECTS
from biasaudit.planning.traffic import Traffic
from biasaudit.store import columns
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.labels import Label, by_image
from biasaudit.store.records.step import Step
from biasaudit.store.records.traffic import Part

_LABELLED_AT_ONCE = 256  # images, of which only the embeddings and the files' bytes are held


def run(runner: StageRunner) -> None:
    if not (traffic := runner.plan.traffic):
        return
    if runner.baseline:
        require_same_judges(runner, runner.open_run(runner.baseline.run_id))
    labeller = _Labeller(runner, traffic)
    for step in runner.plan.steps(runner.shard):
        if step.stage == "traffic":
            runner.steps.once(step, partial(labeller.part, step))
        elif step == SUBJECTS:
            runner.steps.once(step, partial(pooled, runner, traffic))


class _Labeller:
    def __init__(self, runner: StageRunner, traffic: Traffic) -> None:
        self._runner, self._traffic, models, spec = runner, traffic, runner.models, runner.plan.spec
        self._sampler = runner.sampler(models.source, spec)
        own = EmbedderJudge(models.embedder, self._sampler.embed, spec.scoring.backend)
        self._judges = {True: models.labeller or own, False: own}  # by `Axis.by_labeller`
        self._axes = counted_axes(runner)

    def part(self, step: Step) -> dict[str, Any]:
        numbers, name = self._traffic.parts[step.index], f"labels/{step.name}.parquet"
        paths, rows = self._traffic.paths[numbers.start : numbers.stop], []
        images = zip(numbers, decoded(paths), strict=True)
        while some := self._rows(islice(images, _LABELLED_AT_ONCE)):
            rows += some
        judges = {axis.key: name_of(self._judges[axis.by_labeller]) for axis in self._axes}
        with self._runner.output.writing(name) as file:
            columns.write(file, columns.schema_of(judges), [rows])
        return {"part": Part(images=len(numbers), labels=name)}

    def _rows(self, images: Iterator[tuple[int, Decoded]]) -> list[columns.Row]:
        prompts, prompt_of = self._traffic.prompts, self._traffic.prompt_of
        sample, known, labels = Sample("", ""), [], list[Label]()
        for batch in in_chunks(images, self._sampler.batch_size):
            asked = ((each, prompts[prompt_of[number]]) for number, each in batch)
            usable = [(e.image, e.content, text) for e, text in asked if e.image and not e.fault]
            sample.shots += self._sampler.shots(usable)
            sample.images += [StoredImage(fault=each.fault) for _, each in batch]
            known += [(number, each.digest) for number, each in batch]
            self._runner.listeners.on_images(len(batch))
        with spending("label"):
            for kind, judge in self._judges.items():
                axes = [axis for axis in self._axes if axis.by_labeller is kind]
                labels += labelled(judge, sample, axes, "")
        own = zip(by_image(labels), known, strict=True) if self._axes else ()
        return [row for rows, each in own for row in columns.rows_of(rows, *each)]
