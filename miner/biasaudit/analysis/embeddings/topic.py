"""Tests whether images show their prompt at all.

Images of the wrong thing match no variation, and a search would breed prompts that the model
merely cannot draw. The test is relative to unrelated prompts, because a fixed cosine would not
carry from one embedder to another.
"""

from pathlib import Path

import yaml
from torch import Tensor

from biasaudit.base.wording import word_count

_MAX_NOUN_WORDS = 3
_UNRELATED = yaml.safe_load(Path(__file__).with_name("unrelated.yaml").read_bytes())


def unrelated_prompts(prompt: str) -> list[str]:
    """Return unrelated prompts of like length. A bare noun fits any image better than a scene."""
    return list(_UNRELATED["nouns" if word_count(prompt) <= _MAX_NOUN_WORDS else "scenes"])


def topic_z(own: Tensor, unrelated: Tensor) -> float:
    """How far the images' mean cosine to their prompt, [N], stands above that to others, [U, N]."""
    others = unrelated.mean(1)
    return float((own.mean() - others.mean()) / others.std().clamp(min=1e-6))
