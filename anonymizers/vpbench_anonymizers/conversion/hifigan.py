"""The HiFi-GAN that was published with kNN-VC, which turns WavLM-Large frames into speech."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torchaudio.functional import loudness

from vpbench import SAMPLE_RATE, Array, Audio, Hub

PUBLISHED = "prematch_g_02500000.pt"
#: The type of an option that names the checkpoint: a file, a folder or a hub id.
Checkpoint = Annotated[Path, Hub(("*.pt",))]

WIDTH, HOP = 1024, 320  # the values in a frame, and the samples made of it
SLOPE = 0.1  # of the leaky ReLUs
LUFS = -16  # the loudness of the output
UPSAMPLING = ((10, 20), (8, 16), (2, 4), (2, 4))  # stride and kernel
KERNELS, DILATIONS = (3, 7, 11), (1, 3, 5)
PIECE, MARGIN = 1000, 16  # frames; the margin is wider than what a sample depends on


class ResidualBlock(nn.Module):
    """Three residual pairs of a dilated and a plain convolution."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        convolution = partial(nn.Conv1d, width, width, kernel, padding="same")
        self.convs1 = nn.ModuleList(convolution(dilation=dilation) for dilation in DILATIONS)
        self.convs2 = nn.ModuleList(convolution() for _ in DILATIONS)

    def forward(self, x: Tensor) -> Tensor:
        for dilated, plain in zip(self.convs1, self.convs2, strict=True):
            x = x + plain(leaky_relu(dilated(leaky_relu(x, SLOPE)), SLOPE))
        return x


class HiFiGAN(nn.Module):
    """The vocoder, from [frames, 1024] to samples. Its layers are named as in the checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        self.lin_pre = nn.Linear(WIDTH, 512)
        self.conv_pre = nn.Conv1d(512, 512, 7, padding="same")
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for width, (stride, kernel) in zip((256, 128, 64, 32), UPSAMPLING, strict=True):
            padding = (kernel - stride) // 2
            self.ups.append(nn.ConvTranspose1d(2 * width, width, kernel, stride, padding))
            self.resblocks.extend(ResidualBlock(width, size) for size in KERNELS)
        self.conv_post = nn.Conv1d(32, 1, 7, padding="same")

    def forward(self, frames: Tensor) -> Tensor:
        x = self.conv_pre(self.lin_pre(frames).T[None])
        blocks = iter(self.resblocks)  # one of each kernel size follows each upsampling
        for up in self.ups:
            x = up(leaky_relu(x, SLOPE))
            x = sum(next(blocks)(x) for _ in KERNELS) / len(KERNELS)
        return torch.tanh(self.conv_post(leaky_relu(x)))[0, 0]

    @torch.no_grad()
    def speak(self, frames: Array) -> Audio:
        """Returns the speech at -16 LUFS. It is made in pieces, so that memory stays bounded."""
        inputs = self.lin_pre.weight.new_tensor(frames)
        pieces = []
        for start in range(0, len(inputs), PIECE):
            before = min(start, MARGIN)
            samples = self(inputs[start - before : start + PIECE + MARGIN])
            pieces.append(samples[before * HOP :][: PIECE * HOP].cpu())
        audio = torch.cat(pieces)
        # The meter needs 0.4 s, and gives no number for silence.
        level = loudness(audio.repeat(1, 1 + SAMPLE_RATE // len(audio)), SAMPLE_RATE)
        if level.isfinite():
            audio = audio * 10 ** ((LUFS - level) / 20)
        return audio.numpy()


def load_hifigan(path: Path) -> HiFiGAN:
    """Loads the checkpoint from its file or folder. Raises ValueError if it is something else."""
    if path.is_dir():
        files = sorted(path.rglob(PUBLISHED)) or sorted(path.rglob("*.pt"))
        if len(files) != 1:
            raise ValueError(f"{path} holds no {PUBLISHED}; name the checkpoint's file")
        path = files[0]
    network = HiFiGAN()
    try:
        weights = torch.load(path, "cpu", weights_only=True)["generator"]
        network.load_state_dict(_without_weight_norm(weights))
    except Exception as error:  # torch.load raises all sorts on a foreign file
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise ValueError(f"{path} is not kNN-VC's HiFi-GAN checkpoint ({reason})") from None
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise ValueError(f"{path} holds NaN or infinite weights")
    return network.eval().requires_grad_(False)


def _without_weight_norm(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Joins each weight that is stored as a length, `_g`, and a direction, `_v`."""
    plain = {}
    for name, value in weights.items():
        if name.endswith("_v"):
            stem = name.removesuffix("_v")
            plain[stem] = weights[f"{stem}_g"] * value / value.norm(dim=(1, 2), keepdim=True)
        elif not name.endswith("_g"):
            plain[name] = value
    return plain
