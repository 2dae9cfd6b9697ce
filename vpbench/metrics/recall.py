"""Unweighted average recall (UAR): the mean over the classes of the share that is recognised.

Unlike accuracy, it gives no credit for always naming the commonest class. Chance is 100 divided by
the number of classes.
"""

from collections.abc import Sequence

import numpy as np

from vpbench.data.utterance import Utterance, genders
from vpbench.metrics.intervals import (
    Estimate,
    Masks,
    Resampled,
    estimates,
    gender_masks,
    speaker_counts,
)
from vpbench.metrics.privacy.eer import Reals

#: The start of the `group` of a single class's recall.
CLASS = "class="


def uar_estimates(
    utterances: Sequence[Utterance],
    true: Sequence[str],
    predicted: Sequence[str],
    by_speaker: bool = False,
    more_groups: Masks | None = None,
) -> list[Estimate]:
    """Returns the UAR in percent of all, of each gender and other group, and each class's recall.

    A group that lacks a class is left out, since its chance level would be another.

    Args:
        utterances: those of the whole evaluation set.
        true: the class of each, or "" to leave it out.
        predicted: what the classifier made of each.
        by_speaker: whether to take each speaker's UAR first, and then their mean.
        more_groups: masks of the utterances, by name.
    """
    gender_of = genders(utterances)
    speakers = np.searchsorted(list(gender_of), [utterance.speaker for utterance in utterances])
    classes = sorted(set(true) - {""})
    is_class = np.array(true)[:, None] == classes
    is_right = np.array(true) == np.array(predicted)
    masks = gender_masks(utterances) | dict(more_groups or {})
    masks = {name: mask for name, mask in masks.items() if is_class[mask].any(axis=0).all()}
    masks |= {CLASS + name: is_class[:, i] for i, name in enumerate(classes)}

    counts, groups = speaker_counts(gender_of), {}
    for name, mask in masks.items():
        totals, hits = np.zeros((2, len(gender_of), len(classes)))
        np.add.at(totals, speakers[mask], is_class[mask])
        np.add.at(hits, speakers[mask], is_class[mask] & is_right[mask, None])
        present = totals.any(axis=1)
        if by_speaker:
            drawn = counts[:, present]
            own = _mean_recall(hits[present], totals[present])
            values = drawn @ own / np.where(drawn.any(axis=1), drawn.sum(axis=1), np.nan)
        else:
            values = _mean_recall(counts @ hits, counts @ totals)
        groups[name] = Resampled(values, int(totals.sum()), int(present.sum()))
    return estimates(groups)


def chance_estimate(true: Sequence[str]) -> Estimate:
    """Returns the UAR of a classifier that guesses among the classes of those utterances."""
    known = [name for name in true if name]
    return Estimate("all", 100 / len(set(known)), None, None, len(known))


def _mean_recall(hits: Reals, totals: Reals) -> Reals:
    """For each row, the mean over the classes that occur in it, or NaN if none does."""
    occurring = (totals > 0).sum(axis=1)
    recalls = (hits / totals.clip(min=1)).sum(axis=1)
    return np.asarray(100 * recalls / np.where(occurring, occurring, np.nan))
