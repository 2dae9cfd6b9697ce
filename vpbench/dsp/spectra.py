"""The differentiable front end that the encoders share: 25 ms frames every 10 ms."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

FFT, HOP = 400, 160
LEVEL = 10 ** (-30 / 20)


def at_standard_level(audio: Tensor) -> Tensor:
    """Scales each recording to -30 dBFS, or a change of volume would pass for privacy."""
    return audio * LEVEL * torch.rsqrt(audio.square().mean(dim=-1, keepdim=True) + 1e-16)


def stft(audio: Tensor) -> Tensor:
    """[..., samples] to [..., 201, frames]."""
    window = torch.hann_window(FFT, device=audio.device)
    return torch.stft(audio, FFT, HOP, window=window, pad_mode="constant", return_complex=True)


def istft(spectrum: Tensor, samples: int) -> Tensor:
    window = torch.hann_window(FFT, device=spectrum.device)
    return torch.istft(spectrum, FFT, HOP, window=window, length=samples)


def power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def mel_power(audio: Tensor, bands: int) -> Tensor:
    """[..., samples] to [..., bands, frames]."""
    return mel_filters(bands).to(audio.device) @ power(stft(audio))


@cache
def mel_filters(bands: int) -> Tensor:
    """Slaney's: linear to 1 kHz and logarithmic above, each of unit area."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.linspace(0, 8000, FFT // 2 + 1)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(bands)]
    filters = np.array(triangles) * 2 / (edges[2:] - edges[:-2])[:, None]
    with torch.inference_mode(False):  # it is cached, and may later take part in training
        return torch.tensor(filters, dtype=torch.float32)
