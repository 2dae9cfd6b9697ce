"""Dong et al. 2018, "Boosting adversarial attacks with momentum", against a speaker encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from vpbench import SAMPLE_RATE, Anonymizer, Audio, Clip, Data, Target
from vpbench_anonymizers.adversarial.magnitude import Spectrogram
from vpbench_anonymizers.adversarial.opponents import Embeddings, OneOrMore, Opponents, similarity
from vpbench_anonymizers.adversarial.pieces import SHORTEST, in_pieces

EPSILON = {"waveform": 0.002, "magnitude": 0.03}
LONGEST_SECONDS = 30
START = 0.1  # of epsilon: the untargeted gradient is zero at the input itself

Positive = Annotated[float, Field(gt=0)]
Gradient = Callable[[Tensor], Tensor]


@dataclass
class MIFGSM(Anonymizer):
    """Steps along the sign of the gradient, with momentum, optimised for each utterance.

    encoder: an entry of `encoders`, or a list of them.
    domain: what is perturbed: the samples, or the STFT magnitudes.
    epsilon: the most that any one of those changes. By default 0.002, or 0.03 for magnitudes.
    steps: how many.
    alpha: the size of a step. By default epsilon / steps.
    momentum: what is kept of the earlier gradients.
    targeted: moves towards a target speaker, instead of away from the source.
    """

    encoder: OneOrMore
    domain: Literal["waveform", "magnitude"] = "waveform"
    epsilon: Positive | None = None
    steps: Annotated[int, Field(ge=1, le=10_000)] = 10
    alpha: Positive | None = None
    momentum: Annotated[float, Field(ge=0)] = 1.0
    targeted: bool = False

    revision = 1
    converts = True  # only if `targeted`
    changes_voice = False

    def __post_init__(self) -> None:
        self.opponents = Opponents(self.encoder)
        self.bound = self.epsilon or EPSILON[self.domain]
        self.step = self.alpha or self.bound / self.steps
        self.voices: dict[str, Embeddings] = {}
        self.converts = self.targeted

    def check(self, data: Data) -> Sequence[str]:
        return self.opponents.errors()

    def optimise(self, gradient: Gradient, delta: Tensor, rng: np.random.Generator) -> Tensor:
        """Climbs from `delta`, within the bound."""
        velocity = torch.zeros_like(delta)
        for _ in range(self.steps):
            velocity = self.momentum * velocity + unit_mean(gradient(delta))
            delta = (delta + self.step * velocity.sign()).clamp(-self.bound, self.bound)
        return delta

    def anonymize(self, clip: Clip) -> Audio:
        return in_pieces(lambda x: self._perturb(x, clip), clip.audio, LONGEST_SECONDS, self.device)

    def _perturb(self, audio: Tensor, clip: Clip) -> Tensor:
        apply: Callable[[Tensor], Tensor] = audio.add
        values = audio
        if self.domain == "magnitude":
            spectrogram = Spectrogram(audio)
            apply, values = spectrogram.perturbed, spectrogram.magnitudes
        with torch.no_grad():
            anchor = self._voice(clip.target) if clip.target else self.opponents.embed(audio)

        def gradient(delta: Tensor) -> Tensor:
            delta = delta.detach().requires_grad_()
            cosine = similarity(self.opponents.embed(apply(delta)), anchor).sum()
            return torch.autograd.grad(cosine if clip.target else -cosine, delta)[0]

        return apply(
            self.optimise(gradient, uniform(values, START * self.bound, clip.rng), clip.rng)
        )

    def _voice(self, target: Target) -> Embeddings:
        """The mean direction of the target's utterances."""
        if target.speaker not in self.voices:
            excerpts = (clip.excerpt(0, LONGEST_SECONDS * SAMPLE_RATE) for clip in target.clips)
            arrays = (np.resize(audio, (1, max(len(audio), SHORTEST))) for audio in excerpts)
            each = [self.opponents.embed(torch.from_numpy(a).to(self.device)) for a in arrays]
            self.voices[target.speaker] = [
                normalize(torch.cat(own)).mean(0, keepdim=True) for own in zip(*each, strict=True)
            ]
        return self.voices[target.speaker]


def unit_mean(gradient: Tensor) -> Tensor:
    return gradient / gradient.abs().mean().clamp(min=1e-30)


def uniform(like: Tensor, bound: float, rng: np.random.Generator) -> Tensor:
    noise = torch.from_numpy(rng.random(tuple(like.shape), dtype=np.float32))
    return (2 * noise.to(like.device) - 1) * bound
