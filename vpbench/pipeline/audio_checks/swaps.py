"""Looks for outputs that were made from another utterance than their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vpbench.arrays import Array
from vpbench.pipeline.audio_checks.comparison import Comparison
from vpbench.pipeline.audio_checks.envelopes import agreement, outline, warped_agreement
from vpbench.pipeline.audio_checks.frames import Frames
from vpbench.plugins.inputs import Clip

#: How many of a split's outputs are searched for, so that the time is linear in the sets' sizes.
SEARCHED = 40
CANDIDATES = 4


@dataclass(frozen=True)
class Sources:
    """The original clips of all splits, and the `outline` of each as the rows of an array."""

    clips: Sequence[Clip]
    outlines: Array


def count_swapped(suspects: Sequence[tuple[Clip, Comparison]], sources: Sources) -> int:
    """Returns how many outputs match another source clearly better than their own.

    Of more than SEARCHED suspects, an evenly spaced sample is searched and the count is scaled up.
    """
    sample = _sample(len(suspects))
    found = sum(_is_swapped(*suspects[i], sources) for i in sample)
    return round(found * len(suspects) / len(sample)) if sample else 0


def count_repeated(outputs: Sequence[Clip]) -> int:
    """Returns how many outputs are one and the same recording, if most of them are."""
    sample = _sample(len(outputs))
    if len(sample) < 4:
        return 0
    outlines = np.stack([outline(Frames(outputs[i].audio).envelope) for i in sample])
    share = (outlines @ outlines.T > 0.95).mean(axis=1).max()
    return round(float(share) * len(outputs)) if share > 0.5 else 0


def _is_swapped(output: Clip, own: Comparison, sources: Sources) -> bool:
    envelope = Frames(output.audio).envelope
    similarities = sources.outlines @ outline(envelope).astype(np.float32)
    for i in np.argsort(-similarities, kind="stable")[:CANDIDATES]:
        # If it follows its own source's words, only the very timing of another proves a swap.
        if not own.is_unrelated and similarities[i] < 0.9:
            return False
        other = Frames(sources.clips[i].audio).envelope
        if not 0.5 < len(envelope) / len(other) < 2:
            continue
        if agreement(envelope, other) > (0.8 if own.is_unrelated else 0.9):
            return True
        if own.is_unrelated and warped_agreement(envelope, other) > max(0.85, own.warped + 0.15):
            return True
    return False


def _sample(size: int) -> list[int]:
    positions: list[int] = (
        np.linspace(0, size - 1, min(size, SEARCHED)).round().astype(int).tolist()
    )
    return positions
