"""Perturbing speech in its STFT magnitudes, with the phase kept."""

import torch
from torch import Tensor
from torch.nn.functional import pad

FFT, WINDOW, HOP = 510, 400, 160
BINS = FFT // 2 + 1


class Spectrogram:
    """Of [batch, samples]. `magnitudes` is [batch, 256, frames]."""

    def __init__(self, audio: Tensor) -> None:
        self.samples = audio.shape[-1]
        self.window = torch.hann_window(WINDOW, device=audio.device)
        reflectable = pad(audio, (0, max(0, FFT - self.samples)))
        spectrum = torch.stft(reflectable, FFT, HOP, WINDOW, self.window, return_complex=True)
        self.magnitudes = spectrum.abs()
        self.phases = torch.where(self.magnitudes > 0, spectrum.sgn(), 1)

    def perturbed(self, perturbation: Tensor) -> Tensor:
        """The audio whose magnitudes have `perturbation` added. They may turn negative."""
        spectrum = (self.magnitudes + perturbation) * self.phases
        return torch.istft(spectrum, FFT, HOP, WINDOW, self.window, length=self.samples)
