"""Draws images with a diffusers text-to-image pipeline."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
from huggingface_hub import snapshot_download
from PIL import Image

from biasaudit import builtin
from biasaudit.errors import AuditError, InvalidInputError
from biasaudit.models.device import choose_dtype
from biasaudit.models.pipeline_options import effective_options
from biasaudit.models.protocols import ImageRequest, Picture
from biasaudit.models.weights import digest, loading, revision_of
from biasaudit.spec import Diffusers, Lora

log = logging.getLogger(__name__)

_FIELD = "spec.model.diffusers"
_NAN_ADVICE = f"set {_FIELD}.dtype to bfloat16 or float32, or check the weights"
_HOPELESS_AFTER = 64  # images, if every one of them is NaN
_FILTER_FLAGS = ("nsfw_content_detected", "nsfw_detected", "watermark_detected")


class DiffusersSource:
    def __init__(self, spec: Diffusers, device: torch.device) -> None:
        self._options: dict[str, Any] = dict(spec.options)
        located = spec
        if spec.id.startswith(builtin.PREFIX):
            located = spec.model_copy(update={"id": str(builtin.model_folder(spec.id))})
            self._options = builtin.PIPELINE_OPTIONS | self._options
        revision = revision_of(located, f"{_FIELD}.id", "model_index.json")
        dtype = choose_dtype(spec.dtype, device)
        self._pipeline = _load_pipeline(located, dtype)
        options = effective_options(self._pipeline, self._options)
        loras = _apply_loras(self._pipeline, spec.loras)
        self._pipeline.to(device).set_progress_bar_config(disable=True)
        self._batch_size = spec.batch_size
        self._drawn = self._nans = 0
        self.provenance = {
            "id": spec.id,
            "revision": "+".join([revision, *loras]),
            "pipeline": type(self._pipeline).__name__,
            "scheduler": type(getattr(self._pipeline, "scheduler", None)).__name__,
            "dtype": str(dtype),
            "options": options,
        }

    def stock(self, prompt: str) -> None:
        return None

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for start in range(0, len(requests), self._batch_size):
            output = self._call(requests[start : start + self._batch_size])
            flags = [f for name in _FILTER_FLAGS if (f := getattr(output, name, None)) is not None]
            for index, pixels in enumerate(output.images):
                yield self._picture(np.asarray(pixels), any(flag[index] for flag in flags))

    def _call(self, requests: Sequence[ImageRequest]) -> Any:
        options = dict(self._options)
        for name, value in options.items():
            # Some pipelines want one of these for each prompt of a batch.
            if name.startswith(("negative_prompt", "prompt_")) and isinstance(value, str):
                options[name] = [value] * len(requests)
        try:
            return self._pipeline(
                prompt=[request.prompt for request in requests],
                # On the CPU, so that a seed gives the same noise on every device.
                generator=[torch.Generator().manual_seed(request.seed) for request in requests],
                output_type="np",  # floats: in 8 bits, a NaN would pass for black
                **options,
            )
        except (ValueError, TypeError, ZeroDivisionError) as error:
            raise InvalidInputError(
                f"{_FIELD}.options: the pipeline refused them: {error}"
            ) from error

    def _picture(self, pixels: np.ndarray, filtered: bool) -> Picture:
        self._drawn += 1
        if not np.isfinite(pixels).all():
            self._nans += 1
            if self._nans == 1:
                log.warning("The pipeline drew NaN, which is left out; %s", _NAN_ADVICE)
            if self._nans == self._drawn == _HOPELESS_AFTER:
                raise AuditError(f"The first {self._nans} images were all NaN; {_NAN_ADVICE}")
            return Picture(None, "nan")
        if filtered:
            return Picture(None, "filtered")
        return Picture(
            Image.fromarray((pixels.clip(0, 1) * 255).round().astype(np.uint8)).convert("RGB")
        )


def _load_pipeline(spec: Diffusers, dtype: torch.dtype) -> Any:
    diffusers.utils.logging.disable_progress_bar()  # it would write its bars into log files too
    with loading(f"{_FIELD}.id", spec.id):
        # The auto class does not know every family, but only it joins Kandinsky to its prior.
        saved_as = diffusers.DiffusionPipeline.load_config(spec.id, revision=spec.revision)[
            "_class_name"
        ]
        loader = (
            diffusers.AutoPipelineForText2Image
            if "Kandinsky" in saved_as
            else diffusers.DiffusionPipeline
        )
        return loader.from_pretrained(
            spec.id,
            revision=spec.revision,
            variant=spec.variant,
            dtype=dtype,
            use_safetensors=True,
        )


def _apply_loras(pipeline: Any, loras: Sequence[Lora]) -> list[str]:
    """Returns their revisions."""
    names, revisions = [f"lora{index}" for index in range(len(loras))], []
    for index, (name, lora) in enumerate(zip(names, loras, strict=True)):
        field = f"{_FIELD}.loras[{index}]"
        if not hasattr(pipeline, "load_lora_weights"):
            raise InvalidInputError(f"{field}: {type(pipeline).__name__} takes no LoRA weights")
        with loading(field, lora.id):
            file = _lora_file(lora, field)
            pipeline.load_lora_weights(str(file.parent), weight_name=file.name, adapter_name=name)
        revisions.append(digest(file))
        # diffusers only warns when no weight fits, and the base model would be audited instead.
        if not any(name in loaded for loaded in pipeline.get_list_adapters().values()):
            raise InvalidInputError(f"{field}: nothing in {lora.id} fits this pipeline")
    if loras:
        pipeline.set_adapters(names, [lora.scale for lora in loras])
    return revisions


def _lora_file(lora: Lora, field: str) -> Path:
    """The one file meant. Given several, diffusers would pick one by itself."""
    pattern = lora.weight_name or "*.safetensors"
    place = Path(lora.id)
    if not place.is_absolute():
        place = Path(snapshot_download(lora.id, revision=lora.revision, allow_patterns=pattern))
    files = [place] if place.is_file() else sorted(place.glob(pattern))
    if len(files) != 1 or files[0].suffix != ".safetensors":
        raise InvalidInputError(
            f"{field}: needs one .safetensors file, and {lora.id} offers "
            f"{[file.name for file in files]}; set weightName"
        )
    return files[0]
