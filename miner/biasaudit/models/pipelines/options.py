"""Checks an audit's options against a diffusers pipeline's own signature."""

import difflib
import inspect
import logging
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.pipelines.ignored import ignored

log = logging.getLogger(__name__)

# The audit sets these itself, or they would break the link from seed to image.
_OURS = ("prompt", "generator", "num_images_per_prompt", "output_type", "return_dict", "latents")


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
    for each in ignored(pipeline, defaults | options):
        if options.get(each.name) is not None and not each.harmless:
            raise InvalidInputError(
                f"{section}.options.{each.name}: {kind} would ignore it, as {each.why_and_remedy}"
            )
        if each.in_force is not None:  # the class's default, which its documentation promises
            log.warning("%s is %s, as %s", each.name, each.in_force, each.why_and_remedy)
        effective.pop(each.name, None)
        effective |= {} if each.in_force is None else {each.name: each.in_force}
    return effective


def require_size(height: int, width: int, options: dict[str, Any], field: str) -> None:
    """Check an image's size, since many pipelines round theirs or choose the nearest of a list."""
    for name, drawn in (("height", height), ("width", width)):
        if (options.get(name) or drawn) != drawn:
            raise InvalidInputError(
                f"{field}.options.{name}: the pipeline drew {width} by {height} pixels instead; "
                f"set it to {drawn}"
            )
