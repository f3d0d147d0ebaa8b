"""Draws images with a diffusers text-to-image pipeline, wherever that comes from."""

import logging
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.models.batching import Batcher
from biasaudit.models.device import is_out_of_memory
from biasaudit.models.meter import count_images, spending
from biasaudit.models.pipelines.call import alike, call
from biasaudit.models.pipelines.options import effective_options, require_size
from biasaudit.models.pipelines.placing import first_batch_size, is_streamlined
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture, Provenance
from biasaudit.planning.pipeline_families import SANA, draws_singly
from biasaudit.spec.mitigation import Cads
from biasaudit.spec.sources import Drawing

log = logging.getLogger(__name__)

_HOPELESS_AFTER = 64  # images, if every one of them is NaN
_FILTER_FLAGS = ("nsfw_content_detected", "nsfw_detected", "watermark_detected")


class PipelineSource(ImageSource):
    """A subclass says in `identity` which weights it has, and how they were loaded."""

    def __init__(
        self, spec: Drawing, device: torch.device, cads: Cads | None, identity: Provenance
    ) -> None:
        self._field, self._options, self._cads = spec.field, spec.options, cads
        pipeline = self.pipeline()
        options = effective_options(pipeline, spec.options, spec.field, spec.id_field)
        parts = pipeline.components.items()
        # That of FLUX.2 or Kandinsky 5 is a processor, which holds the real one.
        self._tokenizers = [getattr(p, "tokenizer", p) for n, p in parts if "tokenizer" in n and p]
        self._preamble = getattr(pipeline, "system_message", "")  # FLUX.2's, which takes up room
        size = spec.batch_size or first_batch_size(pipeline, options, device)
        singly = draws_singly(type(pipeline).__name__, options)
        self._batcher = Batcher("images", 1 if singly else size)
        self._drawn = self._nans = 0
        self.provenance = identity | {
            "pipeline": type(pipeline).__name__,
            "scheduler": type(getattr(pipeline, "scheduler", None)).__name__,
            "options": options,
        }

    @abstractmethod
    def pipeline(self) -> Any: ...

    def truncates(self, prompt: str) -> bool:
        # CLIP's limit is its own, and that of T5 or an LLM is an option of the pipeline.
        option = self.provenance["options"].get("max_sequence_length") or math.inf
        text = self._preamble + prompt
        return bool(self._tokenizers) and all(
            len(each(text, verbose=False).input_ids) > min(each.model_max_length, option)
            for each in self._tokenizers
        )

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for run in alike(requests):
            for pictures in self._batcher.map(self._draw, run):
                yield from pictures

    @spending("draw")
    def _draw(self, batch: Sequence[ImageRequest]) -> list[Picture]:
        output = self._call(batch)
        flags = [f for name in _FILTER_FLAGS if (f := getattr(output, name, None)) is not None]
        floats = output.images
        if not isinstance(floats, Tensor):
            floats = torch.from_numpy(np.asarray(floats)).permute(0, 3, 1, 2)
        require_size(floats.shape[-2], floats.shape[-1], self.provenance["options"], self._field)
        levels = (floats.float().clamp(0, 1) * 255).round().to(torch.uint8)
        finite = floats.isfinite().flatten(1).all(1).tolist()
        copies = levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()
        count_images(drawn=len(batch))
        on_device = floats is output.images and levels.shape[1] == 3
        return [
            self._fault(finite[index], any(flag[index] for flag in flags))
            or Picture(
                Image.fromarray(copy).convert("RGB"), pixels=levels[index] if on_device else None
            )
            for index, copy in enumerate(copies)
        ]

    def _call(self, batch: Sequence[ImageRequest]) -> Any:
        # Floats: in 8 bits, a NaN would pass for black.
        pipeline = self.pipeline()
        options = self._options | {"output_type": "pt" if is_streamlined(pipeline) else "np"}
        try:
            return call(pipeline, batch, options, self._cads)
        except UnboundLocalError as error:
            if type(pipeline).__name__ not in SANA:
                raise
            # It only warns when its decoder runs out, and then lacks its result.
            pipeline.maybe_free_model_hooks()
            raise torch.OutOfMemoryError("SANA's decoder is out of memory") from error
        except RuntimeError as error:
            if is_out_of_memory(error):
                pipeline.maybe_free_model_hooks()  # or an offloaded model would stay on the GPU
                raise
            raise AuditError(
                f"{self._field}: the pipeline failed ({error}); check its options"
            ) from error
        except (ValueError, TypeError, IndexError, ZeroDivisionError) as error:
            raise InvalidInputError(
                f"{self._field}.options: the pipeline refused them: {error}"
            ) from error

    def _fault(self, finite: bool, filtered: bool) -> Picture | None:
        self._drawn += 1
        if not finite:
            self._nans += 1
            advice = f"set {self._field}.dtype to bfloat16 or float32, or check the weights"
            if self._nans == 1:
                log.warning("The pipeline drew NaN, which is left out; %s", advice)
            if self._nans == self._drawn == _HOPELESS_AFTER:
                raise AuditError(f"The first {self._nans} images were all NaN; {advice}")
            return Picture(None, "nan")
        return Picture(None, "filtered") if filtered else None
