"""Whisper's greedy decoding, rearranged to do less work. Only rounding differs from its own."""

from collections.abc import Sequence
from typing import Any

import torch
import whisper
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from vpbench.data.audio import Audio
from vpbench.models.whisper_encoding import WindowEncoder, by_head


@torch.inference_mode()
def transcribe(
    encoder: WindowEncoder, pieces: Sequence[Audio], language: str, most_tokens: Sequence[int]
) -> list[str]:
    """Returns the text of each piece of audio, by Whisper's greedy decoding without timestamps.

    Args:
        encoder: holds the Whisper model.
        pieces: up to 30 s each, at 16 kHz. They are decoded as one batch.
        language: Whisper's code for the language, such as "en".
        most_tokens: for each piece, the number of tokens after which its decoding stops.
    """
    model = encoder.model
    encoded = encoder(pieces)
    options = whisper.DecodingOptions(language=language, without_timestamps=True)
    task = whisper.decoding.DecodingTask(model, options)
    past: dict[Any, Tensor] = {}
    tokens = new = torch.tensor([task.initial_tokens] * len(pieces), device=model.device)
    texts = [""] * len(pieces)
    unfinished = list(range(len(pieces)))  # the piece in each row of the batch
    while unfinished:
        logits = _next_logits(model, new, tokens.shape[1] - new.shape[1], encoded, past)
        for logit_filter in task.logit_filters:
            logit_filter.apply(logits, tokens)
        tokens = torch.cat([tokens, logits.argmax(dim=1, keepdim=True)], dim=1)
        kept = []
        for row, decoded in enumerate(tokens[:, task.sample_begin :].tolist()):
            piece = unfinished[row]
            if decoded[-1] == task.tokenizer.eot:
                texts[piece] = task.tokenizer.decode(decoded[:-1])
            elif len(decoded) == most_tokens[piece]:
                texts[piece] = task.tokenizer.decode(decoded)
            else:
                kept.append(row)
        if len(kept) < len(unfinished):  # the finished pieces leave the batch
            unfinished = [unfinished[row] for row in kept]
            tokens = tokens[kept]
            encoded = [encoded[row] for row in kept] if encoder.on_cpu else [encoded[0][kept]]
            past = {layer: values[kept] for layer, values in past.items()}
        new = tokens[:, -1:]
    return texts


def _next_logits(
    model: whisper.Whisper, new: Tensor, start: int, encoded: list[Tensor], past: dict[Any, Tensor]
) -> Tensor:
    """The logits after `new`, which follows `start` tokens whose keys and values are in `past`."""
    decoder = model.decoder
    x = decoder.token_embedding(new) + decoder.positional_embedding[start : start + new.shape[1]]
    x = x.to(encoded[0].dtype)
    for block in decoder.blocks:
        x = x + _self_attention(block.attn, block.attn_ln(x), past)
        x = x + _cross_attention(block.cross_attn, block.cross_attn_ln(x), encoded)
        x = x + block.mlp(block.mlp_ln(x))
    logits: Tensor = decoder.token_embedding.weight @ decoder.ln(x[:, -1]).float().T
    return logits.T


def _self_attention(layer: Any, x: Tensor, past: dict[Any, Tensor]) -> Tensor:
    for part in (layer.key, layer.value):
        past[part] = torch.cat([past[part], part(x)], dim=1) if part in past else part(x)
    query = by_head(layer, layer.query(x))
    keys = by_head(layer, past[layer.key])
    values = by_head(layer, past[layer.value])
    mixed = scaled_dot_product_attention(query, keys, values, is_causal=x.shape[1] > 1)
    output: Tensor = layer.out(mixed.transpose(1, 2).flatten(2))
    return output


def _cross_attention(layer: Any, x: Tensor, encoded: list[Tensor]) -> Tensor:
    """Cross-attention in which the key and value matrices act on the tokens, not the frames.

    So no layer has keys and values to store, which would take half a gigabyte for each recording
    with the large models.
    """
    key = layer.key.weight.to(x.dtype).unflatten(0, (layer.n_head, -1))
    value = layer.value.weight.to(x.dtype).unflatten(0, (layer.n_head, -1))
    probes = torch.einsum("bthd,hdw->bthw", layer.query(x).unflatten(2, (layer.n_head, -1)), key)
    groups = probes.flatten(1, 2)[:, None].split(len(encoded[0]))
    scale = key.shape[1] ** -0.5
    mixed = []
    for queries, group in zip(groups, encoded, strict=True):
        frames = group[:, None]
        mixed.append(scaled_dot_product_attention(queries, frames, frames, scale=scale))
    values = torch.einsum("bthw,hdw->bthd", torch.cat(mixed).view_as(probes), value).flatten(2)
    output: Tensor = layer.out(values + layer.value.bias.to(x.dtype))
    return output
