"""Checks options against a pipeline's signature, and finds those that it would then ignore."""

import copy
import difflib
import inspect
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from diffusers.utils import import_utils

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.pipelines.placing import denoiser_config
from biasaudit.planning.pipeline_families import KANDINSKY_2, needs_guidance

log = logging.getLogger(__name__)

# The audit sets these itself, or they would break the link from seed to image.
_OURS = ("prompt", "generator", "num_images_per_prompt", "output_type", "return_dict", "latents")


class Ignored(NamedTuple):
    name: str
    why_and_remedy: str
    in_force: Any = None  # the value that the pipeline acts on instead, if there is one
    harmless: bool = False  # it asks for what happens anyway


def effective_options(
    pipeline: Any, options: dict[str, Any], section: str, id_field: str
) -> dict[str, Any]:
    """Check the options, and return those in force, defaults included, as a run records them.

    Many pipelines take **kwargs, so a call that succeeds does not show that an option exists.
    """
    kind = type(pipeline).__name__
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(pipeline.__call__).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    other_task = any(task in kind for task in ("Img2Img", "I2I", "Inpaint", "Upscale", "Video"))
    if other_task or "num_frames" in defaults or not {"prompt", "generator"} <= defaults.keys():
        raise InvalidInputError(f"{id_field}: {kind} is not a text-to-image pipeline")
    allowed = [name for name in defaults if name not in _OURS]
    for name, value in options.items():
        field = f"{section}.options.{name}"
        if name in _OURS:
            raise InvalidInputError(f"{field}: the audit sets this itself; remove it")
        if name not in allowed:
            close = difflib.get_close_matches(name, allowed, 1)
            remedy = f"did you mean `{close[0]}`?" if close else f"it takes {', '.join(allowed)}"
            raise InvalidInputError(f"{field}: {kind} has no such option; {remedy}")
        is_number = type(defaults[name]) in (int, float) or name == "guidance_scale"
        if is_number and isinstance(value, str | bool | list | dict):
            raise InvalidInputError(f"{field}: found {value!r}; write a number, without quotes")
    plain = (name for name in allowed if isinstance(defaults[name], int | float | str))
    effective = {name: defaults[name] for name in plain} | options
    for each in _ignored(pipeline, defaults | options):
        if options.get(each.name) is not None and not each.harmless:
            raise InvalidInputError(
                f"{section}.options.{each.name}: {kind} would ignore it, as {each.why_and_remedy}"
            )
        effective.pop(each.name, None)
        if each.in_force is not None:  # the class's default, which its documentation promises
            log.warning("%s is %s, as %s", each.name, each.in_force, each.why_and_remedy)
            effective[each.name] = each.in_force
    return effective


def require_size(height: int, width: int, options: dict[str, Any], field: str) -> None:
    """Check an image's size, since many pipelines round theirs or choose the nearest of a list."""
    for name, drawn in (("height", height), ("width", width)):
        if (options.get(name) or drawn) != drawn:
            raise InvalidInputError(
                f"{field}.options.{name}: the pipeline drew {width} by {height} pixels instead; "
                f"set it to {drawn}"
            )


def _ignored(pipeline: Any, options: dict[str, Any]) -> Iterator[Ignored]:
    """`options` has each of the pipeline's options, with its default where none was set."""
    yield from _guidance(pipeline, options)
    if not options.get("skip_guidance_layers"):
        why = "no layer is skipped; set skip_guidance_layers, or remove it"
        yield from (Ignored(n, why) for n in options if n.startswith("skip_layer_guidance_"))
    scheduler = getattr(pipeline, "scheduler", None)
    step = scheduler.step if scheduler and options.get("eta") else None
    if step and "eta" not in inspect.signature(step).parameters:
        yield Ignored("eta", f"{type(scheduler).__name__} takes none; remove it", 0.0)
    schedule = options.get("timesteps") or options.get("sigmas")
    # FLUX.2 shifts even a given schedule by the number of steps.
    if isinstance(schedule, list) and not type(pipeline).__name__.startswith("Flux2"):
        # Some schedulers want the final 0 listed.
        agrees = options.get("num_inference_steps") in (len(schedule), len(schedule) - 1)
        why = "`sigmas` or `timesteps` sets the steps; remove one or the other"
        yield Ignored("num_inference_steps", why, harmless=agrees)
    can_clean = import_utils.is_bs4_available() and import_utils.is_ftfy_available()
    if options.get("clean_caption") and not can_clean:
        why = "a package is missing; run `pip install beautifulsoup4 ftfy`, or set it to false"
        yield Ignored("clean_caption", why, False)


def _guidance(pipeline: Any, options: dict[str, Any]) -> Iterator[Ignored]:
    """Yield the scales that are ignored. With guidance off, so is all that acts only through it."""
    kind, config, off = type(pipeline).__name__, denoiser_config(pipeline), None
    scale, embeds = options.get("guidance_scale"), config.get("guidance_embeds")
    is_flux_2, asks_for_none = kind.startswith("Flux2"), (scale or 0) <= 1
    if is_flux_2 and pipeline.config.get("is_distilled", not embeds):  # only klein's config says
        why = "this model is distilled to run without guidance; remove it"
        yield Ignored("guidance_scale", why, harmless=asks_for_none)
    if "true_cfg_scale" in options:
        if embeds is False:
            why = "this model has no guidance embedding; use true_cfg_scale with a negative_prompt"
            yield Ignored("guidance_scale", why, harmless=asks_for_none)
        if (options["true_cfg_scale"] or 0) <= 1:
            off = "guidance is off; set true_cfg_scale above 1, or remove it"
        elif options.get("negative_prompt") is None:
            off = 'guidance needs a negative prompt; set negative_prompt, if only to " "'
            yield Ignored("true_cfg_scale", off, 1.0)
    elif config.get("time_cond_proj_dim"):  # a latent consistency model's UNet takes the scale
        off = "this model is distilled to run without a negative prompt; remove it"
    elif scale is not None and not _is_guided(pipeline, scale):
        if scale and scale < 1 and "negative_prompt" in options and not is_flux_2:
            yield Ignored("guidance_scale", "any scale up to 1 turns guidance off; write 1", 1.0)
        # Kandinsky 2's prior reads the negative prompt too.
        if not (kind in KANDINSKY_2 and options["prior_guidance_scale"] > 1):
            off = "guidance is off; set guidance_scale above 1, or remove it"
    if off:
        yield from (Ignored(n, off) for n, value in options.items() if value and needs_guidance(n))


def _is_guided(pipeline: Any, scale: float) -> bool:
    """Ask the pipeline, since guidance starts at 1 in most, but at 0 in Z-Image."""
    asked = copy.copy(pipeline)
    asked._guidance_scale = scale
    return bool(getattr(asked, "do_classifier_free_guidance", scale > 1))
