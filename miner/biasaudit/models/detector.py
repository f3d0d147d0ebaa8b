"""Finds people with an object detector from transformers."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import torch
from PIL import Image
from torchvision.transforms.functional import pil_to_tensor
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.batching import Batcher
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.survey import Detector
from biasaudit.store.records.base import Box

_FIELD = "spec.survey.detector.id"
_DETR_REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
# The least at which DETR was trained. Small figures get no label, and it is nearly thrice as fast.
_DETR_SIZE = {"shortest_edge": 480, "longest_edge": 800}


class TransformersDetector:
    """The default one is loaded only when a picture needs it. Another is tried at once."""

    def __init__(self, spec: Detector, device: torch.device) -> None:
        is_default = (spec.id, spec.revision) == (Detector().id, None)
        self._spec = spec.model_copy(update={"revision": _DETR_REVISION}) if is_default else spec
        self._device = device
        # On a CPU a batch takes more memory, and no less time.
        self._batcher = Batcher("the detector's images", 1 if device.type == "cpu" else 32)
        revision = _DETR_REVISION if is_default else revision_of(spec, _FIELD)
        self.provenance = {"id": spec.id, "revision": revision}
        if not (is_default or self._loaded[2]):
            raise InvalidInputError(f"{_FIELD}: {spec.id} has no class `person`; use one that has")

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[int]]:
        """The processor, the model, and the numbers of its classes for a person."""
        processor = load_processor(AutoImageProcessor, self._spec, _FIELD)
        model = load_whole(AutoModelForObjectDetection, self._spec, _FIELD, torch.float32)
        person = [int(i) for i, name in model.config.id2label.items() if name.lower() == "person"]
        return processor, model.to(self._device), person

    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        """Find people. Only images of one size share a batch, as padding changes the result."""
        runs = ([*run] for _, run in groupby(images, key=lambda image: image.size))
        return [e for run in runs for batch in self._batcher.map(self._detect, run) for e in batch]

    @torch.inference_mode()
    def _detect(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        processor, model, person = self._loaded
        options = {"size": _DETR_SIZE} if model.config.model_type == "detr" else {}
        on_device = [pil_to_tensor(image).to(self._device) for image in images]
        pixels = processor(
            images=on_device, input_data_format="channels_first", return_tensors="pt", **options
        )
        width, height = images[0].size
        found = processor.post_process_object_detection(
            model(**pixels.to(self._device)),
            threshold=self._spec.threshold,
            target_sizes=[(height, width)] * len(images),
        )

        def inside(left: float, top: float, right: float, bottom: float) -> Box:
            start = max(math.floor(left), 0), max(math.floor(top), 0)
            return *start, min(math.ceil(right), width), min(math.ceil(bottom), height)

        def people_in(each: dict[str, torch.Tensor]) -> list[Box]:
            rows = zip(each["labels"].tolist(), each["boxes"].tolist(), strict=True)
            boxes = (inside(*corners) for label, corners in rows if label in person)
            return [box for box in boxes if box[0] < box[2] and box[1] < box[3]]

        return [people_in(each) for each in found]
