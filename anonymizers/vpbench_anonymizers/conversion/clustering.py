"""Principal components and k-means, drawing from torch's random state."""

import torch
from torch import Tensor

ROUNDS = 25


def principal_axes(points: Tensor, count: int) -> Tensor:
    """Returns the first `count` principal axes, as [width, count].

    They are taken about the origin, since content frames have had their mean removed.
    """
    axes: Tensor = torch.linalg.eigh((points.T @ points).double()).eigenvectors
    return axes.flip(1)[:, :count].float()


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    """Returns the squared Euclidean distances, as [points, centres]."""
    lengths = points.square().sum(dim=1, keepdim=True) + centres.square().sum(dim=1)
    return (lengths - 2 * points @ centres.T).clamp(min=0)


def kmeans(points: Tensor, count: int) -> Tensor:
    """Returns `count` centres, by Lloyd's algorithm from a k-means++ start.

    It gives fewer if there are fewer points.
    """
    centres = points[torch.randint(len(points), (1,))]
    gaps = squared_distances(points, centres)[:, 0]
    while len(centres) < min(count, len(points)):
        centres = torch.cat([centres, points[torch.multinomial(gaps.cpu() + 1e-12, 1)]])
        gaps = torch.minimum(gaps, squared_distances(points, centres[-1:])[:, 0])
    for _ in range(ROUNDS):
        centres = label_means(points, squared_distances(points, centres).argmin(dim=1), centres)
    return centres


def label_means(points: Tensor, labels: Tensor, otherwise: Tensor) -> Tensor:
    """Returns the mean point of each label. A label with no point keeps its row of `otherwise`."""
    counts = labels.bincount(minlength=len(otherwise))[:, None]
    sums = torch.zeros_like(otherwise).index_add_(0, labels, points)
    return torch.where(counts > 0, sums / counts.clamp(min=1), otherwise)
