"""The attacker that trains on speech from the anonymizer under test."""

from dataclasses import dataclass
from pathlib import Path

from vpbench import Training
from vpbench_attackers.backend import CosineAttacker, Nearest

# For an encoder that is frozen, and so learns from the anonymized speech in no other way.
FROZEN_SHRINKAGE = 0.7


@dataclass
class SemiInformed(CosineAttacker):
    """Fits its encoder on the anonymized training speech, labelled with the source speakers.

    encoder: an entry of `encoders`.
    whiten: whitens by the within-speaker covariance, with this shrinkage. An encoder that cannot
        be fitted is whitened in any case.
    snorm: normalises each score by this many nearest training utterances; 0 for plain cosines.
    normalise: gives each embedding length 1 before the mean of the enrolment, as `snorm` does too.
    """

    snorm: Nearest = 200

    revision = 1
    knows = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.encoder.learns:
            self.whiten = self.whiten or FROZEN_SHRINKAGE

    @property
    def parallel_fit(self) -> bool:
        return self.encoder.parallel_fit

    @property
    def supports_ddp(self) -> bool:
        return self.encoder.learns and self.encoder.supports_ddp

    def fit(self, training: Training) -> None:
        if self.encoder.learns:
            self.fit_encoder(training)
            self.encoder.load(training.folder)
        self.fit_back_end(training)

    def fit_encoder(self, training: Training) -> None:
        """Fits the encoder alone. Subclasses override it to train with another objective."""
        self.encoder.fit(training)

    def load(self, folder: Path) -> None:
        if self.encoder.learns:
            self.encoder.load(folder)
        super().load(folder)
