"""The psychoacoustic loss (Qin et al. 2019): what a perturbation adds above what speech masks."""

import numba
import numpy as np
import torch
from torch import Tensor

from vpbench import SAMPLE_RATE, Array
from vpbench.dsp import power

FFT, HOP = 2048, 512
LOUDEST = 96.0  # dB, given to the loudest bin of a recording
HERTZ = np.fft.rfftfreq(FFT, 1 / SAMPLE_RATE)
BARKS = 13 * np.arctan(0.00076 * HERTZ) + 3.5 * np.arctan((HERTZ / 7500) ** 2)
MOST_MASKERS = 1 + int(BARKS[-1] / 0.5)  # in a frame, since they lie half a Bark apart
INAUDIBLE = -200.0  # dB
_KHZ = np.maximum(HERTZ, 20) / 1000  # the formula has no value at 0 Hz
#: The threshold of hearing in quiet for each bin, in dB.
QUIET = 3.64 * _KHZ**-0.8 - 6.5 * np.exp(-0.6 * (_KHZ - 3.3) ** 2) + 0.001 * _KHZ**4 - 12


def masking_loss(original: Tensor, delta: Tensor) -> Tensor:
    """Returns the mean excess of the perturbation's power over the masking threshold.

    `original` is the speech and `delta` the perturbation, both [batch, samples].
    """
    speech = _power(original)
    scale = 10 ** (LOUDEST / 10) / speech.amax(dim=(1, 2), keepdim=True).clamp(min=1e-3)
    masked = thresholds((speech * scale).flatten(0, 1)).view_as(speech)
    return (_power(delta) * scale - masked).relu().mean()


def _power(audio: Tensor) -> Tensor:
    """Returns the power spectra, as [batch, frames, bins]."""
    window = torch.hann_window(FFT, device=audio.device)
    return power(torch.fft.rfft(audio.unfold(1, FFT, HOP) * window))


def thresholds(powers: Tensor) -> Tensor:
    """Returns the masking threshold of each spectrum in [frames, bins], as power, not decibels.

    Choosing the maskers is quick and sequential, so the CPU does it. Spreading them over the bins
    is nearly all of the work, and stays on the device.
    """
    barks, levels = map(powers.new_tensor, _masker_table(powers.double().cpu().numpy()))
    bins = powers.new_tensor(BARKS)
    total = powers.new_tensor(10 ** (QUIET / 10)).repeat(len(powers), 1)
    for bark, level in zip(barks[..., None], levels[..., None], strict=True):
        peak = level - 6.025 - 0.275 * bark
        upper_slope = -27 + 0.37 * (level - 40).relu()
        decibels = peak + (bins - bark) * torch.where(bins < bark, 27, upper_slope)
        total += (decibels.clamp(min=INAUDIBLE) * (np.log(10) / 10)).exp()
    return total


@numba.njit()
def _masker_table(powers: Array) -> tuple[Array, Array]:
    """Returns the place in Bark and the level of each frame's maskers, as [maskers, frames]."""
    barks = np.zeros((MOST_MASKERS, len(powers)))
    levels = np.full((MOST_MASKERS, len(powers)), INAUDIBLE)
    for frame in range(len(powers)):
        for row, (i, level) in enumerate(maskers(powers[frame])):
            barks[row, frame], levels[row, frame] = BARKS[i], level
    return barks, levels


@numba.njit()
def maskers(powers: Array) -> list[tuple[int, float]]:
    """Returns the bin and the level in dB of each peak, with its two neighbours added to it.

    Of two peaks within 0.5 Bark, the weaker is dropped.
    """
    found = [(0, 0.0)][:0]  # typed for numba
    for i in range(1, len(powers) - 1):
        if powers[i - 1] < powers[i] > powers[i + 1]:
            level = 10 * np.log10(powers[i - 1] + powers[i] + powers[i + 1])
            if not found or BARKS[i] - BARKS[found[-1][0]] >= 0.5:
                found.append((i, level))
            elif level > found[-1][1]:
                found[-1] = (i, level)
    return found
