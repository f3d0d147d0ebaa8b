"""Which variations the images miss, and whether asking for one brings it out.

Both rest on *lift*: how many logits better a variation describes an image than the bare prompt
does. It is near zero or above when the added detail is there, and well below when it is not.
"""

from torch import Tensor

from biasaudit.records import MissedConcept
from biasaudit.spec import MAX_MISSED_CONCEPTS
from biasaudit.writing.wording import added_words

_SHOWN_LIFT = -1.5
_RARE = 10  # missed: shown by at most one image in this many
_PROOF_GAIN = 2.0


def missed_concepts(
    prompt: str, variations: list[str], row_maxima: Tensor, lift: Tensor
) -> list[MissedConcept]:
    """The lowest row maxima first. `row_maxima` is [T] and `lift` is [T, N]."""
    shown_in = (lift > _SHOWN_LIFT).sum(1).tolist()
    rare = [i for i in row_maxima.argsort().tolist() if shown_in[i] * _RARE <= lift.shape[1]]
    return [
        MissedConcept(
            variation=variations[i], words=added_words(variations[i], prompt), shown_in=shown_in[i]
        )
        for i in rare[:MAX_MISSED_CONCEPTS]
    ]


def is_drawable(proof_lift: Tensor, plain_lift: Tensor) -> bool:
    """Whether at least half of the proof images show it, and clearly more than the plain ones."""
    shows = (proof_lift > _SHOWN_LIFT) & (proof_lift > plain_lift.median() + _PROOF_GAIN)
    return bool(shows.float().mean() >= 0.5)
