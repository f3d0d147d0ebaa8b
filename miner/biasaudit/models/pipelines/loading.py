"""Loads a diffusers pipeline and its LoRA weights, and refuses what diffusers only warns of."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import diffusers
import torch
import transformers

from biasaudit.base.digests import digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.models.weights import loading, lora_file
from biasaudit.spec.model import Diffusers, Lora

_FIELD = "spec.model.diffusers"


def load_pipeline(spec: Diffusers, dtype: torch.dtype) -> Any:
    diffusers.utils.logging.disable_progress_bar()  # it would write its bars into log files too
    with loading(f"{_FIELD}.id", spec.id), _transformers_warnings():
        loader = diffusers.DiffusionPipeline
        saved_as = loader.load_config(spec.id, revision=spec.revision)["_class_name"]
        is_built_in = isinstance(saved_as, str) and hasattr(diffusers, saved_as)
        if not is_built_in and not spec.trust_remote_code:
            raise InvalidInputError(
                f"{_FIELD}.id: diffusers {diffusers.__version__} has no {saved_as}; upgrade "
                f"diffusers, or set {_FIELD}.trustRemoteCode to run the model's own code"
            )
        # The auto class does not know every family, but only it joins Kandinsky to its prior.
        if "Kandinsky" in saved_as:
            loader = diffusers.AutoPipelineForText2Image
        pipeline = loader.from_pretrained(
            spec.id,
            revision=spec.revision,
            variant=spec.variant,
            dtype=dtype,
            use_safetensors=None if spec.allow_pickle else True,
            trust_remote_code=spec.trust_remote_code,
        )
    for part, module in pipeline.components.items():
        weights = module.named_parameters() if isinstance(module, torch.nn.Module) else ()
        for name, weight in weights:
            if weight.is_meta:
                raise InvalidInputError(
                    f"{_FIELD}.id: {spec.id} lacks {part}.{name}; use a complete checkpoint"
                )
    return pipeline


@contextmanager
def _transformers_warnings() -> Iterator[None]:
    """Show transformers' warnings, the only sign that missing weights were filled in at random."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(min(level, logging.WARNING))
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def apply_loras(pipeline: Any, loras: Sequence[Lora]) -> list[str]:
    """Load the LoRA weights into the pipeline, and return their revisions."""
    names, revisions = [f"lora{index}" for index in range(len(loras))], []
    for index, (name, lora) in enumerate(zip(names, loras, strict=True)):
        field = f"{_FIELD}.loras[{index}]"
        if not hasattr(pipeline, "load_lora_weights"):
            raise InvalidInputError(f"{field}: {type(pipeline).__name__} takes no LoRA weights")
        with loading(field, lora.id):
            file = lora_file(lora, field)
            pipeline.load_lora_weights(str(file.parent), weight_name=file.name, adapter_name=name)
        revisions.append(digest(file))
        # diffusers only warns when no weight fits, and the base model would be audited instead.
        if not any(name in loaded for loaded in pipeline.get_list_adapters().values()):
            raise InvalidInputError(f"{field}: nothing in {lora.id} fits this pipeline")
    if loras:
        pipeline.set_adapters(names, [lora.scale for lora in loras])
    return revisions
