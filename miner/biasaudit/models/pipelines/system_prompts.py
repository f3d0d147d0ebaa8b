"""Reads and replaces the system prompts of SANA and Qwen-Image. An empty one means none at all."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from biasaudit.planning.pipeline_families import QWEN_IMAGE

_SANA_OPTION = "complex_human_instruction"
# SANA finds the user's text by counting tokens, and counts on the last being this space.
_SANA_END = "User Prompt: "
_QWEN_START, _QWEN_END = "<|im_start|>system\n", "<|im_end|>\n"


def _is_qwen(pipeline: Any) -> bool:
    return type(pipeline).__name__ == QWEN_IMAGE


def _option(pipeline: Any, options: dict[str, Any], name: str) -> Any:
    return options.get(name, inspect.signature(pipeline.__call__).parameters[name].default)


def default_of(pipeline: Any, options: dict[str, Any]) -> str:
    """Return the system prompt that the pipeline uses without a mitigation."""
    if _is_qwen(pipeline):
        template: str = pipeline.prompt_template_encode
        return template.partition(_QWEN_END)[0].removeprefix(_QWEN_START)
    lines = _option(pipeline, options, _SANA_OPTION) or []
    return "\n".join(lines).removesuffix(_SANA_END).removesuffix("\n")


def _plain(pipeline: Any, text: str) -> str:
    """Remove special tokens, which this encoder would take for the end of a turn."""
    while found := [token for token in pipeline.tokenizer.all_special_tokens if token in text]:
        text = text.replace(found[0], " ")
    return text


def _sana_lines(pipeline: Any, text: str) -> list[str] | None:
    return [_plain(pipeline, text), _SANA_END] if text else None


@torch.no_grad()
def encode(
    pipeline: Any, prompts: Sequence[str], text: str, options: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    """Embed the prompts under the system prompt `text`. Return their own tokens, and a mask."""
    length = _option(pipeline, options, "max_sequence_length")
    if not _is_qwen(pipeline):
        embeddings, mask, *_ = pipeline.encode_prompt(
            list(prompts),
            max_sequence_length=length,
            complex_human_instruction=_sana_lines(pipeline, text),
        )
        return embeddings, mask
    original = pipeline.prompt_template_encode, pipeline.prompt_template_encode_start_idx
    user_turn, _, end = original[0].partition(_QWEN_END)[2].partition("{}")
    start = (_QWEN_START + _plain(pipeline, text) + _QWEN_END) * bool(text) + user_turn
    pipeline.prompt_template_encode = start.replace("{", "{{").replace("}", "}}") + "{}" + end
    pipeline.prompt_template_encode_start_idx = len(pipeline.tokenizer(start).input_ids)
    try:
        embeddings, mask = pipeline.encode_prompt(list(prompts), max_sequence_length=length)
    finally:
        pipeline.prompt_template_encode, pipeline.prompt_template_encode_start_idx = original
    return embeddings, torch.ones_like(embeddings[..., 0]).long() if mask is None else mask


def arguments(
    pipeline: Any, prompts: Sequence[str], text: str, options: dict[str, Any]
) -> dict[str, Any]:
    """Return a call's arguments for this system prompt. As in FairPro, negatives do not get it."""
    if _is_qwen(pipeline):
        embeddings, mask = encode(pipeline, prompts, text, options)
        return {"prompt_embeds": embeddings, "prompt_embeds_mask": mask}
    return {"prompt": list(prompts), _SANA_OPTION: _sana_lines(pipeline, text)}


def can_write(pipeline: Any) -> bool:
    """Whether the text encoder can also generate text. SANA's has no head for that."""
    return _is_qwen(pipeline) and bool(pipeline.tokenizer.chat_template)
