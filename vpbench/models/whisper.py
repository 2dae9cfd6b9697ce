"""Loads Whisper weights, in Hugging Face's layout or OpenAI's, into openai-whisper's model."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
import whisper
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import gelu
from whisper.model import AudioEncoder

from vpbench.dsp.spectra import mel_power
from vpbench.files import read_json
from vpbench.plugins.hub import Hub

OFFICIAL = {name: f"openai/whisper-{name}" for name in whisper.available_models()} | {
    "large": "openai/whisper-large-v3",
    "large-v1": "openai/whisper-large",
    "turbo": "openai/whisper-large-v3-turbo",
}
#: The type of an option that names a Whisper model: a hub id, an official name such as small.en,
#: a Hugging Face folder or an OpenAI .pt file. The plugin gets the local path.
WhisperModel = Annotated[Path, Hub(("config.json", "model.safetensors", "model-*-of-*"), OFFICIAL)]

# From the names of weights in Hugging Face's layout to those in OpenAI's.
RENAMES = [
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"\.self_attn_layer_norm\.", ".attn_ln."),
    (r"\.encoder_attn_layer_norm\.", ".cross_attn_ln."),
    (r"\.final_layer_norm\.", ".mlp_ln."),
    (r"\.self_attn\.", ".attn."),
    (r"\.encoder_attn\.", ".cross_attn."),
    (r"\.q_proj\.", ".query."),
    (r"\.k_proj\.", ".key."),
    (r"\.v_proj\.", ".value."),
    (r"\.out_proj\.", ".out."),
    (r"\.fc1\.", ".mlp.0."),
    (r"\.fc2\.", ".mlp.2."),
    (r"\.embed_positions\.weight", ".positional_embedding"),
    (r"\.embed_tokens\.", ".token_embedding."),
    (r"^encoder\.layer_norm\.", "encoder.ln_post."),
    (r"^decoder\.layer_norm\.", "decoder.ln."),
]


def check_whisper(path: Path) -> list[str]:
    """Returns the reasons why a path is not a Whisper model, for a plugin's `check`.

    Args:
        path: a Hugging Face folder or an OpenAI .pt file.
    """
    try:
        dimensions(path)
    except Exception as error:  # torch.load raises all sorts on a foreign file
        return [f"{path} is not a Whisper model ({type(error).__name__}: {error})"]
    if path.is_dir() and not any(path.glob("model*.safetensors")):
        return [f"{path} holds no model.safetensors"]
    return []


def dimensions(path: Path) -> whisper.ModelDimensions:
    """Returns the sizes of a Whisper model, such as `n_audio_layer`, without building it.

    Args:
        path: a Hugging Face folder or an OpenAI .pt file.
    """
    if path.is_file():
        return whisper.ModelDimensions(**torch.load(path, "cpu", weights_only=True)["dims"])
    config = read_json(path / "config.json")
    return whisper.ModelDimensions(
        n_mels=config["num_mel_bins"],
        n_audio_ctx=config["max_source_positions"],
        n_audio_state=config["d_model"],
        n_audio_head=config["encoder_attention_heads"],
        n_audio_layer=config["encoder_layers"],
        n_vocab=config["vocab_size"],
        n_text_ctx=config["max_target_positions"],
        n_text_state=config["d_model"],
        n_text_head=config["decoder_attention_heads"],
        n_text_layer=config["decoder_layers"],
    )


def load_whisper(path: Path) -> whisper.Whisper:
    """Returns a Whisper model of the openai-whisper package, frozen and on the CPU.

    Args:
        path: a Hugging Face folder or an OpenAI .pt file.
    """
    with torch.random.fork_rng([]):  # loading on first use must not move the caller's stream
        model = whisper.Whisper(dimensions(path))
    model.load_state_dict(_weights(path))
    return model.eval().requires_grad_(False)


def log_mel(audio: Tensor, bands: int) -> Tensor:
    """Returns Whisper's log-mel input, as [batch, bands, frames], with gradients.

    Each recording is floored at 80 dB below its own peak, whatever else is in the batch.

    Args:
        audio: [batch, samples], at 16 kHz.
        bands: the model's number of mel bands, 80 or 128.
    """
    logs = mel_power(audio, bands).clamp(min=1e-10).log10()
    return (torch.maximum(logs, logs.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4


def encoder_layers(encoder: AudioEncoder, mel: Tensor, layers: Sequence[int]) -> Tensor:
    """Returns layers of a Whisper encoder, as [batch, frames, layers, width] at 50 frames a second.

    The input is not padded to 30 s, and a longer one goes through in windows of 30 s.

    Args:
        encoder: the `encoder` of what `load_whisper` returns.
        mel: what `log_mel` returns.
        layers: which to return. 0 is the convolutional stem, and n is the output of block n.
    """
    stem = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
    windows = []
    for window in stem.split(len(encoder.positional_embedding), dim=1):
        states = [window]
        state = window + encoder.positional_embedding[: window.shape[1]]
        for block in list(encoder.blocks)[: max(layers)]:
            state = block(state)
            states.append(state)
        windows.append(torch.stack([states[layer] for layer in layers], dim=2))
    return torch.cat(windows, dim=1)


def _weights(path: Path) -> dict[str, Tensor]:
    if path.is_file():
        return dict(torch.load(path, "cpu", weights_only=True)["model_state_dict"])
    weights = {}
    for file in sorted(path.glob("model*.safetensors")):
        for name, tensor in load_file(file).items():
            for theirs, ours in RENAMES:
                name = re.sub(theirs, ours, name)
            weights[name] = tensor
    weights.pop("proj_out.weight", None)  # tied to the token embedding
    return weights
