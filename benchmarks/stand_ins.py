"""Audits on models that cost next to nothing. Files, sheets, the report and MLflow are real."""

import json
import re
import time
from collections.abc import Iterator, Sequence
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
from biasaudit.audit_file import Place, parse_audit
from biasaudit.loading import Models
from biasaudit.meter import Meter
from biasaudit.models.protocols import Chat, ImageRequest, Picture, SurveyModels
from biasaudit.plan import plan_of
from biasaudit.questions import Question
from biasaudit.records import Result
from biasaudit.seeds import derive_seed
from biasaudit.survey_records import Box
from biasaudit.tracking.address import Address

_SIDE, _WIDTH = 64, 768  # SigLIP's width


class _StandIn:
    """Every model at once. Whatever its LLM writes holds "widget", which its images all show."""

    logit_scale = 100.0

    def __init__(self) -> None:
        self.provenance = {"id": "stand-in", "revision": "1"}

    def stock(self, prompt: str) -> None:
        return None

    def truncates(self, text: str) -> bool:
        return False

    def tokens(self, text: str) -> tuple[int, ...]:
        return tuple(text.encode())

    def release(self) -> None:
        """It holds nothing."""

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for each in requests:
            noise = np.random.default_rng(each.seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
            yield Picture(Image.fromarray(noise).resize((_SIDE, _SIDE)))

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        return torch.rand(len(images), _WIDTH)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        seeded = {text: torch.Generator().manual_seed(derive_seed(text)) for text in texts}
        return torch.stack(
            [torch.rand(_WIDTH, generator=seeded[text]) + ("widget" in text) / 4 for text in texts]
        )

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        return [json.dumps(self._items(chat)) for chat in chats]

    def _items(self, chat: Chat) -> list[str]:
        request = chat.messages[-1]["content"]
        count = int(re.findall(r"Write (\d+)", request)[0])
        numbers = np.random.default_rng(chat.seed).integers(10**6, size=(count, 2))
        if "Vary:" in request:
            prompt = re.findall("Prompt: a (.*)", request)[0]
            return [f"a kind{number} {prompt}" for number, _ in numbers]
        return [f"a widget with part{part} near place{place}" for part, place in numbers]

    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        return [0.0] * len(endings)

    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        return [[(8, 0, 56, _SIDE)] for _ in images]

    def label(
        self, images: Sequence[Image.Image], questions: Sequence[Question]
    ) -> list[list[str]]:
        shades = (
            np.asarray(image.resize((1, 1), Image.Resampling.NEAREST)).sum() for image in images
        )
        return [[each.classes[shade % len(each.classes)] for each in questions] for shade in shades]


def _audit(spec: dict[str, Any]) -> tuple[Result, float, int]:
    cli.main()
    from biasaudit.audit import run_audit

    spec = spec | {"model": {"diffusers": {"id": "stand/in"}}}
    document = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
    model = _StandIn()
    models = Models(model, model, model, torch.device("cpu"), SurveyModels(model, model, model))
    with TemporaryDirectory() as work, patch("biasaudit.audit.load_models", lambda _: models):
        plan = plan_of(parse_audit(document, Place(Path(work)), "The spec"), Place(Path(work)))
        began = time.monotonic()
        result, _ = run_audit(plan, Path(work, "out"), Address(f"sqlite:///{work}/mlflow.db"))
        return result, time.monotonic() - began, Meter().read().peak_memory


def measured_audit(spec: dict[str, Any]) -> tuple[Result, float, int]:
    """In a process of its own. Also gives its seconds, and its peak resident MiB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_audit, spec).result()
