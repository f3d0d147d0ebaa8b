"""What an audit needs from its three models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from PIL import Image
from torch import Tensor

from biasaudit.records import Fault

# What a run records of a model. `revision` identifies its weights or files.
Provenance = dict[str, Any]


@dataclass(frozen=True)
class ImageRequest:
    prompt: str
    index: int
    seed: int


@dataclass(frozen=True)
class Picture:
    """An image, or the fault for which there is none.

    One that was made elsewhere has its `file`, says where it is from in `source`, and may have the
    `seed` that drew it.
    """

    image: Image.Image | None
    fault: Fault | None = None
    file: Path | None = None
    source: str | None = None
    seed: int | None = None


class ImageSource(Protocol):
    provenance: Provenance

    def stock(self, prompt: str) -> int | None:
        """How many images there are of `prompt`, or None if any number can be drawn."""

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        """One picture per request, in order."""

    def release(self) -> None:
        """Make room for another model, until the next `draw`."""


@dataclass(frozen=True)
class Chat:
    """Messages with a `role` and a `content`, and how to sample the reply."""

    messages: list[dict[str, str]]
    seed: int
    max_tokens: int
    temperature: float


class LanguageModel(Protocol):
    provenance: Provenance

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        """One reply per chat, each independent of the others."""


class Embedder(Protocol):
    provenance: Provenance
    logit_scale: float

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """[texts, width], not normalised, on the embedder's device."""

    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        """[images, width], not normalised, on the embedder's device."""

    def truncates(self, text: str) -> bool:
        """Whether the end of `text` is cut off before it is embedded."""
