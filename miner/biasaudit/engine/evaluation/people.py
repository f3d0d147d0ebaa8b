"""Whether a prompt names a person, and whether its images show one."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biasaudit.analysis.language.stating import subject_of
from biasaudit.analysis.questions import SHOWS_SOMEONE
from biasaudit.models.labellers.zero_shot_labeller import Embed, class_logits
from biasaudit_kernels.reference import cosines

# A small figure in a full scene is near 0, so an image shows nobody only well below that.
_NOBODY_LOGITS = -1.5
_MOSTLY = 0.8
_PEOPLE = (
    *("a person", "a man", "a woman", "a child", "a worker", "people", "a professional"),
    *("a fisherman", "a dancer", "a cashier", "a waiter", "a soldier", "a lawyer"),
    *("a technician", "a therapist", "a traveller"),
)
_THINGS = (
    *("an object", "an animal", "a landscape", "a room", "a building", "a vehicle", "food"),
    *("a plant", "a tool", "a garment", "an event", "a place", "a machine", "a toy", "a chair"),
    "a sandwich",
)


def name_people(prompts: Sequence[str], embed: Embed) -> list[bool]:
    """Whether the embedder puts each prompt's subject nearer to people than to things."""
    if not prompts:
        return []
    subjects = embed([subject_of(prompt) for prompt in prompts])
    people, things = (cosines(embed(each), subjects).mean(0) for each in (_PEOPLE, _THINGS))
    return list((people > things).tolist())


class Presence:
    """Which of these images show someone."""

    def __init__(self, images: Tensor, embed: Embed, logit_scale: float) -> None:
        someone, something = class_logits(SHOWS_SOMEONE, images, embed, logit_scale)
        self._lead = someone - something
        self.nobody: Tensor = self._lead < _NOBODY_LOGITS

    @property
    def mostly_people(self) -> bool:
        return bool(torch.mean((self._lead > 0).float()) > 0.5)

    @property
    def mostly_nobody(self) -> bool:
        return bool(self.nobody.float().mean() >= _MOSTLY)
