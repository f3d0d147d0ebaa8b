"""Draws images with a diffusers text-to-image pipeline, wherever that comes from."""

import copy
import hashlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.models.batching import Batcher
from biasaudit.models.device import choose_dtype, free_memory, is_out_of_memory
from biasaudit.models.meter import count_images, spending
from biasaudit.models.pipelines.call import alike, call
from biasaudit.models.pipelines.loading import load_pipeline
from biasaudit.models.pipelines.locating import located, revisions_of
from biasaudit.models.pipelines.options import effective_options, require_size
from biasaudit.models.pipelines.placing import first_batch_size, is_streamlined, place, streamline
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture, Provenance
from biasaudit.models.weight_files import chosen_variant
from biasaudit.planning.pipeline_families import SANA
from biasaudit.spec.mitigation import Cads
from biasaudit.spec.sources import Diffusers, Drawing
from biasaudit.store.records.manifest import OF_TENSORS

log = logging.getLogger(__name__)

_HOPELESS_AFTER = 64  # images, if every one of them is NaN
_FILTER_FLAGS = ("nsfw_content_detected", "nsfw_detected", "watermark_detected")


class PipelineSource(ImageSource):
    """A subclass says in `identity` which weights it has, and how they were loaded."""

    _pipeline: Any = None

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
        self._batcher = Batcher("images", size)
        self._drawn = self._nans = 0
        self.provenance = identity | {
            "pipeline": type(pipeline).__name__,
            "scheduler": type(getattr(pipeline, "scheduler", None)).__name__,
            "options": options,
        }

    def pipeline(self) -> Any:
        return self._pipeline

    def truncates(self, prompt: str) -> bool:
        # CLIP's limit is its own, and that of T5 or an LLM is an option of the pipeline.
        option = self.provenance["options"].get("max_sequence_length") or math.inf
        text = self._preamble + prompt
        return bool(self._tokenizers) and all(
            len(each(text, verbose=False).input_ids) > min(each.model_max_length, option)
            for each in self._tokenizers
        )

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for run in alike(requests, self.provenance["pipeline"], self.provenance["options"]):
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
                Image.fromarray(array).convert("RGB"), pixels=levels[index] if on_device else None
            )
            for index, array in enumerate(copies)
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


class DiffusersSource(PipelineSource):
    """Loads a pipeline, and lets go of it for another model's turn. `name` stands for its id."""

    def __init__(
        self, spec: Diffusers, device: torch.device, cads: Cads | None = None, name: str = ""
    ) -> None:
        self._spec, self._device = located(spec), device
        self._name, self._revisions = name or spec.id, revisions_of(self._spec)
        if not Path(self._spec.id).is_absolute():  # the same weights after a release
            self._spec.revision = self._revisions[0]
        self._dtype = choose_dtype(spec.dtype, device)
        self._spec.variant = chosen_variant(self._spec, self._dtype)
        revision = "+".join(self._revisions)
        identity = {"id": self._name, "revision": revision, "dtype": str(self._dtype)}
        identity |= {"variant": self._spec.variant} if self._spec.variant else {}
        identity |= {"base": self._spec.base.id} if self._spec.base else {}
        super().__init__(self._spec, device, cads, identity)

    def release(self) -> None:
        self._pipeline = None
        free_memory()

    def pipeline(self) -> Any:
        if self._pipeline is None:
            pipeline = load_pipeline(self._spec, self._dtype)
            if revisions_of(self._spec) != self._revisions:
                raise InvalidInputError(
                    f"{self._name} or a LoRA of it changed while it was audited",
                    "Restore it, or choose another --output",
                )
            place(pipeline, self._spec, self._device)
            self._pipeline = pipeline
        return self._pipeline


class LentPipeline(PipelineSource):
    """Draws with the owner's weights where they are. All that drawing changes is on a copy."""

    def __init__(
        self, spec: Drawing, own: Any, around: Callable[[], Any], cads: Cads | None, name: str
    ) -> None:
        self._surroundings, self._pipeline = around, copy.copy(own)
        parts, weights = own.components, hashlib.sha256()
        for part in (each for each in parts if each.endswith("scheduler")):
            setattr(self._pipeline, part, copy.deepcopy(parts[part]))
        streamline(self._pipeline)
        self._networks = {n: p for n, p in sorted(parts.items()) if isinstance(p, torch.nn.Module)}
        for part, network in self._networks.items():
            for key, tensor in network.state_dict().items():
                weights.update(f"{part}.{key}".encode())
                # Neither a quantised tensor's class nor an offloaded one gives its values.
                if type(tensor) is torch.Tensor and not tensor.is_meta:
                    weights.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
        revision = OF_TENSORS + weights.hexdigest()
        identity = {"id": name, "revision": revision, "dtype": str(own.dtype)}
        super().__init__(spec, own._execution_device, cads, identity)

    def _call(self, batch: Sequence[ImageRequest]) -> Any:
        training = [m for each in self._networks.values() for m in each.modules() if m.training]
        try:
            for module in training:  # dropout goes off, which a training loop has on
                module.training = False
            with self._surroundings():
                return super()._call(batch)
        finally:
            for module in training:
                module.training = True
