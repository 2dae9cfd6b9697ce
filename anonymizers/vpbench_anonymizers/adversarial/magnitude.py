"""Perturbs the magnitudes of the short-time Fourier transform (STFT), and keeps the phases."""

import torch
from torch import Tensor
from torch.nn.functional import pad

FFT, WINDOW, HOP = 510, 400, 160
BINS = FFT // 2 + 1


class Spectrogram:
    """The STFT of audio [batch, samples], as `magnitudes` and `phases` [batch, 256, frames]."""

    def __init__(self, audio: Tensor) -> None:
        self.samples = audio.shape[-1]
        self.window = torch.hann_window(WINDOW, device=audio.device)
        padded = pad(audio, (0, max(0, FFT - self.samples)))  # the STFT reflects its ends
        spectrum = torch.stft(padded, FFT, HOP, WINDOW, self.window, return_complex=True)
        self.magnitudes = spectrum.abs()
        self.phases = torch.where(self.magnitudes > 0, spectrum.sgn(), 1)

    def perturbed(self, perturbation: Tensor) -> Tensor:
        """Returns audio with `perturbation` added to the magnitudes. They may turn negative."""
        spectrum = (self.magnitudes + perturbation) * self.phases
        return torch.istft(spectrum, FFT, HOP, WINDOW, self.window, length=self.samples)
