"""The LSTM speaker encoder of Wan et al., "Generalized end-to-end loss for speaker verification".

The weights are those that Resemble AI ships in its `resemblyzer` package.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vpbench import Array, Audio, CostHint, Encoder
from vpbench.dsp import at_standard_level, mel_power

BANDS, WIDTH = 40, 256
WINDOW, HOP = 160, 120  # in frames of 10 ms


class Network(nn.Module):
    """Three LSTM layers, from mel frames [batch, frames, bands] to embeddings of length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(BANDS, WIDTH, num_layers=3, batch_first=True)
        self.linear = nn.Linear(WIDTH, WIDTH)

    def forward(self, mel: Tensor) -> Tensor:
        return normalize(self.linear(self.lstm(mel)[0][:, -1]).relu(), dim=1)


@dataclass
class GE2E(Encoder):
    """Resemblyzer's pretrained LSTM, averaged over windows of 1.6 s. Needs the extra `ge2e`.

    weights: its pretrained.pt, if not the one in the installed package.
    """

    weights: Path | None = None

    revision = 1
    knows = ()

    def files(self) -> Sequence[Path]:
        if self.weights:
            return [self.weights]
        package = find_spec("resemblyzer")  # not imported: only its weights file is needed
        if not (package and package.origin):
            raise ValueError("ge2e needs its weights: pip install --no-deps resemblyzer==0.1.4")
        return [Path(package.origin).with_name("pretrained.pt")]

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=0.008)

    @cached_property
    def network(self) -> Network:
        with torch.random.fork_rng([]):
            network = Network()
        state = torch.load(self.files()[0], "cpu", weights_only=True)["model_state"]
        network.load_state_dict({name: state[name] for name in network.state_dict()})
        # Left in training mode, which changes nothing here and lets cuDNN give gradients.
        return network.requires_grad_(False).to(self.device)

    def embed_tensor(self, audio: Tensor) -> Tensor:
        mel = mel_power(at_standard_level(audio), BANDS).transpose(1, 2)  # linear power, no log
        last = max(0, mel.shape[1] - WINDOW)
        starts = torch.linspace(0, last, math.ceil(last / HOP) + 1).long().tolist()
        windows = torch.stack([mel[:, start : start + WINDOW] for start in starts], dim=1)
        embeddings = torch.cat([self.network(part) for part in windows.flatten(0, 1).split(256)])
        return normalize(embeddings.view(len(audio), len(starts), -1).mean(dim=1), dim=1)

    @torch.no_grad()
    def features(self, audio: Audio) -> Array:
        return self.embed_tensor(torch.from_numpy(audio)[None].to(self.device))[0].cpu().numpy()
