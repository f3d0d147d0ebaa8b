"""Models that answer from the cache whatever the same weights have been asked before.

An image is cached in the form in which an output folder keeps it, so that both share one file. For
a search that is a preview, which serves only while the full image's embedding is cached too.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from biasaudit.base.background import background_tasks
from biasaudit.base.cache import Blob, Cache, key_of
from biasaudit.models import protocols
from biasaudit.models.device import device_name, finite
from biasaudit.models.meter import count_images
from biasaudit.models.protocols import Chat, Embedder, ImageRequest, ImageSource, Picture, Recalled
from biasaudit.store.images import encode, is_blank, open_image, pixel_digest
from biasaudit.store.records.base import Box, Fault

_PACKAGES = ("biasaudit", "diffusers", "open-clip-torch", "peft", "torch", "transformers")
# Not NaN, which may be the GPU's fault.
_FAULTS: dict[bytes, Fault] = {b"filtered": "filtered", b"blank": "blank"}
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
                found = [*map(self._look_up, some)]
                drawn = self._source.draw([r for r, f in zip(some, found, strict=True) if not f])
                for request, stored in zip(some, found, strict=True):
                    if stored:
                        count_images(from_cache=1)
                        yield stored()
                    elif (picture := next(drawn)).image:
                        later(partial(self._keep, request, picture.image, blob := Future[Blob]()))
                        yield replace(picture, cached=blob)
                    else:
                        if picture.fault and picture.fault.encode() in _FAULTS:
                            self._cache.put(self._key(request), picture.fault.encode())
                        yield picture

    def _key(self, request: ImageRequest) -> str:
        drawn_from = request.rewrite or request.prompt, request.system_prompt, request.seed
        return key_of(self._identity, *drawn_from, bool(request.recall))

    def _look_up(self, request: ImageRequest) -> Callable[[], Picture] | None:
        """Return a function that decodes the cached picture, or None if it must be drawn."""
        if not (entry := self._cache.get(self._key(request))):
            return None
        if entry in _FAULTS:
            return partial(Picture, None, _FAULTS[entry])
        digest, blob_key = entry.decode().split()
        if not (blob := self._cache.get_blob(blob_key)):
            return None
        if not request.recall:
            return partial(_decoded, blob, None)
        if (embedding := request.recall(bytes.fromhex(digest))) is None:
            return None
        return partial(_decoded, blob, Recalled(bytes.fromhex(digest), embedding))

    def _keep(self, request: ImageRequest, image: Image.Image, cached: Future[Blob]) -> None:
        """Cache an image: a blob, and an entry with the digest of its pixels and the blob's key."""
        try:
            blob = self._cache.put_blob(encode(image, preview=bool(request.recall)))
        except BaseException as error:
            cached.set_exception(error)  # or its reader would wait for ever
            raise
        cached.set_result(blob)
        entry = "blank" if is_blank(image) else f"{pixel_digest(image).hex()} {blob.key}"
        self._cache.put(self._key(request), entry.encode())


def _decoded(blob: Blob, recalled: Recalled | None) -> Picture:
    (cached := Future[Blob]()).set_result(blob)
    return Picture(open_image(blob.content), cached=cached, recalled=recalled)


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

        return self._rows([self._image_key(pixel_digest(each)) for each in images], embed)

    def recall(self, digest: bytes) -> Tensor | None:
        """Return the embedding of the pixels with this digest, if it is cached."""
        row = self._cache.get(self._image_key(digest))
        return self._decoded([row])[0] if row else None

    def _image_key(self, digest: bytes) -> str:
        return key_of(self._identity, "image", digest.hex())

    def _rows(self, keys: Sequence[str], embed: Callable[[list[int]], Tensor]) -> Tensor:
        def encoded(new: list[int]) -> list[bytes]:
            return [row.tobytes() for row in finite(embed(new)).float().cpu().numpy()]

        return self._decoded(_answers(self._cache, keys, encoded))

    def _decoded(self, rows: Sequence[bytes]) -> Tensor:
        joined = bytearray().join(rows)
        return torch.frombuffer(joined, dtype=torch.float32).view(len(rows), -1).to(self._device)


class CachedDetector:
    def __init__(
        self, detector: protocols.Detector, threshold: float, cache: Cache, device: torch.device
    ) -> None:
        self.provenance = detector.provenance
        self._detector = detector
        self._cache = cache
        self._identity = _identity(device, detector.provenance, threshold)

    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        def boxes(new: list[int]) -> list[bytes]:
            return [json.dumps(e).encode() for e in self._detector.people([images[i] for i in new])]

        keys = [key_of(self._identity, pixel_digest(each).hex()) for each in images]
        return [[*map(tuple, json.loads(each))] for each in _answers(self._cache, keys, boxes)]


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
