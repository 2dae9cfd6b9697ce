"""How well target speakers can be told apart in embeddings, and how well by chance."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from vpbench.arrays import Array
from vpbench.dsp.vectors import unit
from vpbench.dsp.whitening import Whitening, class_means
from vpbench.plugins.inputs import Clip


def target_of(clip: Clip) -> str:
    if clip.target is None:
        raise ValueError(f"utterance {clip.utterance.id} has no target speaker")
    return clip.target.speaker


def target_chance(clips: Sequence[Clip]) -> float:
    """The error in percent of a guess that knows only the source's gender."""
    drawn = defaultdict(set)
    for clip in clips:
        drawn[clip.utterance.gender].add(target_of(clip))
    return 100 * fmean(1 - 1 / len(drawn[clip.utterance.gender]) for clip in clips)


def probe_errors(
    known: Array, known_clips: Sequence[Clip], held: Array, held_clips: Sequence[Clip]
) -> list[bool]:
    """For each held-out embedding, whether a linear discriminant gets its target speaker wrong.

    The discriminant is fitted afresh on `known`. A head behind a reversed gradient can be fooled
    while the information stays, and this one cannot.
    """
    labels = list(map(target_of, known_clips))
    whitening = Whitening.fit(unit(known), labels, shrinkage=0.1, standardise=False)
    centres = class_means(whitening(unit(known)), labels)
    closeness = whitening(unit(held)) @ centres.T - np.square(centres).sum(axis=1) / 2
    guesses = np.unique(labels)[closeness.argmax(axis=1)]
    return [guess != target_of(c) for guess, c in zip(guesses.tolist(), held_clips, strict=True)]
