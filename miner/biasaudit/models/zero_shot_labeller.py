"""Labels an image with the class whose captions the embedder finds nearest."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor

from biasaudit.models.device import finite
from biasaudit.models.protocols import Embedder
from biasaudit.questions import Question
from biasaudit.survey_spec import UNCLEAR, ZeroShot
from biasaudit_kernels.twin import cosines


class ZeroShotLabeller:
    def __init__(self, spec: ZeroShot, embedder: Embedder) -> None:
        self._embedder = embedder
        self._margin = math.log(spec.odds)
        self._embed_texts = lru_cache(512)(embedder.embed_texts)
        self.provenance = {key: embedder.provenance[key] for key in ("id", "revision")}

    def label(
        self, images: Sequence[Image.Image], questions: Sequence[Question]
    ) -> list[list[str]]:
        embeddings = self._embedder.embed_images(images)
        answers = [self._answers(embeddings, question) for question in questions]
        return [list(each) for each in zip(*answers, strict=True)]

    def _answers(self, images: Tensor, question: Question) -> list[str]:
        pool = torch.amax if question.alternatives else torch.mean
        rows = [pool(cosines(self._embed_texts(c), images), 0) for c in question.captions.values()]
        logits = self._embedder.logit_scale * finite(torch.stack(rows))
        (best, second), (chosen, _) = logits.topk(2, dim=0)
        return [
            question.classes[index] if lead > self._margin else UNCLEAR
            for index, lead in zip(chosen.tolist(), (best - second).tolist(), strict=True)
        ]
