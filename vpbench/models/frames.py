"""Frozen frames at 50 Hz from chosen layers of wav2vec 2.0, WavLM, HuBERT or Whisper."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
from torch import Tensor, nn

from vpbench.data.audio import SAMPLE_RATE
from vpbench.dsp.spectra import at_standard_level
from vpbench.files import read_json
from vpbench.models.whisper import OFFICIAL, encoder_layers, load_whisper, log_mel
from vpbench.plugins.hub import Hub

FILES = ("config.json", "preprocessor_config.json", "model*.safetensors", "pytorch_model.bin")
FramesModel = Annotated[Path, Hub(FILES, OFFICIAL)]
FAMILIES = ("wav2vec2", "wavlm", "hubert", "whisper")
LONGEST, SHORTEST, HOP = 30 * SAMPLE_RATE, 400, 320


def frames_errors(folder: Path, layers: Sequence[int]) -> list[str]:
    if not (folder / "config.json").is_file():
        return [f"{folder} holds no config.json"]
    config = read_json(folder / "config.json")
    if config.get("model_type") not in FAMILIES:
        return [f"{folder} is of type {config.get('model_type')}, not one of {', '.join(FAMILIES)}"]
    if not any(file for pattern in FILES[2:] for file in folder.glob(pattern)):
        return [f"{folder} holds no weights"]
    if max(layers) > (blocks := config.get("encoder_layers") or config["num_hidden_layers"]):
        return [f"layer {max(layers)} was asked for, but the model has {blocks} blocks"]
    return []


def frames_width(folder: Path) -> int:
    config = read_json(folder / "config.json")
    return int(config.get("d_model") or config["hidden_size"])


class FrameModel(nn.Module):
    """[batch, samples] to [batch, frames, layers, width]. With `raw`, the level is left alone."""

    def __init__(self, folder: Path, layers: Sequence[int], raw: bool = False) -> None:
        super().__init__()
        self.raw = raw
        self.layers = list(layers)
        self.is_whisper = read_json(folder / "config.json")["model_type"] == "whisper"
        if self.is_whisper:
            self.model = load_whisper(folder).encoder
        else:
            from transformers import AutoModel

            self.model = AutoModel.from_pretrained(folder, dtype=torch.float32)
            # One block more than needed for the models that normalise the output of their last.
            blocks = max(1, max(layers) + self.model.config.do_stable_layer_norm)
            self.model.encoder.layers = self.model.encoder.layers[:blocks]
            settings = folder / "preprocessor_config.json"
            self.standardise = settings.is_file() and read_json(settings).get("do_normalize")
        self.eval().requires_grad_(False)

    def forward(self, audio: Tensor) -> Tensor:
        audio = nn.functional.pad(audio, (0, max(0, SHORTEST - audio.shape[1])))
        audio = audio if self.raw else at_standard_level(audio)
        if self.is_whisper:
            mel = log_mel(audio, self.model.conv1.in_channels)
            return encoder_layers(self.model, mel, self.layers)
        if self.standardise and not self.raw:
            audio = nn.functional.layer_norm(audio, audio.shape[1:], eps=1e-10)
        # They overlap by a window less a hop, or each would lose a frame and time would drift.
        count = (audio.shape[1] - SHORTEST) // HOP + 1
        step = HOP * math.ceil(count / math.ceil(count * HOP / LONGEST))
        pieces = [audio[:, at : at + step + SHORTEST - HOP] for at in range(0, count * HOP, step)]
        pieces[-1] = audio[:, (len(pieces) - 1) * step :]
        states = (self.model(piece, output_hidden_states=True).hidden_states for piece in pieces)
        return torch.cat([torch.stack([s[n] for n in self.layers], dim=2) for s in states], dim=1)
