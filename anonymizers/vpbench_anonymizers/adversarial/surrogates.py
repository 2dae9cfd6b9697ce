"""The surrogate encoders: the speaker encoders that a perturbation is optimised against."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from vpbench import SAMPLE_RATE, Encoder

#: The type of an `encoder` option that takes one encoder or several.
Encoders = Encoder | list[Encoder]
#: A tensor [batch, size] for each encoder.
Embeddings = Sequence[Tensor]


class SurrogateEncoders:
    """The encoders that stand in for the attacker's while a perturbation is optimised."""

    def __init__(self, encoders: Encoders | None) -> None:
        if encoders == []:
            raise ValueError("the list of encoders is empty")
        if isinstance(encoders, Encoder):
            encoders = [encoders]
        self.encoders = encoders or []

    def embed(self, audio: Tensor) -> Embeddings:
        """Returns each encoder's embeddings of `audio`, which is [batch, samples]."""
        embeddings = [encoder.embed_tensor(audio) for encoder in self.encoders]
        for encoder, embedding in zip(self.encoders, embeddings, strict=True):
            if audio.requires_grad and not embedding.requires_grad:
                raise ValueError(_no_gradients(encoder))
        return embeddings

    def gradient_seconds(self) -> float:
        """Returns a guess at the time of one gradient, for a second of speech."""
        hints = [encoder.cost_hint() for encoder in self.encoders]
        return 2.5 * sum(hint.embed_per_second or hint.per_second or 0.01 for hint in hints)

    def errors(self) -> list[str]:
        """Returns a message for each encoder that gives no gradients.

        One that is still to be fitted cannot be tried yet, so `embed` checks it at its first use.
        """
        errors = []
        for encoder in self.encoders:
            if not encoder.has_gradients:
                errors.append(_no_gradients(encoder, "it has no embed_tensor"))
            elif not encoder.learns:
                probe = (0.05 * torch.randn(2, SAMPLE_RATE)).requires_grad_()
                if not encoder.embed_tensor(probe).requires_grad:
                    errors.append(_no_gradients(encoder))
        return errors


def similarity(ours: Embeddings, theirs: Embeddings) -> Tensor:
    """Returns the cosine of each pair of embeddings, averaged over the encoders, as [batch]."""
    cosines = [cosine_similarity(*pair) for pair in zip(ours, theirs, strict=True)]
    return torch.stack(cosines).mean(dim=0)


def _no_gradients(encoder: Encoder, reason: str = "its embed_tensor cuts them off") -> str:
    return f"the encoder {encoder.protocol_name!r} gives no gradients: {reason}"
