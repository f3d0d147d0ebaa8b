"""Says where an audit will run and what it will download, before any model loads."""

import logging
from collections.abc import Iterator
from pathlib import Path

import torch

from biasaudit.engine.revisions import pipeline_of
from biasaudit.models.device import choose_dtype, device_name
from biasaudit.models.weight_files import (
    Wanted,
    WeightFiles,
    announce_downloads,
    announce_fit,
    chosen_variant,
)
from biasaudit.planning import builtin
from biasaudit.planning.plan import Plan
from biasaudit.spec.section import Dtype, Pretrained
from biasaudit.spec.sources import Diffusers

log = logging.getLogger(__name__)


def announce(plan: Plan, device: torch.device, dtype: object = None) -> None:
    """`dtype` is that of a model which is already loaded."""
    if pipeline := pipeline_of(plan.spec.model, plan):
        dtype = choose_dtype(pipeline.dtype, device)
    name = "the CPU" if device.type == "cpu" else device_name(device)
    what = "model" if dtype else "embedder"
    dtype = str(dtype or plan.spec.embedder.dtype).removeprefix("torch.")
    log.info("Running on %s, with the %s in %s", name, what, dtype)
    try:
        models = list(_wanted(plan, pipeline, device))
        if announce_downloads(models):
            file = Path(pipeline.id) if pipeline and pipeline.is_checkpoint else None
            announce_fit(models, device, file.stat().st_size if file else 0)
    except Exception:  # left to the model's loader, which names the field and the remedy
        log.debug("The downloads could not be listed", exc_info=True)


def _whole(model: Pretrained, dtype: Dtype, device: torch.device) -> Wanted:
    return Wanted(WeightFiles(model), choose_dtype(dtype, device))


def _wanted(plan: Plan, pipeline: Diffusers | None, device: torch.device) -> Iterator[Wanted]:
    spec, survey = plan.spec, plan.spec.survey
    if pipeline and not (pipeline.is_checkpoint or pipeline.id.startswith(builtin.PREFIX)):
        dtype = choose_dtype(pipeline.dtype, device)
        variant = chosen_variant(pipeline, dtype)
        yield Wanted(WeightFiles.of_pipeline(pipeline), dtype, variant, pipeline.offload)
    if spec.embedder.transformers:
        yield _whole(spec.embedder.transformers, spec.embedder.dtype, device)
    written = spec.model.mitigation and spec.model.mitigation.written
    llms = (spec.llm.transformers if plan.needs_llm else None, written.llm if written else None)
    for llm in {each.id: each for each in llms if each}.values():
        yield _whole(llm, llm.dtype, device)
    if survey:
        if labeller := survey.labeller.transformers:
            yield _whole(labeller, labeller.dtype, device)
        others = (None if survey.whole_image else survey.detector, survey.diversity)
        yield from (_whole(each, "float32", device) for each in others if each)
