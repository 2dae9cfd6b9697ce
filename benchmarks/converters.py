"""The plugins of converters.yaml."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import vpbench
from vpbench import Array, Measures
from vpbench.dsp import unit
from vpbench.io import read_audio
from vpbench.protocol.document import BUNDLED
from vpbench_anonymizers.conversion.world import World, synthesise

UTTERANCES = 4  # as many as each evaluation speaker enrols with


def resynthesis(audio: vpbench.Audio) -> vpbench.Audio:
    return synthesise(World().features(audio))


@dataclass
class Nearer(vpbench.UtilityMetric):
    """The percentage of outputs that are nearer to the target speaker than to the source speaker.

    It also gives the percentage that are nearer to the target than to their own original recording.
    """

    encoder: vpbench.Encoder

    def __post_init__(self) -> None:
        self.voices: dict[str, Array] = {}

    def measure(self, clip: vpbench.Clip, original: vpbench.Clip) -> Measures:
        if not clip.target:
            return {"nearer_target": vpbench.Missing("it has no target")}
        root, output = original.utterance.path.parents[3], self.encoder.embed(clip)
        target = output @ self.voice(root, "target.txt", clip.target.speaker)
        source = output @ self.voice(root, "enrol.txt", clip.utterance.speaker)
        recording = output @ unit(self.encoder.embed(original))
        return {
            "nearer_target": 100.0 if target > source else 0.0,
            "nearer_target_than_recording": 100.0 if target > recording else 0.0,
        }

    def voice(self, root: Path, listing: str, speaker: str) -> Array:
        if speaker not in self.voices:
            names = (BUNDLED / "libri-mini" / listing).read_text().split()
            own = [name for name in names if name.startswith(f"{speaker}-")][:UTTERANCES]
            files = [next(root.glob(f"*/{speaker}/*/{name}.flac")) for name in own]
            embeddings = [unit(self.encoder.features(read_audio(file))) for file in files]
            self.voices[speaker] = unit(np.mean(embeddings, axis=0))
        return self.voices[speaker]
