"""Calls a diffusers pipeline on a batch of requests. Audits and deployments share it."""

import traceback
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any

import torch

from biasaudit.models.pipelines import system_prompts
from biasaudit.models.pipelines.cads import annealing
from biasaudit.models.protocols import ImageRequest
from biasaudit.planning.pipeline_families import KANDINSKY_2, KANDINSKY_5
from biasaudit.spec.mitigation import Cads


def alike(
    requests: Sequence[ImageRequest], kind: str, options: dict[str, Any]
) -> list[list[ImageRequest]]:
    """Split the requests, in order, into runs that may share a batch: with one system prompt.

    Kandinsky 5 attends to the padding that a longer prompt in its batch causes. Kandinsky 2 doubles
    its batch for a negative prompt, and then lacks generators. So those draw singly.
    """
    if kind == KANDINSKY_5 or (kind in KANDINSKY_2 and options.get("negative_prompt") is not None):
        return [[each] for each in requests]
    return [list(run) for _, run in groupby(requests, key=lambda each: each.system_prompt)]


def call(
    pipeline: Any, batch: Sequence[ImageRequest], options: dict[str, Any], cads: Cads | None
) -> Any:
    options = dict(options)
    for name, value in options.items():
        # Some pipelines want one of these for each prompt of a batch.
        if name.startswith(("negative_prompt", "prompt_")) and isinstance(value, str):
            options[name] = [value] * len(batch)
    prompts, seeds = [each.text for each in batch], [each.seed for each in batch]
    if (text := batch[0].system_prompt) is None:
        options["prompt"] = prompts
    else:
        options |= system_prompts.arguments(pipeline, prompts, text, options)
    # On the CPU, so that a seed gives the same noise on every device.
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    dtype = getattr(getattr(pipeline, "vae", None), "dtype", None)
    try:
        with annealing(pipeline, cads, seeds) if cads else nullcontext():
            output = pipeline(generator=generators, **options)
    except BaseException as error:
        if dtype and pipeline.vae.dtype != dtype:  # SDXL casts it back only if decoding succeeds
            traceback.clear_frames(error.__traceback__)  # their tensors may fill the device
            pipeline.vae.to(dtype=dtype)
        raise
    if type(pipeline).__name__ == KANDINSKY_5:
        output.images = output.image
    return output
