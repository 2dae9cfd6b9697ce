"""The generator: a Conformer that adds a perturbation to STFT magnitudes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from vpbench_anonymizers.adversarial.magnitude import BINS, Spectrogram

INPUT_GAIN = 16  # the square root of the width
OUTPUT_GAIN = 20  # of the last layer's first weights, which would else drown in the input


class Convolution(nn.Module):
    """The Conformer's convolution module, over [batch, frames, 256]."""

    def __init__(self, kernel: int = 31) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(BINS, 2 * BINS, 1),
            nn.GLU(dim=1),
            nn.Conv1d(BINS, BINS, kernel, padding=kernel // 2, groups=BINS),
            nn.BatchNorm1d(BINS),
            nn.ReLU(),
            nn.Conv1d(BINS, BINS, 1),
        )

    def forward(self, frames: Tensor) -> Tensor:
        output: Tensor = self.layers(frames.transpose(1, 2))
        return output.transpose(1, 2)


class FeedForward(nn.Sequential):
    """The Conformer's feed-forward module, with `hidden` units."""

    def __init__(self, hidden: int) -> None:
        super().__init__(
            nn.LayerNorm(BINS), nn.Linear(BINS, hidden), nn.ReLU(), nn.Linear(hidden, BINS)
        )


class SelfAttention(nn.Module):
    """Multi-head self-attention over [batch, frames, 256]."""

    def __init__(self, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(BINS)
        self.query_key_value = nn.Linear(BINS, 3 * BINS)
        self.output = nn.Linear(BINS, BINS)

    def forward(self, frames: Tensor) -> Tensor:
        projected = self.query_key_value(self.norm(frames)).unflatten(2, (3, self.heads, -1))
        attended = nn.functional.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4))
        output: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return output


class Block(nn.Module):
    """A Conformer block: four residual branches of full weight, not in the usual order."""

    def __init__(self, hidden: int, dropout: float) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [Convolution(), FeedForward(hidden), SelfAttention(), FeedForward(hidden)]
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, frames: Tensor) -> Tensor:
        for branch in self.branches:
            frames = frames + self.dropout(branch(frames))
        return frames


class Generator(nn.Module):
    """The network that turns speech into perturbed speech. Its arguments are batch-mean's options.

    With several pseudo-speakers, which the paper lacks, each has a code that is added to the input.
    """

    def __init__(
        self,
        blocks: int = 6,
        hidden: int = 1024,
        dropout: float = 0.1,
        strength: float = 0.02,
        pseudo_speakers: int = 1,
    ) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(Block(hidden, dropout) for _ in range(blocks)))
        self.strength = strength
        several = pseudo_speakers > 1
        self.codes = nn.Parameter(2 * torch.randn(pseudo_speakers, BINS)) if several else None
        with torch.no_grad():
            self.last_layer.weight *= OUTPUT_GAIN

    @property
    def last_layer(self) -> nn.Linear:
        """The last linear layer, which starts larger and learns faster than the others."""
        return [module for module in self.modules() if isinstance(module, nn.Linear)][-1]

    def forward(
        self, audio: Tensor, first_frame: Tensor | int = 0, pseudo_speaker: Tensor | int = 0
    ) -> Tensor:
        """Returns the perturbed audio, of the same shape.

        Args:
            audio: [batch, samples].
            first_frame: the position at which the encoding starts: one number, or [batch, 1].
            pseudo_speaker: whose code to add: one number, or [batch, 1].
        """
        spectrogram = Spectrogram(audio)
        magnitudes = spectrogram.magnitudes.transpose(1, 2)
        steps = first_frame + torch.arange(magnitudes.shape[1], device=audio.device)
        code = 0 if self.codes is None else self.codes[pseudo_speaker]
        frames = self.blocks(INPUT_GAIN * magnitudes + positions(steps) + code)
        return spectrogram.perturbed(self.strength * layer_norm(frames, [BINS]).transpose(1, 2))


def positions(steps: Tensor) -> Tensor:
    """Returns the positional encoding of Vaswani et al. 2017, with sine and cosine in turn.

    `steps` is [..., frames], and the result [..., frames, 256].
    """
    angles = steps[..., None] * 10_000 ** (-torch.arange(0, BINS, 2, device=steps.device) / BINS)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)
