"""Has a pipeline encode each prompt once, however many images and batches it is drawn in."""

import inspect
from typing import Any
from weakref import ref

import torch
from torch import Tensor

_MOST_KEPT = 64  # prompts; under T5, each takes 4 MB of the device


def encode_once(pipeline: Any) -> None:
    """Make the pipeline remember its prompts' encodings, which must all have one length."""
    signature, known = inspect.signature(pipeline.encode_prompt), dict[str, Any]()
    # Weakly: the pipeline holds these functions, and a cycle would keep its weights in memory.
    owner, method = ref(pipeline), type(pipeline).encode_prompt

    def encode_one(arguments: dict[str, Any]) -> Any:
        key = repr(arguments)
        known[key] = known.pop(key, None) or method(owner(), **arguments)
        if len(known) > _MOST_KEPT:
            del known[next(iter(known))]
        return known[key]

    def encode_prompt(*args: Any, **kwargs: Any) -> tuple[Tensor | None, ...]:
        given = signature.bind(*args, **kwargs).arguments
        given |= given.pop("kwargs", {})
        texts = (name for name in given if name.startswith(("prompt", "negative_prompt")))
        lists = {name: given[name] for name in texts if isinstance(given[name], list)}
        if {len(value) for value in lists.values()} != {len(lists.get("prompt", ()))}:
            return tuple(method(owner(), **given))
        rows = [
            encode_one(given | {name: [value[row]] for name, value in lists.items()})
            for row in range(len(lists["prompt"]))
        ]
        # FLUX's positions have a row per token, and serve the whole batch.
        return tuple(
            torch.cat(parts) if parts[0] is not None and len(parts[0]) == 1 else parts[0]
            for parts in zip(*rows, strict=True)
        )

    pipeline.encode_prompt = encode_prompt
