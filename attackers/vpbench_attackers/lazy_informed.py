"""The attacker that never hears anonymized speech in training."""

from dataclasses import dataclass

from vpbench import Training
from vpbench_attackers.backend import CosineAttacker


@dataclass
class LazyInformed(CosineAttacker):
    """Scores by cosine, with an encoder that is pretrained or fitted on original speech.

    In VoicePrivacy's terms, its de-identification is "ignorant" and its unlinkability
    "lazy-informed".

    encoder: an entry of `encoders`.
    whiten: whitens by the within-speaker covariance of data.train, with this shrinkage.
    snorm: normalises each score by this many nearest utterances of data.train; 0 for none.
    normalise: gives each embedding length 1 before the mean of the enrolment, as `snorm` does too.
    """

    trains_on = "original"
    revision = 1
    knows = ()

    @property
    def learns(self) -> bool:
        return bool(self.whiten or self.snorm)

    def fit(self, training: Training) -> None:
        self.fit_back_end(training)
