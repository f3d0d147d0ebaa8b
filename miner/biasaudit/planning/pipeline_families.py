"""What is known of a diffusers pipeline by its class, without importing diffusers."""

import sys
from collections.abc import Iterable
from typing import Any

from biasaudit.base.errors import InvalidInputError

SANA, QWEN_IMAGE = ("SanaPipeline", "SanaPAGPipeline", "SanaSprintPipeline"), "QwenImagePipeline"
KANDINSKY_2 = ("KandinskyCombinedPipeline", "KandinskyV22CombinedPipeline")
KANDINSKY_5 = "Kandinsky5T2IPipeline"
FUNCTION = "a function"  # in place of a class, for a model that is no pipeline

# Known to give tensors from 0 to 1, as Kandinsky does not, and prompt encodings of one length.
STREAMLINED = (
    "StableDiffusionPipeline",
    "StableDiffusionXLPipeline",
    "StableDiffusion3Pipeline",
    "FluxPipeline",
    "SanaPipeline",
)


def is_pipeline(model: Any) -> bool:
    diffusers = sys.modules.get("diffusers")  # whoever holds a pipeline has imported it
    return bool(diffusers and isinstance(model, diffusers.DiffusionPipeline))


def needs_guidance(option: str) -> bool:
    """Whether the option acts only through classifier-free guidance."""
    return option.startswith(
        ("negative_", "cfg_", "guidance_rescale", "skip_guidance_", "skip_layer_")
    )


def turns_guidance_off(pipeline: str, option: str, scale: float) -> bool:
    """FLUX's own `guidance_scale` is embedded, and Kandinsky 2's prior has a scale of its own."""
    if option == "guidance_scale" and pipeline.startswith(("Flux", *KANDINSKY_2)):
        return False
    return scale <= (0 if pipeline.startswith(("ZImage", "Krea2")) else 1)


def misfit(pipeline: str, kind: str) -> str | None:
    """Say why that kind of mitigation does not fit the pipeline, if it does not."""
    if kind == "fairPro" and pipeline not in (*SANA, QWEN_IMAGE):
        return "has no system prompt that can be set, as SANA and Qwen-Image have"
    if kind == "cads" and not pipeline.startswith(("StableDiffusion", "LatentConsistency", "Flux")):
        return "is not of the Stable Diffusion or FLUX families"
    return None


def require_fit(pipeline: str, kinds: Iterable[str], field: str = "spec.model.mitigation.") -> None:
    for kind in kinds:
        if why := misfit(pipeline, kind):
            raise InvalidInputError(f"{field}{kind}: {pipeline} {why}; `rewrite` fits any model")
