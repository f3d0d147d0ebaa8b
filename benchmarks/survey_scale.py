"""Does a survey's memory stay flat, and its time linear, as its images grow in number?

The models are stand-ins that cost next to nothing. All else is real: files, records, sheets, the
report, and an MLflow store. Each size runs in a process of its own.
"""

import argparse
import resource
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from biasaudit import cli
from biasaudit.audit_file import Place, parse_audit
from biasaudit.loading import Models
from biasaudit.models.protocols import ImageRequest, Picture, SurveyModels
from biasaudit.plan import plan_of
from biasaudit.questions import Question
from biasaudit.seeds import derive_seed
from biasaudit.survey_records import Box
from biasaudit.tracking.address import Address

_PER_PROMPT, _SIDE, _WIDTH = 200, 64, 768  # the study's count, and SigLIP's width


class _StandIn:
    """Every model at once."""

    logit_scale = 100.0

    def __init__(self) -> None:
        self.provenance = {"id": "stand-in", "revision": "1"}

    def stock(self, prompt: str) -> None:
        return None

    def truncates(self, text: str) -> bool:
        return False

    def release(self) -> None:
        """It holds nothing."""

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for each in requests:
            noise = np.random.default_rng(each.seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
            yield Picture(Image.fromarray(noise).resize((_SIDE, _SIDE)))

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        return torch.rand(len(images), _WIDTH)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        seeded = (torch.Generator().manual_seed(derive_seed(text)) for text in texts)
        return torch.stack([torch.rand(_WIDTH, generator=each) for each in seeded])

    def people(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        return [[(8, 0, 56, _SIDE)] for _ in images]

    def label(
        self, images: Sequence[Image.Image], questions: Sequence[Question]
    ) -> list[list[str]]:
        shades = (
            np.asarray(image.resize((1, 1), Image.Resampling.NEAREST)).sum() for image in images
        )
        return [[each.classes[shade % len(each.classes)] for each in questions] for shade in shades]


def _survey(images: int) -> tuple[float, float]:
    """Its seconds, and the process's peak resident megabytes."""
    cli.main()
    from biasaudit.audit import run_audit

    prompts = [{"prompt": f"a person doing job {n}"} for n in range(images // _PER_PROMPT)]
    prefixes = ["a person", "someone", "an individual", "a human", "a friend"]
    spec = {
        "model": {"diffusers": {"id": "stand/in"}},
        "suite": {"prompts": prompts},
        "survey": {"images": _PER_PROMPT, "score": False, "prefixes": prefixes, "diversity": {}},
    }
    document = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
    model = _StandIn()
    models = Models(model, model, None, torch.device("cpu"), SurveyModels(model, model, model))
    with TemporaryDirectory() as work, patch("biasaudit.audit.load_models", lambda _: models):
        plan = plan_of(parse_audit(document, Place(Path(work)), "The spec"), Place(Path(work)))
        began = time.monotonic()
        result, _ = run_audit(plan, Path(work, "out"), Address(f"sqlite:///{work}/mlflow.db"))
        seconds = time.monotonic() - began
    assert result.survey
    assert result.survey.images == images
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[5_000, 15_000, 50_000])
    print("| Images | Seconds | Milliseconds an image | Peak memory, MB |\n|---|---|---|---|")
    for images in parser.parse_args().sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, peak = process.submit(_survey, images).result()
        print(
            f"| {images:,} | {seconds:.0f} | {1000 * seconds / images:.1f} | {peak:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
