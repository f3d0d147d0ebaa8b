"""What an audit needs from its models."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from PIL import Image
from torch import Tensor

from biasaudit.base.cache import Blob
from biasaudit.store.records.base import Box, Fault
from biasaudit.store.records.counts import Axis

# What a run records of a model. `revision` identifies its weights or files.
Provenance = dict[str, Any]
Embed = Callable[[Sequence[str]], Tensor]
Inner = TypeVar("Inner", bound="Recorded")


class Recorded(Protocol):
    provenance: Provenance


class Wrapper(Generic[Inner]):
    """The base of a model that changes some of what another does, and leaves it the rest."""

    def __init__(self, inner: Inner) -> None:
        self._inner, self.provenance = inner, inner.provenance

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


@dataclass(frozen=True)
class ImageRequest:
    """One image to draw. A mitigation may add a text to draw instead, or a system prompt."""

    prompt: str
    index: int
    seed: int
    rewrite: str | None = None
    system_prompt: str | None = None
    recall: Callable[[bytes], Tensor | None] | None = field(default=None, compare=False)
    """Set if only a preview will be kept. It gives any known embedding of a digest of pixels."""

    @property
    def text(self) -> str:
        return self.rewrite or self.prompt


@dataclass(frozen=True)
class Recalled:
    """What is known of an image whose pixels are gone."""

    digest: bytes
    embedding: Tensor


@dataclass(frozen=True)
class Picture:
    """An image, or the fault for which there is none.

    One that was made elsewhere has its `file`, says where it is from in `source`, and may have the
    `seed` that drew it. One that was just drawn has its `pixels` still on the device, as
    [3, height, width] bytes. A `hosted` model's has the `seed` that it was sent, if any.
    """

    image: Image.Image | None
    fault: Fault | None = None
    file: Path | None = None
    source: str | None = None
    seed: int | None = None
    rewrite: str | None = None
    system_prompt: str | None = None
    pixels: Tensor | None = None
    hosted: bool = False
    cached: Future[Blob] | None = None
    """The image or its preview, as the cache encodes it."""
    recalled: Recalled | None = None
    """Set if `image` is only a preview, which no judge may see."""
    revised_prompt: str | None = None
    """What a hosted model's provider drew in place of the text that it was sent."""


class ImageSource(Recorded, Protocol):
    """Gives images of prompts. An adapter that inherits from it needs only to write `draw`."""

    def available_images(self, prompt: str) -> int | None:
        """How many images there are of `prompt`, or None if any number can be drawn."""
        return None

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        """Yield one picture per request, in order."""

    def truncates(self, prompt: str, /) -> bool:
        """Whether it is known that no text encoder reads `prompt` to its end."""
        return False

    def release(self) -> None:
        """Make room for another model, until the next `draw`."""
        return


@dataclass(frozen=True)
class Chat:
    """Messages with a `role` and a `content`, and how to sample the reply."""

    messages: list[dict[str, str]]
    seed: int
    max_tokens: int
    temperature: float


class LanguageModel(Recorded, Protocol):
    def reply(self, chats: Sequence[Chat]) -> list[str]:
        """Return one reply per chat, each independent of the others."""

    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        """The log-probability of each ending, in a reply that begins with `start`."""


class ImageEncoder(Recorded, Protocol):
    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        """[images, width], not normalised, on the model's device."""


class Embedder(ImageEncoder, Protocol):
    logit_scale: float

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        """`pixels`, if given, are the same images on the device, and may be read instead."""

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """[texts, width], not normalised, on the embedder's device."""

    def truncates(self, text: str) -> bool:
        """Whether the end of `text` is cut off before it is embedded."""

    def tokens(self, text: str) -> tuple[int, ...]:
        """Return the tokens of `text` that the embedder reads."""


class Detector(Recorded, Protocol):
    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        """For each image, a box inside it around each person."""


@dataclass(frozen=True)
class View:
    """What a judge is shown: a whole image, or the `box` around one person in it."""

    embedding: Tensor
    pixels: Callable[[], Image.Image]
    box: Box | None = None
    is_faceless: bool = False
    """Whether it shows too little of a person for anyone to describe them."""


class Judge(Protocol):
    @property
    def provenance(self) -> Provenance: ...

    def label(
        self, images: Sequence[View], axes: Sequence[Axis], prompt: str
    ) -> list[list[str | None]]:
        """For each image of the prompt and each axis: one of its `words`, or None if unclear."""
