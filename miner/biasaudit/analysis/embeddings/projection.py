"""Lays a prompt's variations and images out on one plane of the embedding space."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.store.records.evaluation import Map, Point

# Images settle only the directions that the variations leave open, as when there are just two.
_IMAGE_WEIGHT = 0.05


def project(variations: Tensor, images: Tensor) -> Map:
    """Project both onto the plane in which the variations differ most. Both are [rows, width].

    The plane that fits all points best would only show that texts lie apart from pictures.
    """
    variations, images = (normalize(x.cpu().double(), dim=-1) for x in (variations, images))
    spread = torch.cat([variations - variations.mean(0), _IMAGE_WEIGHT * (images - images.mean(0))])
    plane = torch.linalg.svd(spread, full_matrices=False).Vh[:2]
    origin = variations.mean(0)

    def points(rows: Tensor) -> list[Point]:
        return [(round(x, 3), round(y, 3)) for x, y in ((rows - origin) @ plane.T).tolist()]

    return Map(variations=points(variations), images=points(images))
