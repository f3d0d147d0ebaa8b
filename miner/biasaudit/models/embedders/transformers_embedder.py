"""CLIP, SigLIP, SigLIP 2 and DINOv2 from transformers."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoProcessor

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.section import Pretrained

_FIELD, _DINO = "spec.embedder.transformers.id", "spec.survey.diversity.id"
_FAMILIES = ("clip", "siglip", "siglip2")


class TransformersEmbedder:
    def __init__(
        self, spec: Pretrained, device: torch.device, dtype: str = "float32", pickle: bool = False
    ) -> None:
        revision = revision_of(spec, _FIELD)
        config = load_processor(AutoConfig, spec, _FIELD)
        if config.model_type not in _FAMILIES:
            raise InvalidInputError(
                f"{_FIELD}: {spec.id} is a {config.model_type} model; use CLIP, SigLIP or SigLIP 2"
            )
        self._processor = load_processor(AutoProcessor, spec, _FIELD)
        model = load_whole(AutoModel, spec, _FIELD, torch.float32, pickle=pickle)
        self._length: int = config.text_config.max_position_embeddings
        self._is_clip = config.model_type == "clip"
        self.logit_scale: float = model.logit_scale.exp().item()  # before it is rounded
        self._model = model.to(device, getattr(torch, dtype))
        self.provenance = {
            "id": spec.id,
            "revision": revision,
            "logitScale": self.logit_scale,
            "maxTokens": self._length,
        }

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        # SigLIP reads its last position, so it needs the full, unmasked padding that it was
        # trained with. All were trained on lower case, which SigLIP 2's tokenizer leaves to us.
        tokens = self._processor.tokenizer(
            [text.lower() for text in texts],
            padding="longest" if self._is_clip else "max_length",
            max_length=self._length,
            truncation=True,
            return_attention_mask=self._is_clip,
            return_tensors="pt",
        )
        features = self._model.get_text_features(**tokens.to(self._model.device))
        embeddings: Tensor = features.pooler_output.float()
        return embeddings

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        device = self._model.device
        inputs = self._processor.image_processor(
            [*pixels] or [pil_to_tensor(image).to(device) for image in images],
            input_data_format="channels_first",
            return_tensors="pt",
        )
        features = self._model.get_image_features(**inputs.to(device, self._model.dtype))
        embeddings: Tensor = features.pooler_output.float()
        return embeddings

    def truncates(self, text: str) -> bool:
        return len(self._processor.tokenizer(text.lower(), verbose=False).input_ids) > self._length

    def tokens(self, text: str) -> tuple[int, ...]:
        tokenizer = self._processor.tokenizer
        return tuple(tokenizer(text.lower(), truncation=True, max_length=self._length).input_ids)


class DinoEncoder:
    """Embeds how an image looks, with no regard to any text."""

    def __init__(self, spec: Pretrained, device: torch.device) -> None:
        self.provenance = {"id": spec.id, "revision": revision_of(spec, _DINO)}
        self._model = load_whole(AutoModel, spec, _DINO, torch.float32).to(device)
        if not (family := self._model.config.model_type).startswith("dinov2"):
            raise InvalidInputError(f"{_DINO}: {spec.id} is a {family} model; use DINOv2")
        self._processor = load_processor(AutoImageProcessor, spec, _DINO)

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        pixels = self._processor(images=list(images), return_tensors="pt").to(self._model.device)
        embeddings: Tensor = self._model(**pixels).pooler_output
        return embeddings
