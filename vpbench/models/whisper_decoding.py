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
    """Each piece has up to 30 s, and its own limit. It leaves the batch when it ends."""
    model, heard = encoder.model, encoder(pieces)
    options = whisper.DecodingOptions(language=language, without_timestamps=True)
    rules = whisper.decoding.DecodingTask(model, options)
    past: dict[Any, Tensor] = {}
    tokens = new = torch.tensor([rules.initial_tokens] * len(pieces), device=model.device)
    going, texts = list(range(len(pieces))), [""] * len(pieces)
    while going:
        logits = _next_logits(model, new, tokens.shape[1] - new.shape[1], heard, past)
        for rule in rules.logit_filters:
            rule.apply(logits, tokens)
        tokens = torch.cat([tokens, logits.argmax(dim=1, keepdim=True)], dim=1)
        kept = []
        for row, said in enumerate(tokens[:, rules.sample_begin :].tolist()):
            ended = said[-1] == rules.tokenizer.eot
            if ended or len(said) == most_tokens[going[row]]:
                texts[going[row]] = rules.tokenizer.decode(said[:-1] if ended else said)
            else:
                kept.append(row)
        if len(kept) < len(going):
            going, tokens = [going[row] for row in kept], tokens[kept]
            heard = [heard[row] for row in kept] if encoder.on_cpu else [heard[0][kept]]
            past = {layer: values[kept] for layer, values in past.items()}
        new = tokens[:, -1:]
    return texts


def _next_logits(
    model: whisper.Whisper, new: Tensor, at: int, heard: list[Tensor], past: dict[Any, Tensor]
) -> Tensor:
    """`new` follows `at` earlier tokens, whose keys and values are in `past`."""
    decoder = model.decoder
    x = decoder.token_embedding(new) + decoder.positional_embedding[at : at + new.shape[1]]
    x = x.to(heard[0].dtype)
    for block in decoder.blocks:
        x = x + _self_attention(block.attn, block.attn_ln(x), past)
        x = x + _cross_attention(block.cross_attn, block.cross_attn_ln(x), heard)
        x = x + block.mlp(block.mlp_ln(x))
    logits: Tensor = decoder.token_embedding.weight @ decoder.ln(x[:, -1]).float().T
    return logits.T


def _self_attention(layer: Any, x: Tensor, past: dict[Any, Tensor]) -> Tensor:
    for part in (layer.key, layer.value):
        past[part] = torch.cat([past[part], part(x)], dim=1) if part in past else part(x)
    query, keys, values = (
        by_head(layer, each) for each in (layer.query(x), past[layer.key], past[layer.value])
    )
    mixed = scaled_dot_product_attention(query, keys, values, is_causal=x.shape[1] > 1)
    output: Tensor = layer.out(mixed.transpose(1, 2).flatten(2))
    return output


def _cross_attention(layer: Any, x: Tensor, heard: list[Tensor]) -> Tensor:
    """The key and value matrices act on the few tokens, and not on the 1,500 frames.

    So no layer has keys and values to store, which would take half a gigabyte for each recording
    with the large models.
    """
    key, value = (
        part.weight.to(x.dtype).unflatten(0, (layer.n_head, -1))
        for part in (layer.key, layer.value)
    )
    probes = torch.einsum("bthd,hdw->bthw", layer.query(x).unflatten(2, (layer.n_head, -1)), key)
    groups = probes.flatten(1, 2)[:, None].split(len(heard[0]))
    mixed = [
        scaled_dot_product_attention(own, frames, frames, scale=key.shape[1] ** -0.5)
        for own, frames in zip(groups, (each[:, None] for each in heard), strict=True)
    ]
    values = torch.einsum("bthw,hdw->bthd", torch.cat(mixed).view_as(probes), value).flatten(2)
    output: Tensor = layer.out(values + layer.value.bias.to(x.dtype))
    return output
