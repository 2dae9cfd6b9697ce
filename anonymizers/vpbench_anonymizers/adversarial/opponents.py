"""The speaker encoders that a perturbation is optimised against."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from vpbench import SAMPLE_RATE, Encoder

OneOrMore = Encoder | list[Encoder]
Embeddings = Sequence[Tensor]  # [batch, size] for each encoder


class Opponents:
    def __init__(self, encoders: OneOrMore | None) -> None:
        self.encoders = [encoders] if isinstance(encoders, Encoder) else encoders or []
        if encoders == []:
            raise ValueError("the list of encoders is empty")

    def embed(self, audio: Tensor) -> Embeddings:
        embeddings = [encoder.embed_tensor(audio) for encoder in self.encoders]
        for encoder, embedding in zip(self.encoders, embeddings, strict=True):
            if audio.requires_grad and not embedding.requires_grad:
                raise ValueError(_detached(encoder))
        return embeddings

    def errors(self) -> list[str]:
        """One that is still to be fitted cannot be tried yet; `embed` stops at its first use."""
        return [error for encoder in self.encoders if (error := _error(encoder))]


def similarity(ours: Embeddings, theirs: Embeddings) -> Tensor:
    """[batch]: the cosine, averaged over the encoders."""
    cosines = [cosine_similarity(*pair) for pair in zip(ours, theirs, strict=True)]
    return torch.stack(cosines).mean(dim=0)


def _error(encoder: Encoder) -> str | None:
    if not encoder.has_gradients:
        return f"the encoder {encoder.protocol_name!r} gives no gradients: it has no embed_tensor"
    probe = (0.05 * torch.randn(2, SAMPLE_RATE)).requires_grad_()
    if not (encoder.learns or encoder.embed_tensor(probe).requires_grad):
        return _detached(encoder)
    return None


def _detached(encoder: Encoder) -> str:
    return (
        f"the encoder {encoder.protocol_name!r} gives no gradients: its embed_tensor cuts them off"
    )
