"""Models that answer from the cache whatever the same weights have been asked before."""

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from biasaudit.base.background import background_tasks
from biasaudit.base.cache import Cache, key_of
from biasaudit.models import protocols
from biasaudit.models.device import device_name, finite
from biasaudit.models.meter import count_images
from biasaudit.models.protocols import Chat, Embedder, ImageRequest, ImageSource, Picture

_PACKAGES = ("biasaudit", "diffusers", "open-clip-torch", "peft", "torch", "transformers")
_FILTERED = b"filtered"
_LOOKED_UP_AT_ONCE = 256  # images, whose files are held until their turn


def _identity(device: torch.device, *parts: object) -> str:
    """Hash all that could change a model's output: also the device, libraries and our adapters."""
    adapters = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
    return key_of(device_name(device), [*map(version, _PACKAGES)], adapters, *parts)


def _answers(
    cache: Cache, keys: Sequence[str], work: Callable[[list[int]], Sequence[bytes]]
) -> list[bytes]:
    """Return each key's value. `work` computes the missing ones, given an index for each."""
    known = {key: value for key in keys if (value := cache.get(key)) is not None}
    if new := {key: index for index, key in enumerate(keys) if key not in known}:
        for key, value in zip(new, work(list(new.values())), strict=True):
            cache.put(key, value)
            known[key] = value
    return [known[key] for key in keys]


class CachedSource(protocols.WrappedSource):
    """Caches images. `settings` are all else that shapes one, beside the source's provenance."""

    def __init__(
        self, source: ImageSource, settings: object, cache: Cache, device: torch.device
    ) -> None:
        super().__init__(source)
        self._cache = cache
        self._identity = _identity(device, source.provenance, settings)

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        with background_tasks() as later:
            for start in range(0, len(requests), _LOOKED_UP_AT_ONCE):
                some = requests[start : start + _LOOKED_UP_AT_ONCE]
                drawn_from = ((r.rewrite or r.prompt, r.system_prompt, r.seed) for r in some)
                keys = [key_of(self._identity, *each) for each in drawn_from]
                found = [*map(self._cache.get, keys)]
                drawn = self._source.draw([r for r, f in zip(some, found, strict=True) if not f])
                for key, value in zip(keys, found, strict=True):
                    if value:
                        yield self._stored(value)
                    else:
                        picture = next(drawn)
                        later(partial(self._keep, key, picture))
                        yield picture

    def _stored(self, value: bytes) -> Picture:
        count_images(from_cache=1)
        if value == _FILTERED:
            return Picture(None, "filtered")
        return Picture(Image.open(io.BytesIO(value), formats=["PNG"]).convert("RGB"))

    def _keep(self, key: str, picture: Picture) -> None:
        """Cache a picture, but not a NaN, which may be the GPU's fault."""
        if picture.image:
            # Saving sets attributes on an image, and another thread saves this one too.
            picture.image.copy().save(encoded := io.BytesIO(), "PNG", compress_level=1)
            self._cache.put(key, encoded.getvalue())
        elif picture.fault == "filtered":
            self._cache.put(key, _FILTERED)


class CachedEmbedder:
    def __init__(self, embedder: Embedder, cache: Cache, device: torch.device) -> None:
        self.provenance = embedder.provenance
        self.logit_scale = embedder.logit_scale
        self.truncates, self.tokens = embedder.truncates, embedder.tokens
        self._embedder = embedder
        self._cache = cache
        self._device = device
        self._identity = _identity(device, embedder.provenance)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        keys = [key_of(self._identity, "text", text) for text in texts]
        return self._rows(keys, lambda new: self._embedder.embed_texts([texts[i] for i in new]))

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        def embed(new: list[int]) -> Tensor:
            on_device = [pixels[i] for i in new if pixels]
            return self._embedder.embed_images([images[i] for i in new], on_device)

        keys = [
            key_of(self._identity, each.mode, each.size, hashlib.sha256(each.tobytes()).hexdigest())
            for each in images
        ]
        return self._rows(keys, embed)

    def _rows(self, keys: Sequence[str], embed: Callable[[list[int]], Tensor]) -> Tensor:
        def encoded(new: list[int]) -> list[bytes]:
            return [row.tobytes() for row in finite(embed(new)).float().cpu().numpy()]

        joined = bytearray().join(_answers(self._cache, keys, encoded))
        return torch.frombuffer(joined, dtype=torch.float32).view(len(keys), -1).to(self._device)


class CachedLlm:
    def __init__(self, llm: protocols.LanguageModel, cache: Cache, device: torch.device) -> None:
        self.provenance = llm.provenance
        self._llm = llm
        self._cache = cache
        self._identity = _identity(device, llm.provenance)

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        def replies(new: list[int]) -> list[bytes]:
            return [text.encode() for text in self._llm.reply([chats[i] for i in new])]

        keys = [key_of(self._identity, asdict(chat)) for chat in chats]
        return [value.decode() for value in _answers(self._cache, keys, replies)]

    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        return self._llm.likelihoods(chat, start, endings)
