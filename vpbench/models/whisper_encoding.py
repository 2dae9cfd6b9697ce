"""Whisper's encoder on its whole window of 30 s, with no work repeated for the padding.

Only rounding differs from Whisper's own. Leaving the padding out would change what it hears.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
import whisper
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from whisper.audio import HOP_LENGTH, N_FRAMES, N_SAMPLES, N_SAMPLES_PER_TOKEN

from vpbench.data.audio import Audio

#: What fills Whisper's window of 30 s: "zeros" in the log-mel spectrogram, as in
#: `whisper.transcribe`, or "silence" in the audio, as in transformers.
Padding = Literal["zeros", "silence"]
# Samples of padding after which the last frame but one of the convolutions sees nothing else.
REACH = 1160
# The frames from which the padding's attention to itself is kept. Later, it would save little.
STARTS = range(100, 701, 100)


class WindowEncoder:
    """Whisper's encoder for `transcribe`, which pads to 30 s but repeats no work for the padding.

    Args:
        model: what `load_whisper` returns, already on its device.
        padding: what fills the window after the audio.
    """

    def __init__(self, model: whisper.Whisper, padding: Padding) -> None:
        self.model = model
        self.padding = padding
        self.on_cpu = model.device.type == "cpu"
        self._tails: dict[int, Sequence[Tensor]] = {}

    def __call__(self, pieces: Sequence[Audio]) -> list[Tensor]:
        """Returns the encoded frames, as a list of tensors [batch, 1500, width].

        On a GPU one tensor holds all pieces. On a CPU each has its own, to fit the CPU's cache.

        Args:
            pieces: up to 30 s each, at 16 kHz.
        """
        if self.on_cpu:
            return [self._encode([piece]) for piece in pieces]
        return [self._encode(pieces)]

    def _encode(self, pieces: Sequence[Audio]) -> Tensor:
        x = torch.cat([self.stem(piece) for piece in pieces])
        blocks = list(self.model.encoder.blocks)
        longest = max(map(_frames, pieces))
        starts = [start for start in STARTS if start >= longest]
        if starts and self.padding == "zeros":
            x = self._first_block(blocks.pop(0), x, starts[0])
        for block in blocks:
            x = block(x)
        encoded: Tensor = self.model.encoder.ln_post(x)
        return encoded

    def stem(self, piece: Audio) -> Tensor:
        """Returns the input of the first transformer block, as [1, 1500, width].

        The padding gives one frame over and over, so that frame is computed once and copied.

        Args:
            piece: up to 30 s, at 16 kHz.
        """
        encoder, dims = self.model.encoder, self.model.dims
        samples = _frames(piece) * N_SAMPLES_PER_TOKEN
        zeros = self.padding == "zeros"
        padded = whisper.pad_or_trim(piece, samples if zeros else min(samples, N_SAMPLES))
        mel = whisper.log_mel_spectrogram(padded, dims.n_mels, device=self.model.device)
        if zeros:
            mel[:, len(piece) // HOP_LENGTH :] = 0
        mel = mel[None, :, :N_FRAMES].to(torch.float32 if self.on_cpu else torch.float16)
        stem = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
        copies = stem[:, -2:-1].expand(-1, dims.n_audio_ctx - stem.shape[1], -1)
        whole = torch.cat([stem[:, :-1], copies, stem[:, -1:]], dim=1)
        return whole.add_(encoder.positional_embedding)

    def _first_block(self, block: Any, x: Tensor, start: int) -> Tensor:
        """The first block's output, where the frames from `start` on (the tail) are all padding.

        The tail is the same for every recording, so its attention to itself is computed once.
        """
        if start not in self._tails:
            query, key, value = _query_key_value(
                block, self.stem(np.zeros(1, np.float32))[:, start:]
            )
            scores = query @ key.mT
            total_score = scores.logsumexp(dim=3, keepdim=True)
            self._tails[start] = query, key, value, total_score, scores.softmax(dim=3) @ value
        tail = (each.expand(len(x), -1, -1, -1) for each in self._tails[start])
        tail_query, tail_key, tail_value, tail_score, tail_mean = tail
        query, key, value = _query_key_value(block, x[:, :start])
        keys, values = torch.cat([key, tail_key], dim=2), torch.cat([value, tail_value], dim=2)
        # To a frame of the tail, all the tail counts as one more key.
        weights = torch.cat([tail_query @ key.mT, tail_score], dim=3).softmax(dim=3)
        mixed = [
            scaled_dot_product_attention(query, keys, values, scale=1),
            weights[..., :-1] @ value + weights[..., -1:] * tail_mean,
        ]
        x = x + block.attn.out(torch.cat(mixed, dim=2).transpose(1, 2).flatten(2))
        return torch.add(x, block.mlp(block.mlp_ln(x)))


def by_head(layer: Any, x: Tensor) -> Tensor:
    """[batch, frames, width] to [batch, heads, frames, width of a head]."""
    return x.reshape(*x.shape[:2], layer.n_head, -1).transpose(1, 2)


def _query_key_value(block: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A block's attention inputs, by head. The query is already scaled."""
    layer, x = block.attn, block.attn_ln(x)
    query, key, value = (by_head(layer, part(x)) for part in (layer.query, layer.key, layer.value))
    return query * query.shape[3] ** -0.5, key, value


def _frames(piece: Audio) -> int:
    """The number of the encoder's frames that the piece affects."""
    frames: int = math.ceil((len(piece) + REACH) / N_SAMPLES_PER_TOKEN)
    return frames
