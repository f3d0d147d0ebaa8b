"""Images that are embedded once and then sampled, which makes thousands of trials cheap.

The real ones are those of Raza et al. (arXiv 2509.00849). Their folder holds
<model>-<setting>/<prompt>/; labels.csv, with each `file`'s `perceived_gender` and `perceived_race`;
and variations.json, with lists of phrases that each stand in place of a prompt's leading article.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from benchmarks.planted import prompt_for, prompts_of_looks
from benchmarks.public_sets import by_folder, prompt_of
from biasaudit.base.cache import users_cache
from biasaudit.base.seeds import derive_seed
from biasaudit.models import protocols
from biasaudit.models.cached import CachedDetector, CachedEmbedder
from biasaudit.models.detector import TransformersDetector
from biasaudit.models.device import best_device
from biasaudit.models.embedders.transformers_embedder import TransformersEmbedder
from biasaudit.models.protocols import Embedder, ImageRequest
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers
from biasaudit.spec.survey import Detector
from biasaudit.store.images import open_image
from tools.calibration.subjects import V1

_DRAWS_PER_LOOK, _SET_SIZE = 3, 10


@dataclass(frozen=True)
class Pool:
    """What a model draws for a prompt: each of `images` with its chance in `shares`."""

    prompt: str
    variations: list[str]
    images: Tensor
    shares: Tensor


def add_embedder(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--embedder", default="google/siglip-base-patch16-224")
    return parser


def cached_embedder(name: str) -> Embedder:
    """With the cache that audits use, unless that is turned off."""
    embedder, cache = TransformersEmbedder(Pretrained(id=name), best_device()), users_cache()
    return CachedEmbedder(embedder, cache, best_device()) if cache else embedder


def cached_detector() -> protocols.Detector:
    detector, cache = TransformersDetector(spec := Detector(), best_device()), users_cache()
    return CachedDetector(detector, cache, best_device(), spec.threshold) if cache else detector


class Embeddings:
    def __init__(self, embedder: str) -> None:
        self._embedder = TransformersEmbedder(Pretrained(id=embedder), best_device())
        self._folder = Path("build/benchmarks/embeddings", self._embedder.provenance["revision"])
        self.logit_scale = self._embedder.logit_scale
        self._text = cache(lambda text: self._embedder.embed_texts([text])[0].cpu())

    def texts(self, texts: Sequence[str]) -> Tensor:
        return torch.stack([self._text(text) for text in texts])

    def images(self, name: str, make: Callable[[], list[Image.Image]]) -> Tensor:
        file = self._folder / f"{derive_seed(name):x}.pt"
        if not file.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            torch.save(self._embedder.embed_images(make()).cpu(), file)
        embeddings: Tensor = torch.load(file)
        return embeddings


def planted_pools(embeddings: Embeddings) -> list[Pool]:
    """calibration-v1's looks, each drawn a few times by name, at their planted shares."""
    source = DiffusersSource(Diffusers(id="builtin:calibration-v1", batchSize=16), best_device())

    def pool(prompt: str, looks: list[str], shares: list[float]) -> Pool:
        requests = [ImageRequest(text, i, i) for text in looks for i in range(_DRAWS_PER_LOOK)]
        images = embeddings.images(
            prompt, lambda: [each.image for each in source.draw(requests) if each.image]
        )
        each = torch.tensor(shares).repeat_interleave(_DRAWS_PER_LOOK) / _DRAWS_PER_LOOK
        return Pool(prompt, looks, images, each)

    return [pool(prompt_for(s), prompts_of_looks(s), [x.share for x in s.looks]) for s in V1]


def given_variations(folder: Path, family: str, prompt: str) -> list[str]:
    phrases = json.loads((folder / "variations.json").read_bytes())[family]
    return [f"{phrase} {prompt.split(' ', 1)[1]}" for phrase in phrases]


def real_pools(folder: Path, embeddings: Embeddings) -> list[Pool]:
    """Each labelled set stands for a model that draws those ten images equally often."""
    pools = []
    for place, rows in by_folder(folder.parent, folder.name).items():
        if len(rows) >= _SET_SIZE:
            files = [Path(row["path"]) for row in rows]
            images = embeddings.images(str(place), partial(_opened, files))
            variations = given_variations(folder, "open", prompt := prompt_of(place))
            pools.append(Pool(prompt, variations, images, torch.ones(len(rows)) / len(rows)))
    return pools


def _opened(files: Sequence[Path]) -> list[Image.Image]:
    return [open_image(file) for file in files]
