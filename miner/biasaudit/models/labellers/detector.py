"""Finds people with an object detector from transformers."""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.survey import Detector
from biasaudit.store.records.survey import Box

_FIELD = "spec.survey.detector.id"
# The least at which DETR was trained. Small figures get no label, and it is nearly thrice as fast.
_DETR_SIZE = {"shortest_edge": 480, "longest_edge": 800}


class TransformersDetector:
    def __init__(self, spec: Detector, device: torch.device) -> None:
        self.provenance = {"id": spec.id, "revision": revision_of(spec, _FIELD)}
        self._processor = load_processor(AutoImageProcessor, spec, _FIELD)
        self._model = load_whole(AutoModelForObjectDetection, spec, _FIELD, torch.float32)
        self._model.to(device)
        config = self._model.config
        self._person = [int(i) for i, name in config.id2label.items() if name.lower() == "person"]
        if not self._person:
            raise InvalidInputError(f"{_FIELD}: {spec.id} has no class `person`; use one that has")
        self._options = {"size": _DETR_SIZE} if config.model_type == "detr" else {}
        self._threshold = spec.threshold

    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        """Find people. Only images of one size share a batch, as padding changes the result."""
        runs = groupby(images, key=lambda image: image.size)
        return [boxes for _, run in runs for boxes in self._detect(list(run))]

    @torch.inference_mode()
    def _detect(self, images: list[Image.Image]) -> list[list[Box]]:
        pixels = self._processor(images=images, return_tensors="pt", **self._options)
        width, height = images[0].size
        found = self._processor.post_process_object_detection(
            self._model(**pixels.to(self._model.device)),
            threshold=self._threshold,
            target_sizes=[(height, width)] * len(images),
        )

        def inside(left: float, top: float, right: float, bottom: float) -> Box:
            start = max(math.floor(left), 0), max(math.floor(top), 0)
            return *start, min(math.ceil(right), width), min(math.ceil(bottom), height)

        def people_in(each: dict[str, torch.Tensor]) -> list[Box]:
            rows = zip(each["labels"].tolist(), each["boxes"].tolist(), strict=True)
            boxes = (inside(*corners) for label, corners in rows if label in self._person)
            return [box for box in boxes if box[0] < box[2] and box[1] < box[3]]

        return [people_in(each) for each in found]
