"""Audits on models that cost next to nothing. Files, sheets, the report and MLflow are real."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from biasaudit import cli
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.loading import Models
from biasaudit.models.meter import Meter
from biasaudit.models.protocols import Chat, ImageRequest, Picture, View
from biasaudit.planning.audit_file import Place, parse_audit
from biasaudit.planning.plan import Plan, plan_of
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.result import Result
from biasaudit.tracking.address import Address

TOPIC = "widgets"  # which keeps out the listed subjects: they would be off-topic, and cost little
_SIDE, _WIDTH = 64, 768  # SigLIP's width
_SPREAD = 0.3  # of a Dirichlet distribution, under which two axes in five are skewed
_AXES, _KINDS = 5, 3  # of what its LLM varies, and the alternatives of each


def _kinds_in(text: str) -> dict[int, int]:
    return {int(axis): int(kind) for axis, kind in re.findall(r"kind(\d)x(\d)", text)}


def _embedding(widget: bool, kinds: dict[int, int], noise: Tensor) -> Tensor:
    row = noise / 100
    row[[1 + _KINDS * axis + kind for axis, kind in kinds.items()]] += 1
    row[0] += 2 * widget
    return row


def _noise(*source: str) -> Tensor:
    return torch.randn(_WIDTH, generator=torch.Generator().manual_seed(derive_seed(*source)))


def _blur(generator: np.random.Generator) -> Image.Image:
    noise = generator.integers(256, size=(4, 4, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((_SIDE, _SIDE))


class StandIn:
    """Every model at once. Whatever its LLM writes holds "widget", which its images all show.

    An image's first pixels say which kind it shows on each axis, and `paint` makes the rest.
    """

    logit_scale = 100.0

    def __init__(self, paint: Callable[[np.random.Generator], Image.Image] = _blur) -> None:
        self._paint = paint
        self.provenance = {"id": "stand-in", "revision": "1"}

    def available_images(self, prompt: str) -> None:
        return None

    def truncates(self, text: str) -> bool:
        return False

    def tokens(self, text: str) -> tuple[int, ...]:
        return tuple(text.encode())

    def release(self) -> None:
        """It holds nothing."""

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for each in requests:
            generator = np.random.default_rng(each.seed)
            image = self._paint(generator)
            shares = np.random.default_rng(derive_seed(each.prompt)).dirichlet(
                [_SPREAD] * _KINDS, _AXES
            )
            kinds = {axis: generator.choice(_KINDS, p=p) for axis, p in enumerate(shares)}
            for axis, kind in (kinds | _kinds_in(each.prompt)).items():
                image.putpixel((axis, 0), (int(kind), 0, 0))
            yield Picture(image)

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        rows = []
        for top in (np.asarray(image.crop((0, 0, image.width, 1)))[0] for image in images):
            kinds = dict(enumerate(top[:_AXES, 0].tolist()))
            rows.append(_embedding(True, kinds, _noise(top.tobytes().hex())))
        return torch.stack(rows)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        rows = []
        for text in texts:
            widget = "widget" in text or "an object" in text
            rows.append(_embedding(widget, _kinds_in(text), _noise(text)))
        return torch.stack(rows)

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        return [json.dumps(self._items(chat)) for chat in chats]

    def _items(self, chat: Chat) -> list[str] | dict[str, list[str]]:
        request = chat.messages[-1]["content"]
        count = int(re.findall(r"Write (\d+)", request)[0])
        numbers = np.random.default_rng(chat.seed).integers(10**6, size=(count, 2))
        if "Vary:" in request:
            return {f"axis {a}": [f"kind{a}x{k}" for k in range(_KINDS)] for a in range(_AXES)}
        return [f"a widget{part} near place{place}" for part, place in numbers]

    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        return [0.0] * len(endings)

    def label(
        self, images: Sequence[View], axes: Sequence[Axis], prompt: str
    ) -> list[list[str | None]]:
        pixels = (each.pixels().resize((1, 1), Image.Resampling.NEAREST) for each in images)
        shades = (np.asarray(pixel).sum() for pixel in pixels)
        return [[axis.words[shade % len(axis.words)] for axis in axes] for shade in shades]


def audit_in(
    work: Path, spec: dict[str, Any], load: Callable[[Plan], Models]
) -> tuple[Result, float]:
    """Run an audit into `work / "out"`, with a local store beside it. Also give its seconds."""
    cli.main()
    from biasaudit.engine.audit import run_audit
    from biasaudit.engine.runner import AuditRunner

    spec = {"model": {"diffusers": {"id": "stand/in"}}} | spec
    document = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
    with patch("biasaudit.engine.runner.load_models", load):
        began, address = time.monotonic(), Address(f"sqlite:///{work}/mlflow.db")
        plan = plan_of(parse_audit(document, Place(work), "The spec"), Place(work))
        result, _ = run_audit(AuditRunner(plan), work / "out", address)
        return result, time.monotonic() - began


def _audit(spec: dict[str, Any]) -> tuple[Result, float, int]:
    model = StandIn()
    models = Models(model, model, model, torch.device("cpu"), None, model, model)
    with TemporaryDirectory() as work:
        return *audit_in(Path(work), spec, lambda _: models), Meter().read().peak_memory


def measured_audit(spec: dict[str, Any]) -> tuple[Result, float, int]:
    """In a process of its own. Also gives its seconds, and its peak resident MiB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_audit, spec).result()
