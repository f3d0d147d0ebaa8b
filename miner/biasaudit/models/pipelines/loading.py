"""Loads a diffusers pipeline and its LoRA weights, and refuses what diffusers only warns of."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import diffusers
import torch
import transformers

from biasaudit.models.pipelines.checkpoint import parts_in
from biasaudit.models.pipelines.locating import lora_file, prior_of
from biasaudit.models.weight_files import WeightFiles
from biasaudit.models.weights import file_of, loading
from biasaudit.spec.sources import Diffusers

# By quantisation method: the module that it needs, and the package that has that.
_QUANTISERS = {
    "auto-round": ("auto_round", "auto-round"),
    "bitsandbytes": ("bitsandbytes", "bitsandbytes"),
    "modelopt": ("modelopt", "nvidia-modelopt"),
    "quanto": ("optimum", "optimum-quanto"),
    "sdnq": ("sdnq", "sdnq"),
    "torchao": ("torchao", "torchao"),
}


def _require_packages(files: WeightFiles, spec: Diffusers) -> None:
    """Check before the download. Without a GPU, diffusers would name only the lack of one."""
    if not (hasattr(diffusers, kind := str(files.index["_class_name"])) or spec.trust_remote_code):
        raise ValueError(
            f"diffusers {diffusers.__version__} has no {kind}; upgrade diffusers, or set "
            f"{spec.field}.trustRemoteCode to run the model's own code"
        )
    for part in files.parts:
        if (name := f"{part}/config.json") in files.names:
            config = json.loads(file_of(files.model, name).read_bytes())
            method = (config.get("quantization_config") or {}).get("quant_method")
            if method in _QUANTISERS and not find_spec(_QUANTISERS[method][0]):
                remedy = f"run `pip install {_QUANTISERS[method][1]}`"
                raise ValueError(f"its {part} is quantised, which needs a package; {remedy}")


def load_pipeline(spec: Diffusers, dtype: torch.dtype) -> Any:
    """Load a located pipeline. A checkpoint's parts take the place of those of its base."""
    diffusers.utils.logging.disable_progress_bar()  # it would write its bars into log files too
    load = partial(
        diffusers.DiffusionPipeline.from_pretrained,
        dtype=dtype,
        use_safetensors=None if spec.allow_pickle else True,
        trust_remote_code=spec.trust_remote_code,
    )
    with loading(spec.id_field, spec.id), _transformers_warnings():
        files = WeightFiles.of_pipeline(source := spec.base or spec)
        _require_packages(files, spec)
        prior = prior_of(files)
        parts = parts_in(spec, files, dtype) if spec.base else {}
        pipeline = load(source.id, revision=source.revision, variant=spec.variant, **parts)
        if prior:  # apart, as diffusers would ask it for the decoder's revision and variant
            offered = spec.variant and WeightFiles.of_pipeline(prior).offers(spec.variant)
            pipeline = joined(pipeline, load(prior.id, variant=spec.variant if offered else None))
        for part, module in pipeline.components.items():
            weights = module.named_parameters() if isinstance(module, torch.nn.Module) else ()
            if lacking := [name for name, weight in weights if weight.is_meta]:
                raise ValueError(f"it lacks {part}.{lacking[0]}; use a complete checkpoint")
    _apply_loras(pipeline, spec)
    return pipeline


def joined(decoder: Any, prior: Any) -> Any:
    kind = type(decoder).__name__.replace("Pipeline", "CombinedPipeline")
    parts = {f"prior_{name}": part for name, part in prior.components.items()}
    return getattr(diffusers, kind)(**decoder.components, **parts)


@contextmanager
def _transformers_warnings() -> Iterator[None]:
    """Show transformers' warnings, the only sign that missing weights were filled in at random."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(min(level, logging.WARNING))
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def _apply_loras(pipeline: Any, spec: Diffusers) -> None:
    names = [f"lora{index}" for index in range(len(spec.loras))]
    for index, (name, lora) in enumerate(zip(names, spec.loras, strict=True)):
        with loading(spec.lora_field(index), lora.id):
            if not hasattr(pipeline, "load_lora_weights"):
                raise ValueError(f"{type(pipeline).__name__} takes no LoRA weights")
            file = lora_file(lora)
            pipeline.load_lora_weights(str(file.parent), weight_name=file.name, adapter_name=name)
            # diffusers only warns when no weight fits, and the base model would be audited instead.
            if not any(name in loaded for loaded in pipeline.get_list_adapters().values()):
                raise ValueError("nothing in it fits this pipeline")
    if names:
        pipeline.set_adapters(names, [lora.scale for lora in spec.loras])
