"""The attacker that only reads the words: the floor that a corpus sets for any anonymizer."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vpbench import Array, Attacker, Clip, Training
from vpbench.models import load_state, save_state

BUCKETS = 2**13  # that words are hashed into, so that those unseen in training count too


@dataclass
class Text(Attacker):
    """Compares which words are said, and hears no audio. It is shown beside the ranking.

    No anonymizer that keeps the words is safer than this. It reads the corpus's transcripts,
    and weights each word by how rare it is in those of data.train (TF-IDF). It is left out
    where an utterance has no transcript.
    """

    trains_on = "original"
    is_floor = True
    revision = 1
    knows = ("text",)

    def fit(self, training: Training) -> None:
        utterances_with = np.zeros(BUCKETS)
        for clip in training.clips:
            utterances_with += _counts(clip) > 0
        rarity = np.log((len(training.clips) + 2) / (utterances_with + 1))
        save_state(training.folder / "rarity.safetensors", {"rarity": rarity})

    def load(self, folder: Path) -> None:
        self.rarity = load_state(folder / "rarity.safetensors")["rarity"]

    def embed(self, clip: Clip) -> Array:
        weights = np.log1p(_counts(clip)) * self.rarity
        # The last value gives a direction to an utterance without words.
        return np.append(weights / (np.linalg.norm(weights) + 1e-9), 1e-3).astype(np.float32)


def _counts(clip: Clip) -> Array:
    """How often the words of each bucket are said."""
    counts = np.zeros(BUCKETS)
    for word in re.findall(r"[^\s.,;:!?\"()]+", (clip.utterance.text or "").casefold()):
        counts[zlib.crc32(word.encode()) % BUCKETS] += 1
    return counts
