"""The momentum iterative fast gradient sign method (MI-FGSM), against a speaker encoder.

Dong et al. 2018, "Boosting adversarial attacks with momentum".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import normalize

from vpbench import SAMPLE_RATE, Anonymizer, Audio, Clip, CostHint, Data, Target
from vpbench_anonymizers.adversarial.magnitude import Spectrogram
from vpbench_anonymizers.adversarial.pieces import SHORTEST, in_pieces
from vpbench_anonymizers.adversarial.surrogates import (
    Embeddings,
    Encoders,
    SurrogateEncoders,
    similarity,
)

EPSILON = {"waveform": 0.002, "magnitude": 0.03}
LONGEST_SECONDS = 30
START = 0.1  # of epsilon: the untargeted gradient is zero at the input itself

#: A function from a batch of perturbations to the gradient of the objective at each.
Gradient = Callable[[Tensor], Tensor]


@dataclass
class MIFGSM(Anonymizer):
    """Steps along the sign of the gradient, with momentum, optimised for each utterance.

    encoder: an entry of `encoders`, or a list of them.
    domain: what is perturbed: the samples, or the STFT magnitudes.
    epsilon: the most that any one of those changes. By default 0.002, or 0.03 for magnitudes.
    steps: how many gradient steps each utterance gets.
    alpha: the size of a step. By default epsilon / steps.
    momentum: the share that is kept of the earlier gradients.
    targeted: moves towards a target speaker, instead of away from the source.
    """

    encoder: Encoders
    domain: Literal["waveform", "magnitude"] = "waveform"
    epsilon: PositiveFloat | None = None
    steps: Annotated[int, Field(ge=1, le=10_000)] = 10
    alpha: PositiveFloat | None = None
    momentum: Annotated[float, Field(ge=0)] = 1.0
    targeted: bool = False

    revision = 1
    converts = True  # only if `targeted`
    changes_voice = False

    def __post_init__(self) -> None:
        self.surrogates = SurrogateEncoders(self.encoder)
        self.bound = self.epsilon or EPSILON[self.domain]
        self.step_size = self.alpha or self.bound / self.steps
        self.voices: dict[str, Embeddings] = {}
        self.converts = self.targeted

    def check(self, data: Data) -> Sequence[str]:
        return self.surrogates.errors()

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=self.steps * (0.003 + self.surrogates.gradient_seconds()))

    def optimise(self, gradient: Gradient, delta: Tensor, rng: np.random.Generator) -> Tensor:
        """Returns the perturbation after gradient ascent from `delta`, kept within epsilon."""
        velocity = torch.zeros_like(delta)
        for _ in range(self.steps):
            velocity = self.momentum * velocity + unit_mean(gradient(delta))
            delta = (delta + self.step_size * velocity.sign()).clamp(-self.bound, self.bound)
        return delta

    def anonymize(self, clip: Clip) -> Audio:
        return in_pieces(lambda x: self._perturb(x, clip), clip.audio, LONGEST_SECONDS, self.device)

    def _perturb(self, audio: Tensor, clip: Clip) -> Tensor:
        """Returns one piece of the clip, [1, samples], with its optimised perturbation."""
        perturbed: Callable[[Tensor], Tensor] = audio.add
        values = audio
        if self.domain == "magnitude":
            spectrogram = Spectrogram(audio)
            perturbed, values = spectrogram.perturbed, spectrogram.magnitudes
        with torch.no_grad():
            anchor = self._voice(clip.target) if clip.target else self.surrogates.embed(audio)

        def gradient(delta: Tensor) -> Tensor:
            delta = delta.detach().requires_grad_()
            cosine = similarity(self.surrogates.embed(perturbed(delta)), anchor).sum()
            return torch.autograd.grad(cosine if clip.target else -cosine, delta)[0]

        start = uniform(values, START * self.bound, clip.rng)
        return perturbed(self.optimise(gradient, start, clip.rng))

    def _voice(self, target: Target) -> Embeddings:
        """Returns, for each encoder, the mean direction of the target speaker's embeddings."""
        if target.speaker not in self.voices:
            by_clip = []
            for clip in target.clips:
                audio = clip.excerpt(0, LONGEST_SECONDS * SAMPLE_RATE)
                batch = np.resize(audio, (1, max(len(audio), SHORTEST)))
                by_clip.append(self.surrogates.embed(torch.from_numpy(batch).to(self.device)))
            by_encoder = zip(*by_clip, strict=True)
            self.voices[target.speaker] = [
                normalize(torch.cat(embeddings)).mean(0, keepdim=True) for embeddings in by_encoder
            ]
        return self.voices[target.speaker]


def unit_mean(gradient: Tensor) -> Tensor:
    """Scales a gradient to a mean absolute value of 1, as the paper's L1 normalisation does."""
    return gradient / gradient.abs().mean().clamp(min=1e-30)


def uniform(like: Tensor, bound: float, rng: np.random.Generator) -> Tensor:
    """Returns uniform noise within plus and minus `bound`, with the shape and device of `like`."""
    noise = torch.from_numpy(rng.random(tuple(like.shape), dtype=np.float32))
    return (2 * noise.to(like.device) - 1) * bound
