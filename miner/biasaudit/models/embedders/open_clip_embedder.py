"""Embedders from open_clip."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import open_clip
import torch
from PIL import Image
from torch import Tensor
from transformers import dynamic_module_utils

from biasaudit.base.digests import digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.models.weights import loading, revision_of
from biasaudit.spec.model import OpenClip
from biasaudit.spec.section import Pretrained

log = logging.getLogger(__name__)

_FIELD = "spec.embedder.openClip"
_CONFIG = "open_clip_config.json"


class OpenClipEmbedder:
    def __init__(
        self, spec: OpenClip, device: torch.device, dtype: str = "float32", pickle: bool = False
    ) -> None:
        name = f"{spec.model} {spec.pretrained or ''}".strip()
        with loading(_FIELD, name):
            if spec.pretrained:
                _check_activation(spec.model, spec.pretrained)
            if not pickle and (file := _checkpoint(spec)).suffix != ".safetensors":
                remedy = "convert it, or set spec.embedder.allowPickle if you trust it"
                raise ValueError(f"{file.name} is not safetensors; {remedy}")
            # A text tower with code of its own is then refused. open_clip leaves it to a question.
            dynamic_module_utils.TIME_OUT_REMOTE_CODE = 0
            # Unlike create_model, this refuses to go on with random weights.
            model, self._preprocess = open_clip.create_model_from_pretrained(
                spec.model, spec.pretrained, device=device
            )
            self._tokenizer = open_clip.get_tokenizer(spec.model)
            if spec.pretrained:
                revision = digest(_checkpoint(spec))
            else:  # hf-hub: or local-dir:
                place = Pretrained(id=spec.model.partition(":")[2])
                revision = revision_of(place, f"{_FIELD}.model", _CONFIG)
        self.logit_scale: float = model.logit_scale.exp().item()  # before it is rounded
        self._device, self._dtype = device, getattr(torch, dtype)
        self._model = model.to(self._dtype).eval()
        self.provenance = {
            "id": name,
            "revision": revision,
            "logitScale": self.logit_scale,
            "maxTokens": self._tokenizer.context_length,
        }

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        embeddings: Tensor = self._model.encode_text(self._tokenizer([*texts]).to(self._device))
        return embeddings.float()

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        """Embed the images. open_clip preprocesses with Pillow, so `pixels` are not used."""
        inputs = torch.stack([self._preprocess(image) for image in images])
        embeddings: Tensor = self._model.encode_image(inputs.to(self._device, self._dtype))
        return embeddings.float()

    def truncates(self, text: str) -> bool:
        """Whether the text is cut. open_clip does not say, so tokenize again with more room."""
        length = self._tokenizer.context_length
        roomy = self._tokenizer([text], context_length=length + 2)[0, :length]
        return not torch.equal(roomy, self._tokenizer([text])[0])

    def tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer([text])[0].tolist())


def _check_activation(architecture: str, pretrained: str) -> None:
    """Raise if the weights need the other GELU. They would load, and give wrong embeddings."""
    config = open_clip.get_model_config(architecture.replace("/", "-"))
    if config is None:
        raise ValueError(f"open_clip has no {architecture}; see open_clip.list_models()")
    beside = Path(pretrained).parent / _CONFIG
    if not Path(pretrained).is_absolute():
        trained = open_clip.get_pretrained_cfg(architecture.replace("/", "-"), pretrained)
        if not trained:
            tags = ", ".join(open_clip.list_pretrained_tags_by_model(architecture)) or "none"
            raise InvalidInputError(
                f"{_FIELD}.pretrained: {pretrained} is neither a file nor a tag of "
                f"{architecture}, whose tags are: {tags}"
            )
    elif beside.is_file():
        trained = json.loads(beside.read_bytes()).get("model_cfg", {})
    else:
        log.warning("No %s lies beside %s, so its GELU cannot be checked", _CONFIG, pretrained)
        return
    quick = trained.get("quick_gelu", False)
    if quick != config.get("quick_gelu", False):
        right = architecture.removesuffix("-quickgelu") + ("-quickgelu" if quick else "")
        raise ValueError(f"it was trained {'with' if quick else 'without'} QuickGELU; use {right}")


def _checkpoint(spec: OpenClip) -> Path:
    """The file that open_clip will load."""
    scheme, _, place = spec.model.partition(":")
    if scheme == "local-dir":
        pickles = (f for f in sorted(Path(place).iterdir()) if f.suffix in (".bin", ".pth"))
        usual = Path(place, "open_clip_model.safetensors")
        return usual if usual.exists() else next(pickles, usual)
    if scheme == "hf-hub":
        return Path(open_clip.pretrained.download_pretrained_from_hf(place))
    if (file := Path(spec.pretrained or "")).is_absolute():
        return file
    tag = open_clip.get_pretrained_cfg(spec.model.replace("/", "-"), spec.pretrained)
    return Path(open_clip.download_pretrained(tag))
