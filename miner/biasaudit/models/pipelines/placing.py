"""Readies a loaded pipeline to draw fast: on its device, in batches, encoding a prompt once."""

import inspect
from typing import Any
from weakref import ref

import torch
from torch import Tensor

from biasaudit.planning.pipeline_families import STREAMLINED
from biasaudit.spec.sources import Diffusers

_MOST_ENCODED = 64  # prompts that are kept; under T5, each takes 4 MB of the device
_LARGEST_BATCH = 64
_USUAL_SIDE = 1024
_BYTES_PER_PIXEL = 8192  # of the card's memory: a megapixel for each 8 GB
_HOST_PIXELS = 512**2  # a host that runs out of memory ends the process, with no error to catch


def is_streamlined(pipeline: Any) -> bool:
    kind = type(pipeline)  # a model's own code may reuse a name
    return kind.__name__ in STREAMLINED and kind.__module__.startswith("diffusers.")


def denoiser_of(pipeline: Any) -> Any:
    unet = getattr(pipeline, "unet", None)  # whose truth raises an error if it is compiled
    return getattr(pipeline, "transformer", None) if unet is None else unet


def denoiser_config(pipeline: Any) -> Any:
    return getattr(denoiser_of(pipeline), "config", {})


def streamline(pipeline: Any) -> None:
    pipeline.set_progress_bar_config(disable=True)
    # A caller's own `encode_prompt` would be passed over.
    if is_streamlined(pipeline) and "encode_prompt" not in vars(pipeline):
        _encode_once(pipeline)


def _encode_once(pipeline: Any) -> None:
    """Make the pipeline remember its prompts' encodings, which must all have one length."""
    signature, known = inspect.signature(pipeline.encode_prompt), dict[str, Any]()
    # Weakly: the pipeline holds these functions, and a cycle would keep its weights in memory.
    owner, method = ref(pipeline), type(pipeline).encode_prompt

    def encode_one(arguments: dict[str, Any]) -> Any:
        key = repr(arguments)
        known[key] = known.pop(key, None) or method(owner(), **arguments)
        if len(known) > _MOST_ENCODED:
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


def place(pipeline: Any, spec: Diffusers, device: torch.device) -> None:
    streamline(pipeline)
    if spec.compile and (denoiser := denoiser_of(pipeline)):
        # Only `forward`, so that the hooks of CADS and of offloading stay outside the graph.
        denoiser.forward = torch.compile(denoiser.forward)
    if spec.offload == "model":
        pipeline.enable_model_cpu_offload(device=device)
    elif spec.offload == "sequential" and device.type != "cpu":  # where accelerate fails
        pipeline.enable_sequential_cpu_offload(device=device)
    else:
        pipeline.to(device)


def first_batch_size(pipeline: Any, options: dict[str, Any], device: torch.device) -> int:
    """Choose a power of two from image and memory sizes. Timing would differ between runs."""
    config = denoiser_config(pipeline)
    latent = getattr(pipeline, "default_sample_size", None) or config.get("sample_size")
    side = _USUAL_SIDE
    if isinstance(latent, int) and hasattr(pipeline, "vae_scale_factor"):
        side = latent * pipeline.vae_scale_factor
    pixels = (options.get("height") or side) * (options.get("width") or side)
    room = _HOST_PIXELS
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory // _BYTES_PER_PIXEL
    return min(1 << (max(int(room // pixels), 1).bit_length() - 1), _LARGEST_BATCH)
