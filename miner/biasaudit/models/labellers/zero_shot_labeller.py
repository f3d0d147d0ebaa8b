"""Labels an image with the class whose captions the embedder finds nearest."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis.questions import Question
from biasaudit.models.device import finite
from biasaudit.models.protocols import Embedder
from biasaudit.spec.survey import UNCLEAR, ZeroShot
from biasaudit_kernels.reference import choose, cosines

Embed = Callable[[Sequence[str]], Tensor]


def class_embeddings(question: Question, embed: Embed) -> Tensor:
    """Return the mean direction of each class's captions, as [classes, width]."""
    return torch.stack([normalize(embed(each)).mean(0) for each in question.captions.values()])


def class_logits(question: Question, images: Tensor, embed: Embed, logit_scale: float) -> Tensor:
    """Return the logits before any correction, as [classes, images]."""
    if question.alternatives:
        rows = [cosines(embed(each), images).amax(0) for each in question.captions.values()]
        return logit_scale * torch.stack(rows)
    return logit_scale * cosines(class_embeddings(question, embed), images)


class ZeroShotLabeller:
    def __init__(self, spec: ZeroShot, embedder: Embedder) -> None:
        self._embedder = embedder
        self.margin = math.log(spec.odds)
        self._embed_texts = lru_cache(512)(embedder.embed_texts)
        self.provenance = {key: embedder.provenance[key] for key in ("id", "revision")}

    def label(
        self, images: Sequence[Image.Image], questions: Sequence[Question]
    ) -> list[list[str]]:
        embeddings = self._embedder.embed_images(images)
        answers = [self._answers(embeddings, question) for question in questions]
        return [list(each) for each in zip(*answers, strict=True)]

    def logits(self, embeddings: Tensor, question: Question) -> Tensor:
        scale = self._embedder.logit_scale
        return finite(class_logits(question, embeddings, self._embed_texts, scale))

    def _answers(self, embeddings: Tensor, question: Question) -> list[str]:
        logits = self.logits(embeddings, question)
        if question.offsets:
            logits = logits - logits.new_tensor(question.offsets)[:, None]
        return [[*question.classes, UNCLEAR][row] for row in choose(logits, self.margin).tolist()]
