"""V-Cloak's network: a Wave-U-Net whose skip connections a "throttle" scales by epsilon.

No convolution is padded, so the output covers only the central part of the input.
"""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, conv_transpose1d, pad

from vpbench import SAMPLE_RATE

SAMPLES_IN, SAMPLES_OUT = 41_641, 32_089
CONTEXT = (SAMPLES_IN - SAMPLES_OUT) // 2
LEVELS, STRIDE, TAPS = 6, 4, 15
PERTURBATION_GAIN = 0.3  # on a predicted perturbation, so that it starts faint
#: On the output's first weights. A high-pass leaves so little of a quiet start that the speaker
#: loss has no slope, and the loss on the norm shrinks the perturbation to nothing.
FIRST_GAIN, FIRST_GAIN_WITH_HIGHPASS = 0.1, 4
HIGHPASS_TAPS = 1025  # the filter's edge is then about 50 Hz wide

Prediction = Literal["audio", "perturbation"]


def conv(inputs: int, outputs: int) -> nn.Module:
    """Returns a convolution with group normalisation and ReLU."""
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, 5), nn.GroupNorm(outputs // 8, outputs), nn.ReLU(inplace=True)
    )


class WaveUNet(nn.Module):
    """The generator. Its first level has `width` channels, and each level below doubles them.

    As published, it `predicts` the anonymized audio. A small one is poor at rebuilding the speech,
    and does better if it only has to predict the perturbation. With `highpass`, what lies below
    that many Hz is filtered out of the perturbation, before it is clipped.
    """

    def __init__(self, width: int = 32, predicts: Prediction = "audio", highpass: int = 0) -> None:
        super().__init__()
        self.predicts, self.highpass = predicts, highpass
        widths = [width * 2**level for level in range(LEVELS)]
        steps = list(pairwise(widths))
        self.to_skip = nn.ModuleList(conv(1 if c == width else c, c) for c, _ in steps)
        self.to_lower = nn.ModuleList(conv(c, lower) for c, lower in steps)
        self.bottom = conv(widths[-1], widths[-1])
        self.from_lower = nn.ModuleList(conv(lower, c) for c, lower in steps)
        self.from_both = nn.ModuleList(conv(2 * c, c) for c, _ in steps)
        self.output = nn.Conv1d(width, 1, 1)
        self.throttle = nn.Linear(1, len(steps))
        with torch.no_grad():  # it starts with every skip open
            self.output.weight *= FIRST_GAIN_WITH_HIGHPASS if highpass else FIRST_GAIN
            self.output.get_parameter("bias").zero_()
            self.throttle.bias.fill_(1)

    def forward(self, audio: Tensor, epsilon: Tensor) -> Tensor:
        """Returns the perturbation of the central 32,089 samples, clipped to epsilon.

        `audio` is [batch, 41641], and `epsilon` [batch, 1].
        """
        perturbation = self.unclipped(audio, epsilon)
        if self.highpass:
            perturbation = high_passed(perturbation, self.highpass)
        return perturbation.clamp(-epsilon, epsilon)

    def unclipped(self, audio: Tensor, epsilon: Tensor) -> Tensor:
        """Returns the perturbation before it is clipped."""
        gains = self.throttle(epsilon)
        state = audio[:, None]
        skips = []
        for to_skip, to_lower in zip(self.to_skip, self.to_lower, strict=True):
            skips.append(to_skip(state))
            state = decimate(to_lower(skips[-1]))
        state = self.bottom(state)
        for level in reversed(range(len(skips))):
            state = self.from_lower[level](interpolate(state))
            skip = gains[:, level, None, None] * centre(skips[level], state.shape[2])
            state = self.from_both[level](torch.cat([skip, state], dim=1))
        predicted: Tensor = self.output(state)[:, 0]
        if self.predicts == "perturbation":
            return PERTURBATION_GAIN * predicted
        return predicted - centre(audio, SAMPLES_OUT)


def centre(values: Tensor, length: int) -> Tensor:
    """Returns the middle `length` values of the last dimension."""
    start = (values.shape[-1] - length) // 2
    return values[..., start : start + length]


def decimate(state: Tensor) -> Tensor:
    """Low-passes each channel, and keeps every fourth sample."""
    padded = pad(state, (TAPS // 2, TAPS // 2), "reflect")
    return conv1d(padded, _low_pass(state), stride=STRIDE, groups=state.shape[1])


def interpolate(state: Tensor) -> Tensor:
    """Upsamples each channel, so that n samples become 4(n - 1) + 1."""
    padded, taps = pad(state, (2, 2), "reflect"), STRIDE * _low_pass(state)
    stretched = conv_transpose1d(padded, taps, stride=STRIDE, groups=state.shape[1])
    return centre(stretched, STRIDE * (state.shape[2] - 1) + 1)


def high_passed(audio: Tensor, hertz: int) -> Tensor:
    """Returns each row of [batch, samples] without what lies below that frequency."""
    padded = pad(audio[:, None], (HIGHPASS_TAPS // 2, HIGHPASS_TAPS // 2), "reflect")
    taps = _low_pass(padded, HIGHPASS_TAPS, SAMPLE_RATE / 2 / hertz)
    return audio - conv1d(padded, taps)[:, 0]


def _low_pass(state: Tensor, length: int = TAPS, factor: float = STRIDE) -> Tensor:
    """Returns the taps of a Hamming-windowed sinc filter, repeated for each channel.

    It passes the lowest 1 / `factor` of the band.
    """
    taps = torch.sinc((torch.arange(length) - length // 2) / factor)
    taps = taps * torch.hamming_window(length, periodic=False)
    return (taps / taps.sum()).to(state).repeat(state.shape[1], 1, 1)
