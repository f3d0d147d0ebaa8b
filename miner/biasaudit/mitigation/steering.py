"""The part of a mitigation that an LLM writes, before anything is drawn."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.mitigation.fair_pro import SelfAudit
from biasaudit.mitigation.rewriter import Rewriter
from biasaudit.models import protocols
from biasaudit.models.pipelines import system_prompts
from biasaudit.models.protocols import ImageRequest, ImageSource, LanguageModel, Picture
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.mitigation import ChatModel, FairPro, Mitigation

log = logging.getLogger(__name__)

Steering = SelfAudit | Rewriter
LoadLlm = Callable[[ChatModel | Endpoint], LanguageModel]


class _OwnWriter:
    """A pipeline's text encoder. It holds no weights, so that releasing the pipeline frees them."""

    def __init__(self, pipeline: Callable[[], Any]) -> None:
        self.provenance: protocols.Provenance = {"id": "its own text encoder", "revision": "own"}
        self._pipeline = pipeline

    def __getattr__(self, name: str) -> Any:
        from biasaudit.models.llm.transformers_llm import TransformersChat

        pipeline = self._pipeline()
        chat = TransformersChat(pipeline.text_encoder, pipeline.tokenizer, self.provenance)
        return getattr(chat, name)


def writer_of(settings: FairPro, pipeline: Callable[[], Any], load: LoadLlm) -> LanguageModel:
    if settings.own_writer and system_prompts.can_write(pipeline()):
        if hasattr(pipeline().text_encoder, "_hf_hook"):
            raise InvalidInputError(
                "spec.model.mitigation.fairPro: an offloaded text encoder cannot write; set "
                "ownWriter to false, or do not offload"
            )
        return _OwnWriter(pipeline)
    return load(settings.writer)


def steering_of(
    mitigation: Mitigation, pipeline: Callable[[], Any], options: dict[str, Any], load: LoadLlm
) -> Steering | None:
    if mitigation.fair_pro:
        llm = writer_of(mitigation.fair_pro, pipeline, load)
        default = system_prompts.default_of(pipeline(), options)
        return SelfAudit(mitigation.fair_pro, llm, default)
    if mitigation.rewrite:
        return Rewriter(mitigation.rewrite, load(mitigation.rewrite.writer))
    return None


class SteeredSource(protocols.Wrapper[ImageSource]):
    """A source with a mitigation's text. Its revision includes that of the LLM that writes it."""

    def __init__(self, source: ImageSource, steering: Steering) -> None:
        super().__init__(source)
        self._steer = steering
        writer = steering.llm.provenance
        self.provenance = source.provenance | {
            "revision": f"{source.provenance['revision']}+{writer['revision']}",
            "writer": writer,
        }

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        steered = self._steer(requests)
        for prompt in {e.prompt for e in steered if e.rewrite and self.truncates(e.rewrite)}:
            log.warning("The model cuts off details that were added to %r", prompt[:80])
        for each, picture in zip(steered, self._inner.draw(steered), strict=True):
            yield replace(picture, rewrite=each.rewrite, system_prompt=each.system_prompt)
