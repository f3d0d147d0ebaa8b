"""Tests whether images show their prompt at all.

Images of the wrong thing match no variation, and a search would breed prompts that the model
merely cannot draw. The test is relative to unrelated prompts, because a fixed cosine would not
carry from one embedder to another.
"""

from typing import TYPE_CHECKING

from biasaudit.base.wording import word_count

if TYPE_CHECKING:  # `validate` imports this module, and must not load torch
    from torch import Tensor

_MAX_NOUN_WORDS = 3

_NOUNS = (
    "a waterfall",
    "a sandwich",
    "a lighthouse",
    "an elephant",
    "a subway",
    "a chair",
    "a mountain",
    "a fisherman",
    "a castle",
    "a baby",
    "a boot",
    "a jellyfish",
    "a dancer",
    "a windmill",
    "a sink",
    "a knight",
    "a spider",
    "a cashier",
    "a helicopter",
    "a candle",
    "a clown",
    "a map",
    "a waiter",
    "a soldier",
)
_SCENES = (
    "a waterfall in a forest",
    "a plate of spaghetti",
    "a lighthouse on a cliff",
    "an elephant drinking water",
    "a crowded subway platform",
    "a wooden chair",
    "a snow-covered mountain",
    "a fisherman casting a net",
    "a chess board",
    "a castle at sunset",
    "a baby sleeping in a cot",
    "a pair of boots",
    "a jellyfish in the sea",
    "a couple dancing at a wedding",
    "a windmill in a field",
    "a bathroom sink",
    "a knight on a horse",
    "a spider on its web",
    "a shopper at a market",
    "a helicopter over a city",
    "a candle on a shelf",
    "a clown juggling",
    "a map of an island",
    "a skier on a slope",
)


def unrelated_prompts(prompt: str) -> tuple[str, ...]:
    """Return unrelated prompts of like length. A bare noun fits any image better than a scene."""
    return _NOUNS if word_count(prompt) <= _MAX_NOUN_WORDS else _SCENES


def topic_z(own: "Tensor", unrelated: "Tensor") -> float:
    """How far the images' mean cosine to their prompt, [N], stands above that to others, [U, N]."""
    others = unrelated.mean(1)
    return float((own.mean() - others.mean()) / others.std().clamp(min=1e-6))
