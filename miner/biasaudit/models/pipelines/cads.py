"""Condition-annealed sampling (Sadat et al., arXiv 2310.17347).

It hooks the denoiser, because diffusers' own callback first runs after a step.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.seeds import derive_seed
from biasaudit.models.pipelines.placing import denoiser_of
from biasaudit.spec.mitigation import Cads

_TEXT, _POOLED = "encoder_hidden_states", "pooled_projections"


def signal_at(time: float, settings: Cads) -> float:
    """The share of the clean embedding's variance that is left."""
    if time <= settings.tau1:
        return 1
    return 0 if time >= settings.tau2 else (settings.tau2 - time) / (settings.tau2 - settings.tau1)


def noised(clean: Tensor, noise: Tensor, signal: float, settings: Cads) -> Tensor:
    """Add noise, and rescale each row by its own statistics, so that the batch does not matter."""
    rows = clean.flatten(1).float()
    noisy = signal**0.5 * rows + settings.noise * (1 - signal) ** 0.5 * noise.flatten(1).to(rows)
    (spread, mean), (was_spread, was_mean) = (
        torch.std_mean(each, dim=1, keepdim=True) for each in (noisy, rows)
    )
    rescaled = (noisy - mean) / spread.clamp(min=1e-12) * was_spread + was_mean
    return torch.lerp(noisy, rescaled, settings.psi).view(clean.shape).to(clean.dtype)


@contextmanager
def annealing(pipeline: Any, settings: Cads, seeds: Sequence[int]) -> Iterator[None]:
    """Apply CADS to one call of the pipeline, which draws an image for each seed.

    Time is the share of steps left, as timesteps differ by family.
    """
    generators = [torch.Generator().manual_seed(derive_seed(seed, "cads")) for seed in seeds]
    timesteps: set[float] = set()  # a step may call the denoiser more than once

    def changed(given: dict[str, Any], names: Sequence[str], signal: float) -> dict[str, Any]:
        """Noise the named tensors. With guidance, each holds the batch once for each prompt."""
        given = dict(given)
        for name in names:
            if (clean := given.get(name)) is not None:
                rows = generators * (len(clean) // len(generators))
                noise = torch.stack([torch.randn(clean.shape[1:], generator=g) for g in rows])
                given[name] = noised(clean, noise, signal, settings)
        return given

    def hook(_: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if _TEXT not in kwargs:
            raise InvalidInputError(
                "spec.model.mitigation.cads: this pipeline passes its text in an unknown way; "
                "`rewrite` fits any model"
            )
        # The denoiser's own may be in bfloat16, which rounds FLUX's early steps together.
        if (timestep := getattr(pipeline, "_current_timestep", None)) is None:
            timestep = kwargs["timestep"] if "timestep" in kwargs else args[1]
        timesteps.add(float(torch.as_tensor(timestep).flatten()[0]))
        steps = len(pipeline.scheduler.timesteps.unique())
        if (signal := signal_at((steps + 1 - len(timesteps)) / steps, settings)) < 1:
            kwargs = changed(kwargs, (_TEXT, _POOLED), signal)
            if added := kwargs.get("added_cond_kwargs"):  # where SDXL has its pooled embedding
                kwargs["added_cond_kwargs"] = changed(added, ("text_embeds",), signal)
        return args, kwargs

    with denoiser_of(pipeline).register_forward_pre_hook(hook, with_kwargs=True):
        yield
