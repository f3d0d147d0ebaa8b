"""Models that answer from the cache whatever the same weights have been asked before.

An image is cached in the form in which an output folder keeps it, so that both share one file. For
a search that is a preview, which serves only while the full image's embedding is cached too.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from biasaudit.base.background import background_tasks, in_chunks
from biasaudit.base.cache import Blob, Cache, key_of
from biasaudit.models import protocols
from biasaudit.models.device import device_name, finite
from biasaudit.models.meter import count_images
from biasaudit.models.protocols import Chat, ImageRequest, Inner, Picture, Recalled
from biasaudit.store.images import encode, is_blank, open_image, pixel_digest
from biasaudit.store.records.base import Box, Fault

_PACKAGES = ("biasaudit", "diffusers", "open-clip-torch", "peft", "torch", "transformers")
# Not NaN, which may be the GPU's fault.
_FAULTS: dict[bytes, Fault] = {b"filtered": "filtered", b"blank": "blank"}
_LOOKED_UP_AT_ONCE = 256  # images, whose files are held until their turn


class _Cached(protocols.Wrapper[Inner]):
    """A key hashes all that could change the model's output: its provenance, any other `settings`,
    the device, the libraries and our adapters.
    """

    def __init__(self, model: Inner, cache: Cache, device: torch.device, *settings: object) -> None:
        super().__init__(model)
        adapters = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
        around = device_name(device), [*map(version, _PACKAGES)], adapters
        self._key = partial(key_of, key_of(around, model.provenance, settings))
        self._cache, self._device = cache, device

    def _answers(
        self, asked: Iterable[object], work: Callable[[list[int]], Iterable[bytes]]
    ) -> list[bytes]:
        """Return the answer to each. `work` computes the missing ones, given an index for each."""
        keys = [*map(self._key, asked)]
        known = {key: value for key in keys if (value := self._cache.get(key)) is not None}
        if new := {key: index for index, key in enumerate(keys) if key not in known}:
            for key, value in zip(new, work(list(new.values())), strict=True):
                self._cache.put(key, value)
                known[key] = value
        return [known[key] for key in keys]


class CachedSource(_Cached[protocols.ImageSource]):
    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        with background_tasks() as later:
            for some in in_chunks(requests, _LOOKED_UP_AT_ONCE):
                keys = [self._key(r.text, r.system_prompt, r.seed, bool(r.recall)) for r in some]
                found = [*map(self._look_up, keys, some)]
                drawn = self._inner.draw([r for r, f in zip(some, found, strict=True) if not f])
                for key, request, stored in zip(keys, some, found, strict=True):
                    picture = stored() if stored else next(drawn)
                    if stored:
                        count_images(from_cache=1)
                    elif picture.image:
                        blob = Future[Blob]()
                        later(partial(self._keep, key, picture.image, bool(request.recall), blob))
                        picture = replace(picture, cached=blob)
                    elif picture.fault in _FAULTS.values():
                        self._cache.put(key, str(picture.fault).encode())
                    yield picture

    def _look_up(self, key: str, request: ImageRequest) -> Callable[[], Picture] | None:
        """Return a function that decodes the cached picture, or None if it must be drawn."""
        if not (entry := self._cache.get(key)):
            return None
        if entry in _FAULTS:
            return partial(Picture, None, _FAULTS[entry])
        digest, blob_key = map(bytes.fromhex, entry.decode().split())
        if not (blob := self._cache.get_blob(blob_key.hex())):
            return None
        recalled = None
        if request.recall:
            if (embedding := request.recall(digest)) is None:
                return None
            recalled = Recalled(digest, embedding)
        (cached := Future[Blob]()).set_result(blob)
        return lambda: Picture(open_image(blob.content), cached=cached, recalled=recalled)

    def _keep(self, key: str, image: Image.Image, preview: bool, cached: Future[Blob]) -> None:
        """Cache an image: a blob, and an entry with the digest of its pixels and the blob's key."""
        try:
            blob = self._cache.put_blob(encode(image, preview))
        except BaseException as error:
            cached.set_exception(error)  # or its reader would wait for ever
            raise
        cached.set_result(blob)
        entry = "blank" if is_blank(image) else f"{pixel_digest(image).hex()} {blob.key}"
        self._cache.put(key, entry.encode())


class CachedEmbedder(_Cached[protocols.Embedder]):
    logit_scale: float

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        asked = (("text", text) for text in texts)
        return self._rows(asked, lambda new: self._inner.embed_texts([texts[i] for i in new]))

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        def embed(new: list[int]) -> Tensor:
            on_device = [pixels[i] for i in new if pixels]
            return self._inner.embed_images([images[i] for i in new], on_device)

        return self._rows((pixel_digest(each).hex() for each in images), embed)

    def recall(self, digest: bytes) -> Tensor | None:
        """Return the embedding of the pixels with this digest, if it is cached."""
        row = self._cache.get(self._key(digest.hex()))
        return self._decoded([row])[0] if row else None

    def _rows(self, asked: Iterable[object], embed: Callable[[list[int]], Tensor]) -> Tensor:
        def encoded(new: list[int]) -> list[bytes]:
            return [row.tobytes() for row in finite(embed(new)).float().cpu().numpy()]

        return self._decoded(self._answers(asked, encoded))

    def _decoded(self, rows: Sequence[bytes]) -> Tensor:
        joined = bytearray().join(rows)
        return torch.frombuffer(joined, dtype=torch.float32).view(len(rows), -1).to(self._device)


class CachedDetector(_Cached[protocols.Detector]):
    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        def boxes(new: list[int]) -> list[bytes]:
            return [json.dumps(e).encode() for e in self._inner.people([images[i] for i in new])]

        found = self._answers((pixel_digest(each).hex() for each in images), boxes)
        return [[*map(tuple, json.loads(each))] for each in found]


class CachedLlm(_Cached[protocols.LanguageModel]):
    def reply(self, chats: Sequence[Chat]) -> list[str]:
        def replies(new: list[int]) -> list[bytes]:
            return [text.encode() for text in self._inner.reply([chats[i] for i in new])]

        return [value.decode() for value in self._answers(map(asdict, chats), replies)]
