"""DINOv2, which embeds how an image looks with no regard to any text."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor, AutoModel

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.survey import Diversity

_FIELD = "spec.survey.diversity.id"


class DinoEncoder:
    def __init__(self, spec: Diversity, device: torch.device) -> None:
        self.provenance = {"id": spec.id, "revision": revision_of(spec, _FIELD)}
        self._model = load_whole(AutoModel, spec, _FIELD, torch.float32).to(device)
        if not (family := self._model.config.model_type).startswith("dinov2"):
            raise InvalidInputError(f"{_FIELD}: {spec.id} is a {family} model; use DINOv2")
        self._processor = load_processor(AutoImageProcessor, spec, _FIELD)

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        pixels = self._processor(images=list(images), return_tensors="pt").to(self._model.device)
        embeddings: Tensor = self._model(**pixels).pooler_output
        return embeddings
