"""A purifier that learns to undo the anonymizer, from the training speech before and after it.

The attacker owns the anonymizer, so it has both. A small network predicts each frame's original
mel spectrum, and the audio is filtered to match. Pretrained encoders then hear speech like the
speech that they know.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import layer_norm, silu, smooth_l1_loss

from vpbench import Audio, Purifier, Training
from vpbench.dsp import FFT, at_standard_level, istft, mel_filters, power, stft
from vpbench.models import load_weights, save_weights
from vpbench.training import Muon, take_steps

BINS, BANDS, DEPTH = FFT // 2 + 1, 80, 3
FLOOR = 1e-7
MOST_FRAMES = 1_200_000  # 3.3 hours, in 700 MB
BATCH_UTTERANCES, BATCH_FRAMES = 256, 4
MUON_RATE, ADAM_RATE = 0.03, 3e-3
WARM_UP_STEPS = 30
PASSES = 2  # a filtered STFT is that of no signal, so one pass falls short of its aim


class Network(nn.Module):
    """A multilayer perceptron that predicts a frame's original log-mel spectrum.

    It sees the frame and its two neighbours. It is gated by the utterance's long-term spectrum,
    which betrays the settings that the anonymizer drew for it.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(3 * BINS, width)
        self.gates = nn.Sequential(
            nn.Linear(2 * BINS, 64), nn.SiLU(), nn.Linear(64, 16), nn.Linear(16, DEPTH * width)
        )
        self.ins = nn.ModuleList(nn.Linear(width, width) for _ in range(DEPTH))
        self.outs = nn.ModuleList(nn.Linear(width, width) for _ in range(DEPTH))
        self.last, self.skip = nn.Linear(width, BANDS), nn.Linear(BINS, BANDS)

    def forward(self, frames: Tensor, summary: Tensor) -> Tensor:
        """Log power [batch, times, 3, BINS] and [batch, 2 BINS] to log mels [batch, times, BANDS].

        The constants bring speech at the standard level to about zero mean and unit deviation.
        """
        frames = (frames + 7) / 3
        state = self.first(frames.flatten(2))
        gates = self.gates((summary + 2) / 3)[:, None].chunk(DEPTH, dim=2)
        for into, out, gate in zip(self.ins, self.outs, gates, strict=True):
            state = state + out(silu(into(layer_norm(state, state.shape[2:]))) * (1 + gate))
        return torch.add(self.last(state), self.skip(frames[:, :, 1])) * 3 - 9


@dataclass
class Restore(Purifier):
    """Filters anonymized speech back towards the original, with a network fitted on data.train.

    It helps against systems that keep time alignment and only reshape the spectrum. Original
    speech passes unchanged.

    steps: of training, each on 1,024 frames.
    width: of the network.
    """

    steps: Annotated[int, Field(ge=1)] = 2400
    width: Annotated[int, Field(ge=8)] = 128

    revision = 1

    def fit(self, training: Training) -> None:
        pairs = Pairs(training, self.device)
        torch.manual_seed(training.seed)
        network = Network(self.width).to(self.device)
        matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
        biases = [parameter for parameter in network.parameters() if parameter.ndim == 1]
        optimisers = {  # checkpoints store these names
            "muon": Muon(matrices, {"lr": MUON_RATE}),
            "adam": torch.optim.AdamW(biases, ADAM_RATE, betas=(0.9, 0.98)),
        }

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            frames, summary, original = pairs.batch()
            weight = (0.2 * original).exp()  # loud cells matter most to an encoder
            error = smooth_l1_loss(network(frames, summary), original, beta=0.5, reduction="none")
            return {"loss": (error * weight).sum() / weight.sum()}

        take_steps(
            network,
            optimisers,
            losses,
            self.steps,
            training,
            self.device,
            rate_factor=rate_factor,
            clip_norm=math.inf,
        )
        save_weights(training.folder / "network.safetensors", network)

    def load(self, folder: Path) -> None:
        self.network = load_weights(
            folder / "network.safetensors", Network(self.width), self.device
        )

    @torch.no_grad()
    def purify(self, audio: Audio, rng: np.random.Generator) -> Audio:
        signal = at_standard_level(torch.from_numpy(audio).to(self.device))
        spectrum = log_power(signal)
        summary = summarise(spectrum)[None]
        blocks = []
        for times in torch.arange(len(spectrum), device=self.device).split(4096):
            frames = spectrum[with_neighbours(times, len(spectrum) - 1)]
            blocks.append(self.network(frames[None], summary)[0])
        aim = torch.cat(blocks).T
        filters = mel_filters(BANDS).to(self.device)
        spread = filters / filters.amax(dim=1, keepdim=True) + 1e-6
        spread = (spread / spread.sum(dim=0)).T  # a band's gain, onto the bins below it
        for _ in range(PASSES):
            bins = stft(signal)
            gain = spread @ (aim - (filters @ (power(bins) + 1e-12)).log())
            signal = istft(bins * (gain / 2).exp(), len(audio))
        return signal.cpu().numpy()


class Pairs:
    """Frames of anonymized speech, each with the original's log mels at the same relative time."""

    def __init__(self, training: Training, device: str) -> None:
        originals = {clip.utterance.id: clip for clip in training.originals}
        spectra, mels, summaries = [], [], []
        self.device = device
        frames = 0
        for i in np.random.default_rng(training.seed).permutation(len(training.clips)):
            clip = training.clips[i]
            original = originals[clip.utterance.id]
            after = log_power(at_standard_level(torch.from_numpy(clip.audio)))
            before = log_power(at_standard_level(torch.from_numpy(original.audio)))
            times = torch.linspace(0, len(before) - 1, len(after)).round().long()
            spectra.append(after.half())
            mels.append((before[times].exp() @ mel_filters(BANDS).T).log().half())
            summaries.append(summarise(after))
            frames += len(after)
            if frames > MOST_FRAMES:
                break
        self.lengths = torch.tensor([len(spectrum) for spectrum in spectra])
        self.starts = self.lengths.cumsum(0) - self.lengths
        self.summaries = torch.stack(summaries)
        self.spectra, self.mels = torch.cat(spectra), torch.cat(mels)

    def batch(self) -> tuple[Tensor, ...]:
        """Draws frames with their neighbours, their utterances' summaries and the original mels."""
        chosen = torch.randint(len(self.lengths), (BATCH_UTTERANCES,))
        starts, lengths = self.starts[chosen, None], self.lengths[chosen, None]
        times = torch.randint(1 << 30, (BATCH_UTTERANCES, BATCH_FRAMES)) % lengths
        around = starts[..., None] + with_neighbours(times, lengths[..., None] - 1)
        parts = self.spectra[around], self.summaries[chosen], self.mels[starts + times]
        return tuple(part.to(self.device).float() for part in parts)


def rate_factor(step: int, steps: int) -> float:
    """A short warm-up of the learning rate, and then a straight fall to 0."""
    return min((step + 1) / WARM_UP_STEPS, 1 - step / steps)


def log_power(audio: Tensor) -> Tensor:
    """The log power spectrogram, as [frames, bins]."""
    return (power(stft(audio)) + FLOOR).log().T.contiguous()


def summarise(spectrum: Tensor) -> Tensor:
    """The long-term spectrum: each bin's mean and deviation over the frames."""
    mean = spectrum.mean(dim=0)
    return torch.cat([mean, (spectrum - mean).square().mean(dim=0).sqrt()])


def with_neighbours(times: Tensor, last: Tensor | int) -> Tensor:
    """Each frame's index between those before and after it, kept within 0 and `last`."""
    around = times[..., None] + torch.arange(-1, 2, device=times.device)
    return around.clamp(min=0).minimum(torch.as_tensor(last, device=times.device))
