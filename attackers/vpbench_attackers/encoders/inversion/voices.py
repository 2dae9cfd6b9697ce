"""Tells which target speaker's voice an utterance has, since each is inverted in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from vpbench import Array, Clip, Encoder
from vpbench.dsp import Whitening
from vpbench.models import load_state, save_state
from vpbench_attackers.encoders.inversion.frames import single_precision

MOST_GROUPS = 16
SHRINKAGE = 0.3


@dataclass(frozen=True)
class VoiceGroups:
    """A linear discriminant between the target speakers of the attacker's own training speech.

    Each target is a group, unless there are many: then those that sound alike share one. A system
    without targets has one group.

    Attributes:
        whitening: by the covariance within a target.
        centres: the whitened mean of each target, as [targets, size].
        groups: the number of each target's group.
    """

    whitening: Whitening
    centres: Array
    groups: Array

    @classmethod
    def fit(cls, clips: Sequence[Clip], encoder: Encoder) -> tuple["VoiceGroups", list[int]]:
        """Returns the discriminant, and the group of each of the clips that it was fitted on."""
        targets = [clip.target.speaker if clip.target else "" for clip in clips]
        vectors = np.stack([_statistics(clip.features(encoder)) for clip in clips])
        whitening = Whitening.fit(vectors, targets, SHRINKAGE, standardise=True)
        names, index = np.unique(targets, return_inverse=True)
        centres = whitening(np.stack([vectors[index == i].mean(axis=0) for i in range(len(names))]))
        groups = np.arange(len(names))
        if len(names) > MOST_GROUPS:
            groups = fcluster(linkage(centres, "ward"), MOST_GROUPS, "maxclust") - 1
        return cls(whitening, centres, groups), groups[index].tolist()

    def group_of(self, features: Array) -> int:
        """The group of the nearest target, for an utterance's [frames, layers, width]."""
        distances = np.linalg.norm(self.centres - self.whitening(_statistics(features)), axis=1)
        return int(self.groups[distances.argmin()])

    def save(self, file: Path) -> None:
        save_state(file, {"centres": self.centres, "groups": self.groups, **vars(self.whitening)})

    @classmethod
    def load(cls, file: Path) -> "VoiceGroups":
        state = load_state(file)
        return cls(Whitening(state["mean"], state["matrix"]), state["centres"], state["groups"])


def _statistics(features: Array) -> Array:
    """The mean and deviation of the first layer."""
    frames = single_precision(features[:, 0])
    return np.concatenate([frames.mean(axis=0), frames.std(axis=0)])
