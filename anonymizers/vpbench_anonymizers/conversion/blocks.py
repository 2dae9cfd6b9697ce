"""A small convolutional network over content frames."""

import torch
from torch import Tensor, nn


class Block(nn.Module):
    """A residual block over [batch, frames, width], which sees two frames to each side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.context = nn.Conv1d(width, width, 5, padding="same", groups=width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.mix(self.context(x.mT).mT))


def stack(inputs: int, width: int, blocks: int) -> nn.Sequential:
    """Returns a linear layer from `inputs` to `width`, followed by that many blocks."""
    return nn.Sequential(nn.Linear(inputs, width), *(Block(width) for _ in range(blocks)))
