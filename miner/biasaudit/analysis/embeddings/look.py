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
