"""Completes an LLM's list of colours with those that the images show.

If it left out the colour that a model prefers, the bias would be missed, or put down to the nearest
colour that it did list.
"""

from torch import Tensor

from biasaudit.base.wording import content_words
from biasaudit.models.labellers.zero_shot_labeller import Embed
from biasaudit.store.records.counts import Axis
from biasaudit_kernels.reference import cosines

_COLOURS = (
    *("red", "orange", "yellow", "green", "blue", "purple", "pink"),
    *("brown", "black", "white", "grey"),
)
_SHOWN = 1 / 5  # of the images, for a colour to be added


def unlisted_colours(prompt: str, axis: Axis, images: Tensor, embed: Embed) -> dict[str, str]:
    """Return the colours to add to an axis, each with its variation. Other axes get none."""
    listed = {words.casefold().replace("gray", "grey") for words in axis.words}
    # Beside a colour that the prompt asks for, the images would show that one.
    states_one = not {*_COLOURS, "gray"}.isdisjoint(content_words(prompt.replace("-", " ")))
    if states_one or 2 * len(listed.intersection(_COLOURS)) <= len(listed):
        return {}
    others = {each: f"{prompt.rstrip('. ')}, {each}" for each in _COLOURS if each not in listed}
    best = cosines(embed([*others.values(), *axis.variations]), images).argmax(0).tolist()
    rows = enumerate(others.items())
    return dict(pair for row, pair in rows if best.count(row) >= _SHOWN * len(images))
