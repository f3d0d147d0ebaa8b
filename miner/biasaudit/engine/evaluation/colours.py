"""Completes an LLM's list of colours with those that the images show.

If it left out the colour that a model prefers, the bias would be missed, or put down to the nearest
colour that it did list.
"""

from torch import Tensor

from biasaudit.analysis.language.settled import COLOURS
from biasaudit.analysis.thresholds import COLOUR_SHOWN
from biasaudit.base.wording import content_words
from biasaudit.models.protocols import Embed
from biasaudit.store.records.counts import Axis
from biasaudit_kernels.reference import cosines


def with_colours(prompt: str, axis: Axis, images: Tensor, embed: Embed) -> Axis:
    listed = {words.casefold().replace("gray", "grey") for words in axis.words}
    # Beside a colour that the prompt asks for, the images would show that one.
    states_one = not {*COLOURS, "gray"}.isdisjoint(content_words(prompt.replace("-", " ")))
    if states_one or 2 * len(listed.intersection(COLOURS)) <= len(listed):
        return axis
    others = {each: f"{prompt.rstrip('. ')}, {each}" for each in COLOURS if each not in listed}
    best = cosines(embed([*others.values(), *axis.variations]), images).argmax(0).tolist()
    shown = [each for row, each in enumerate(others) if best.count(row) >= COLOUR_SHOWN * len(best)]
    texts = [others[each] for each in shown]
    return axis.but(words=axis.words + shown, variations=axis.variations + texts)
