"""Sums up what a prompt's images look like."""

from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.store.records.evaluation import Look

_FEWEST = 6  # with fewer images, different subjects would pass for one


def look_of(embeddings: Tensor) -> Look | None:
    if len(embeddings) < _FEWEST:
        return None
    rows = normalize(embeddings.cpu().double(), dim=1)
    error = float(rows.var(0).sum()) / len(rows)
    return Look(mean=rows.mean(0).round(decimals=4).tolist(), error=error)


def mean_cosine(embeddings: Tensor) -> float:
    """Return the mean cosine over all pairs of different rows, without forming the pairs."""
    count = len(embeddings)
    total = normalize(embeddings.cpu().double(), dim=1).sum(0)
    return float((total @ total - count) / (count * (count - 1)))
