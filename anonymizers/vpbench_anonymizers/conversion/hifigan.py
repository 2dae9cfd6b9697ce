"""The HiFi-GAN that was published with kNN-VC, which turns WavLM-Large frames into speech."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torchaudio.functional import loudness

from vpbench import SAMPLE_RATE, Array, Audio, Hub

PUBLISHED = "prematch_g_02500000.pt"
Checkpoint = Annotated[Path, Hub(("*.pt",))]

WIDTH, HOP, SLOPE, LUFS = 1024, 320, 0.1, -16
UPSAMPLING = ((10, 20), (8, 16), (2, 4), (2, 4))  # stride and kernel
KERNELS, DILATIONS = (3, 7, 11), (1, 3, 5)
PIECE, MARGIN = 1000, 16  # frames; the margin is wider than what a sample depends on


class ResidualBlock(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.convs1, self.convs2 = (
            nn.ModuleList(nn.Conv1d(width, width, kernel, padding="same", dilation=d) for d in each)
            for each in (DILATIONS, (1, 1, 1))
        )

    def forward(self, x: Tensor) -> Tensor:
        for dilated, plain in zip(self.convs1, self.convs2, strict=True):
            x = x + plain(leaky_relu(dilated(leaky_relu(x, SLOPE)), SLOPE))
        return x


class HiFiGAN(nn.Module):
    """[frames, 1024] to samples. The attributes are named as in the published checkpoint."""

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
        x, blocks = self.conv_pre(self.lin_pre(frames).T[None]), iter(self.resblocks)
        for up in self.ups:
            x = up(leaky_relu(x, SLOPE))
            x = sum(next(blocks)(x) for _ in KERNELS) / len(KERNELS)
        return torch.tanh(self.conv_post(leaky_relu(x)))[0, 0]

    @torch.no_grad()
    def speak(self, frames: Array) -> Audio:
        """In pieces, so that memory does not grow with the recording, and then at -16 LUFS."""
        inputs, pieces = self.lin_pre.weight.new_tensor(frames), []
        for start in range(0, len(inputs), PIECE):
            before = min(start, MARGIN)
            samples = self(inputs[start - before : start + PIECE + MARGIN])
            pieces.append(samples[before * HOP :][: PIECE * HOP].cpu())
        audio = torch.cat(pieces)
        # The meter needs 0.4 s, and gives no number for silence.
        level = loudness(audio.repeat(1, 1 + SAMPLE_RATE // len(audio)), SAMPLE_RATE)
        return (audio * 10 ** ((LUFS - level) / 20) if level.isfinite() else audio).numpy()


def load_hifigan(path: Path) -> HiFiGAN:
    """From the file, or a folder that holds it. Raises ValueError if it is something else."""
    if path.is_dir():
        files = sorted(path.rglob(PUBLISHED)) or sorted(path.rglob("*.pt"))
        if len(files) != 1:
            raise ValueError(f"{path} holds no {PUBLISHED}; name the checkpoint's file")
        path = files[0]
    network = HiFiGAN()
    try:
        network.load_state_dict(_folded(torch.load(path, "cpu", weights_only=True)["generator"]))
    except Exception as error:  # torch.load raises all sorts on a foreign file
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise ValueError(f"{path} is not kNN-VC's HiFi-GAN checkpoint ({reason})") from None
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise ValueError(f"{path} holds NaN or infinite weights")
    return network.eval().requires_grad_(False)


def _folded(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Weight norm stores a weight as a length, `_g`, and a direction, `_v`."""
    plain = {name: value for name, value in weights.items() if not name.endswith(("_g", "_v"))}
    for name in (name.removesuffix("_v") for name in weights if name.endswith("_v")):
        direction = weights[f"{name}_v"]
        plain[name] = weights[f"{name}_g"] * direction / direction.norm(dim=(1, 2), keepdim=True)
    return plain
