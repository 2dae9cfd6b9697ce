"""The base of encoders that are fitted in closed form."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vpbench import Array, Clip, Data, Encoder, Training
from vpbench.dsp import Whitening
from vpbench.training import speaker_errors


class WhitenedEncoder(Encoder):
    """An encoder whose `features` are one vector, standardised and whitened within speakers."""

    shrinkage: float

    def check(self, data: Data) -> Sequence[str]:
        return speaker_errors(data.train)

    def fit(self, training: Training) -> None:
        vectors = np.stack([clip.features(self) for clip in training.clips])
        speakers = [clip.utterance.speaker for clip in training.clips]
        whitening = Whitening.fit(vectors, speakers, self.shrinkage, standardise=True)
        whitening.save(training.folder / "whitening.safetensors")

    def load(self, folder: Path) -> None:
        self.whitening = Whitening.load(folder / "whitening.safetensors")

    def embed(self, clip: Clip) -> Array:
        return self.whitening(clip.features(self))
