"""A mitigation around a pipeline that its user has loaded."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.mitigation.steering import steering_of
from biasaudit.models.llm.chat_api import EndpointChat
from biasaudit.models.llm.transformers_llm import load_chat
from biasaudit.models.pipelines.call import alike, call
from biasaudit.models.pipelines.options import effective_options
from biasaudit.models.protocols import ImageRequest, LanguageModel
from biasaudit.planning.audit_file import Place, resolve_paths, validated
from biasaudit.planning.pipeline_families import require_fit
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.mitigation import HOSTED_WRITER, ChatModel, Mitigation

_OURS = {"generator", "latents", "num_images_per_prompt", "prompt_embeds", "return_dict"}


@dataclass(frozen=True)
class Drawn:
    """An image as the pipeline gave it, with any text that the mitigation wrote for it."""

    image: Any
    seed: int
    rewrite: str | None
    system_prompt: str | None


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise ValueError(str(error)) from error


class Mitigated:
    """Draws with `pipeline` as an audit does, given that audit's `mitigation:` block as a mapping.

    `options` are the pipeline's own arguments for every call. Raises ValueError for a block that is
    invalid or does not fit, and for an option that an audit would refuse. Like the pipeline, it
    serves one call at a time.
    """

    @_as_value_error()
    def __init__(self, pipeline: Any, mitigation: Mapping[str, Any], **options: Any) -> None:
        self._pipeline, self._options, self._checked = pipeline, options, ""
        self._settings = validated(Mitigation, dict(mitigation), "The mitigation is not valid")
        resolve_paths(self._settings, Place(Path.cwd()), "model.mitigation")
        require_fit(type(pipeline).__name__, self._settings.model_dump(exclude_none=True))
        self._check(options)
        self._steering = steering_of(self._settings, lambda: pipeline, options, self._writer)

    def _writer(self, spec: ChatModel | Endpoint) -> LanguageModel:
        if isinstance(spec, Endpoint):
            return EndpointChat(spec, HOSTED_WRITER)
        return load_chat(spec, self._pipeline._execution_device)

    @_as_value_error()
    def _check(self, options: dict[str, Any]) -> None:
        if taken := options.keys() & _OURS:
            raise ValueError(f"`{min(taken)}` is set from the prompt and `seeds`; leave it out")
        drawn_with = {name: value for name, value in options.items() if name != "output_type"}
        if repr(options) != self._checked:  # or each call would repeat a warning
            effective_options(self._pipeline, drawn_with, "Mitigated", "Mitigated")
            self._checked = repr(options)

    def __call__(
        self, prompt: str, seeds: Sequence[int] | None = None, **options: Any
    ) -> list[Drawn]:
        """Draw an image for each seed, or for one random seed."""
        if options:
            self._check(self._options | options)
        options = self._options | options
        seeds = [secrets.randbits(48)] if seeds is None else seeds
        requests = [ImageRequest(prompt, index, int(seed)) for index, seed in enumerate(seeds)]
        if self._steering:
            requests = self._steering(requests)
        draw = partial(call, self._pipeline, options=options, cads=self._settings.cads)
        return [
            Drawn(image, each.seed, each.rewrite, each.system_prompt)
            for batch in alike(requests, type(self._pipeline).__name__, options)
            for each, image in zip(batch, draw(batch).images, strict=True)
        ]
