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
from vpbench.models.waveform_convolutions import WaveformConvolutions
from vpbench.models.whisper import OFFICIAL, encoder_layers, load_whisper, log_mel
from vpbench.plugins.cost_hint import CostHint
from vpbench.plugins.hub import Hub

WEIGHT_FILES = ("model*.safetensors", "pytorch_model.bin")
FILES = ("config.json", "preprocessor_config.json", *WEIGHT_FILES)
#: The type of an option that names a model for `FrameModel`: a hub id or a Hugging Face folder.
#: The plugin gets the local folder.
FramesModel = Annotated[Path, Hub(FILES, OFFICIAL)]
FAMILIES = ("wav2vec2", "wavlm", "hubert", "whisper")
# In samples: the most audio in one pass, the window of one frame, and the step between frames.
LONGEST = 30 * SAMPLE_RATE
WINDOW = 400
HOP = 320
# Of a wav2vec 2.0 before its blocks, for a second of speech; and what one core gets done.
CONVOLUTION_OPERATIONS, OPERATIONS_A_SECOND = 5_400_000_000, 60e9


def frames_errors(folder: Path, layers: Sequence[int]) -> list[str]:
    """Returns the reasons why `FrameModel` cannot load a model, for a plugin's `check`.

    Args:
        folder: a model in Hugging Face's layout.
        layers: the layers that will be asked for.
    """
    if not (folder / "config.json").is_file():
        return [f"{folder} holds no config.json"]
    config = read_json(folder / "config.json")
    if config.get("model_type") not in FAMILIES:
        return [f"{folder} is of type {config.get('model_type')}, not one of {', '.join(FAMILIES)}"]
    if not any(file for pattern in WEIGHT_FILES for file in folder.glob(pattern)):
        return [f"{folder} holds no weights"]
    blocks = config.get("encoder_layers") or config["num_hidden_layers"]
    if max(layers) > blocks:
        return [f"layer {max(layers)} was asked for, but the model has {blocks} blocks"]
    return []


def frames_width(folder: Path) -> int:
    """Returns the size of a model's frames, without loading its weights.

    Args:
        folder: a model in Hugging Face's layout.
    """
    config = read_json(folder / "config.json")
    return int(config.get("d_model") or config["hidden_size"])


def frames_cost(folder: Path, layers: Sequence[int]) -> CostHint:
    """Returns a guess at the time of `FrameModel`, and the size of its frames in half precision.

    Args:
        folder: a model in Hugging Face's layout.
        layers: the layers that will be asked for.
    """
    width, frames = frames_width(folder), SAMPLE_RATE // HOP
    is_whisper = read_json(folder / "config.json")["model_type"] == "whisper"
    operations = frames * 24 * width**2 * max(layers)  # of the blocks, for a second of speech
    operations += frames * 8 * width**2 if is_whisper else CONVOLUTION_OPERATIONS
    stored = 2 * frames * len(layers) * width
    return CostHint(per_second=operations / OPERATIONS_A_SECOND, bytes_per_second=stored)


class FrameModel(nn.Module):
    """A frozen wav2vec 2.0, WavLM, HuBERT or Whisper encoder, which gives 50 frames a second.

    Gradients reach the audio. Audio longer than 30 s goes through in pieces.

    Args:
        folder: a model in Hugging Face's layout.
        layers: which to return. 0 is the input of the first transformer block, and n is the output
            of block n.
        raw: whether to leave the audio's level alone. Otherwise it is normalised.
    """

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
            blocks = max(layers)
            if self.model.config.do_stable_layer_norm:
                blocks += 1  # such a model normalises the output of its last block
            self.model.encoder.layers = self.model.encoder.layers[: max(1, blocks)]
            convolutions = self.model.feature_extractor.conv_layers
            self.model.feature_extractor = WaveformConvolutions(convolutions)
            settings = folder / "preprocessor_config.json"
            self.standardise = settings.is_file() and read_json(settings).get("do_normalize")
        self.eval().requires_grad_(False)

    def forward(self, audio: Tensor) -> Tensor:
        """Returns the frames, as [batch, frames, layers, width].

        Args:
            audio: [batch, samples], at 16 kHz.
        """
        audio = nn.functional.pad(audio, (0, max(0, WINDOW - audio.shape[1])))
        if not self.raw:
            audio = at_standard_level(audio)
        if self.is_whisper:
            mel = log_mel(audio, self.model.conv1.in_channels)
            return encoder_layers(self.model, mel, self.layers)
        if self.standardise and not self.raw:
            audio = nn.functional.layer_norm(audio, audio.shape[1:], eps=1e-10)
        frames = []
        for piece in _pieces(audio):
            states = self.model(piece, output_hidden_states=True).hidden_states
            frames.append(torch.stack([states[layer] for layer in self.layers], dim=2))
        return torch.cat(frames, dim=1)


def _pieces(audio: Tensor) -> list[Tensor]:
    """Pieces of about equal length that the model can take in one pass.

    They overlap by a window less a hop, or each would lose a frame and time would drift.
    """
    frames = (audio.shape[1] - WINDOW) // HOP + 1
    count = math.ceil(frames * HOP / LONGEST)
    step = HOP * math.ceil(frames / count)
    starts = range(0, frames * HOP, step)
    pieces = [audio[:, start : start + step + WINDOW - HOP] for start in starts[:-1]]
    return [*pieces, audio[:, starts[-1] :]]
