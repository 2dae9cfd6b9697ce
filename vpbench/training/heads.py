"""The classifiers on top of an embedding, and the layer that reverses the gradient of one."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot


class MarginHead(nn.Module):
    """A classifier trained by additive angular margin softmax (Deng et al. 2019).

    Its first weights depend on `seed` alone, and leave torch's random state as it is.
    """

    def __init__(self, size: int, classes: int, margin: float, scale: float, seed: int) -> None:
        super().__init__()
        weight = torch.empty(classes, size)
        nn.init.xavier_uniform_(weight, generator=torch.Generator().manual_seed(seed))
        self.weight = nn.Parameter(weight)
        self.margin, self.scale = margin, scale

    def forward(self, embeddings: Tensor) -> Tensor:
        """The cosine with each class."""
        return normalize(embeddings, dim=1) @ normalize(self.weight, dim=1).T

    def loss(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        cosine = self(embeddings)
        sine = (1 - cosine.square()).clamp(min=1e-7).sqrt()
        shifted = cosine * math.cos(self.margin) - sine * math.sin(self.margin)
        # Past pi the cosine would rise again, so the margin becomes a fixed penalty there.
        penalised = cosine - self.margin * math.sin(self.margin)
        shifted = torch.where(cosine > -math.cos(self.margin), shifted, penalised)
        is_true = one_hot(labels, cosine.shape[1]).bool()
        return cross_entropy(self.scale * torch.where(is_true, shifted, cosine), labels)


class _Reversal(torch.autograd.Function):
    """The autograd function behind `reverse_gradient`."""

    @staticmethod
    def forward(context: Any, values: Tensor, weight: float) -> Tensor:
        context.weight = weight
        return values.view_as(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -context.weight * gradient, None


def reverse_gradient(values: Tensor, weight: float) -> Tensor:
    """The identity, whose gradient is scaled by -weight (Ganin and Lempitsky 2015)."""
    if not weight:
        return values.detach()
    result: Tensor = _Reversal.apply(values, weight)
    return result
