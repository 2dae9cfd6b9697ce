"""The differentiable front end that the encoders share: 25 ms frames every 10 ms."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

#: The samples in one frame of `stft`: 25 ms, which gives 201 frequency bins.
FFT = 400
HOP = 160
LEVEL = 10 ** (-30 / 20)


def at_standard_level(audio: Tensor) -> Tensor:
    """Scales each recording to a root mean square of -30 dB relative to full scale.

    Use it before an encoder, or a change of volume would pass for privacy.

    Args:
        audio: [..., samples].
    """
    return audio * LEVEL * torch.rsqrt(audio.square().mean(dim=-1, keepdim=True) + 1e-16)


def stft(audio: Tensor) -> Tensor:
    """Returns the complex short-time Fourier transform, as [201, frames] or [batch, 201, frames].

    The frames are Hann windows of 25 ms, centred on every 10 ms.

    Args:
        audio: [samples] or [batch, samples], at 16 kHz.
    """
    window = torch.hann_window(FFT, device=audio.device)
    return torch.stft(audio, FFT, HOP, window=window, pad_mode="constant", return_complex=True)


def istft(spectrum: Tensor, samples: int) -> Tensor:
    """Returns the audio of a spectrum. It is the inverse of `stft`.

    Args:
        spectrum: complex, as [201, frames] or [batch, 201, frames].
        samples: the length of the audio to return.
    """
    window = torch.hann_window(FFT, device=spectrum.device)
    return torch.istft(spectrum, FFT, HOP, window=window, length=samples)


def power(spectrum: Tensor) -> Tensor:
    """Returns the squared magnitude of each value.

    Args:
        spectrum: complex, of any shape.
    """
    return spectrum.real.square() + spectrum.imag.square()


def mel_power(audio: Tensor, bands: int) -> Tensor:
    """Returns the mel power spectrogram, with no logarithm, as [..., bands, frames].

    Args:
        audio: [samples] or [batch, samples], at 16 kHz.
        bands: the number of mel bands.
    """
    return mel_filters(bands).to(audio.device) @ power(stft(audio))


@cache
def mel_filters(bands: int) -> Tensor:
    """Returns Slaney's mel filters from 0 to 8 kHz, as [bands, 201].

    The scale is linear to 1 kHz and logarithmic above, and each filter has unit area. All callers
    share the tensor, so do not change it in place.

    Args:
        bands: the number of filters.
    """
    # transformers has the same values, but importing it would slow every worker's start.
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.linspace(0, 8000, FFT // 2 + 1)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(bands)]
    filters = np.array(triangles) * 2 / (edges[2:] - edges[:-2])[:, None]
    with torch.inference_mode(False):  # it is cached, and may later take part in training
        return torch.tensor(filters, dtype=torch.float32)
