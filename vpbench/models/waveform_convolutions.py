"""The convolutions that turn audio into frames in wav2vec 2.0, WavLM and HuBERT, for a CPU.

They are most of the work for a model's first layers. Where no gradient is needed, they are done as
products of matrices, on stretches of audio that fit the CPU's cache. Only rounding differs.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

FRAMES_AT_ONCE = 64


class WaveformConvolutions(nn.Module):
    """Stands in for the `feature_extractor` of a transformers model, with the same weights.

    Args:
        layers: its `conv_layers`.
    """

    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.conv_layers = layers
        self.window, self.hop = 1, 1  # of one output frame, in samples
        for layer in layers:
            self.window += (layer.conv.kernel_size[0] - 1) * self.hop
            self.hop *= layer.conv.stride[0]

    def forward(self, audio: Tensor) -> Tensor:
        """Maps [batch, samples] to [batch, channels, frames]."""
        if audio.is_cpu and not torch.is_grad_enabled():
            return torch.stack([self._frames(recording) for recording in audio]).mT
        x = audio[:, None]
        for layer in self.conv_layers:
            x = layer(x)
        return x

    def _frames(self, audio: Tensor) -> Tensor:
        """One recording's [frames, channels]."""
        first, *others = self.conv_layers
        kernel, stride = first.conv.kernel_size[0], first.conv.stride[0]
        weight, bias = _first_weights(first, audio.unfold(0, kernel, stride))
        matrices = [layer.conv.weight.permute(2, 0, 1).contiguous() for layer in others]
        step = FRAMES_AT_ONCE * self.hop
        stretches = []
        for start in range(0, len(audio) - self.window + 1, step):
            samples = audio[start : start + step - self.hop + self.window]
            x = _activate(first, linear(samples.unfold(0, kernel, stride), weight, bias))
            for layer, own in zip(others, matrices, strict=True):
                x = _activate(layer, _convolve(x, own, layer.conv.bias, layer.conv.stride[0]))
            stretches.append(x)
        return torch.cat(stretches)


def _first_weights(layer: Any, windows: Tensor) -> tuple[Tensor, Tensor | None]:
    """The first layer's weight and bias for one recording, whose windows are [count, kernel].

    The base models standardise each channel over the whole recording. A channel is a linear
    function of the windows, so its mean and variance follow from theirs and go into the weights.
    """
    weight, norm = layer.conv.weight[:, 0], layer.layer_norm
    if not isinstance(norm, nn.GroupNorm):
        return weight, layer.conv.bias
    weight, windows = weight.double(), windows.double()
    mean = windows.mean(dim=0)
    centred = windows - mean
    covariance = centred.T @ centred / len(windows)
    variances = ((weight @ covariance) * weight).sum(dim=1)
    scaled = weight * (norm.weight * torch.rsqrt(variances + norm.eps))[:, None]
    return scaled.to(norm.bias.dtype), (norm.bias - scaled @ mean).to(norm.bias.dtype)


def _convolve(x: Tensor, matrices: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    """Convolves [frames, channels] with a kernel that is a matrix for each of its taps."""
    taps = x.unfold(0, len(matrices), stride)
    output = linear(taps[..., 0], matrices[0], bias)
    for tap in range(1, len(matrices)):
        output.addmm_(taps[..., tap], matrices[tap].T.to(output.dtype))
    return output


def _activate(layer: Any, x: Tensor) -> Tensor:
    norm = getattr(layer, "layer_norm", None)
    if isinstance(norm, nn.LayerNorm):  # the large models have one in each layer
        x = norm(x)
    activated: Tensor = layer.activation(x)
    return activated
