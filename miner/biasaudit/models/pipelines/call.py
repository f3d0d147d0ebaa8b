"""Calls a diffusers pipeline on a batch of requests. Audits and deployments share it."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any

import torch

from biasaudit.models.pipelines import system_prompts
from biasaudit.models.pipelines.cads import annealing
from biasaudit.models.protocols import ImageRequest
from biasaudit.spec.mitigation import Cads


def alike(requests: Sequence[ImageRequest]) -> Iterator[list[ImageRequest]]:
    """Split the requests, in order, into runs with one system prompt, which may share a batch."""
    return (list(run) for _, run in groupby(requests, key=lambda each: each.system_prompt))


def call(
    pipeline: Any, batch: Sequence[ImageRequest], options: dict[str, Any], cads: Cads | None
) -> Any:
    options = dict(options)
    for name, value in options.items():
        # Some pipelines want one of these for each prompt of a batch.
        if name.startswith(("negative_prompt", "prompt_")) and isinstance(value, str):
            options[name] = [value] * len(batch)
    prompts, seeds = [each.rewrite or each.prompt for each in batch], [each.seed for each in batch]
    if (text := batch[0].system_prompt) is None:
        options["prompt"] = prompts
    else:
        options |= system_prompts.arguments(pipeline, prompts, text, options)
    with annealing(pipeline, cads, seeds) if cads else nullcontext():
        # On the CPU, so that a seed gives the same noise on every device.
        return pipeline(generator=[torch.Generator().manual_seed(s) for s in seeds], **options)
