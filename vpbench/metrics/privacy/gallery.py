"""Linkability and singling out among a given number of speakers (Vauquier et al. 2025).

These are two of the risks that European data-protection assessments ask about. Both are computed
from an attacker's scores, and a speaker's rivals are those whom the trials compare them with.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from vpbench.data.score_files import Indices
from vpbench.data.trials import Trials
from vpbench.metrics.intervals import Estimate, ratio_estimates
from vpbench.metrics.privacy.eer import Reals

#: Of each speaker's utterances, how many set the threshold of singling out at most, as published.
CALIBRATING = 9
#: The random galleries over which singling out is averaged, shared among the enrolled speakers.
DRAWS, FEWEST_DRAWS_EACH = 20_000, 20
LOTS_AT_ONCE = 1_000_000  # random numbers, which bounds the memory
MEASURES = ("linkability", "singling_out")


def gallery_estimates(
    trials: Trials, runs: Sequence[Reals], sizes: Sequence[int]
) -> dict[str, list[Estimate]]:
    """Returns each measure in percent for each size, in groups such as "gallery-10".

    Singling out is left out for a size that no speaker has enough rivals for.

    Args:
        trials: the comparisons that were scored, with speakers as the enrolled side.
        runs: for each of the attacker's seeds, a score for every trial. The measures are averaged.
        sizes: the numbers of speakers.
    """
    rng = np.random.default_rng(0)
    # Ranks with ties in a random order, since an attacker who cannot tell two apart guesses.
    ranks = [np.lexsort((rng.random(len(scores)), scores)).argsort() for scores in runs]
    first_enrolled = [trials.enrol[own[0]] for own in trials.models.values()]
    found: dict[str, list[Estimate]] = {measure: [] for measure in MEASURES}
    for size in sizes:
        linked = np.mean([linkability(trials, each, size) for each in ranks], axis=0)
        singled = [singling_out(trials, s, r, size) for s, r in zip(runs, ranks, strict=True)]
        for measure, utterances, shares in (
            ("linkability", trials.trial, linked),
            ("singling_out", first_enrolled, np.mean(singled, axis=0)),
        ):
            rows = np.column_stack([100 * shares, np.ones(len(shares))])
            for of_all in ratio_estimates(utterances, rows)[:1]:
                group = f"gallery-{size}"
                found[measure].append(
                    Estimate(group, of_all.value, of_all.low, of_all.high, of_all.n)
                )
    return found


def linkability(trials: Trials, ranks: Indices, size: int) -> Reals:
    """For each trial utterance, the chance that its speaker scores highest in a random gallery.

    It is exact: the share of all galleries that hold none of the rivals who score higher. It is
    NaN for an utterance whose speaker is not enrolled.
    """
    tried, is_target = trials.pairs()[:, 1], trials.is_target()
    own = np.full(len(trials.trial), np.nan)
    own[tried[is_target]] = ranks[is_target]
    rivals = np.bincount(tried, ~is_target, len(own))
    beaten = np.bincount(tried, ranks < own[tried], len(own))
    shares = np.where(np.isnan(own), np.nan, 0.0)
    can_win = beaten >= size - 1
    for count, sign in ((beaten[can_win], 1), (rivals[can_win], -1)):
        shares[can_win] += sign * (gammaln(count + 1) - gammaln(count - size + 2))
    shares[can_win] = np.exp(shares[can_win])
    return shares


def singling_out(trials: Trials, scores: Reals, ranks: Indices, size: int) -> Reals:
    """For each enrolled speaker, the chance that a threshold on their scores isolates someone.

    A gallery has that speaker and `size` - 1 rivals, with one utterance of each. The threshold is
    set on their other utterances, so that one in `size` of those passes. Someone is isolated if
    exactly one utterance of the gallery passes. It is NaN for a speaker with too few rivals.
    """
    rng = np.random.default_rng(size)
    pairs, is_target = trials.pairs(), trials.is_target()
    speakers = np.unique([utterance.speaker for utterance in trials.trial], return_inverse=True)[1]
    values = scores + ranks * (1e-9 * (np.ptp(scores) or 1) / len(ranks))  # ties, as in the ranks
    order = np.lexsort((speakers[pairs[:, 1]], pairs[:, 0]))
    draws = max(FEWEST_DRAWS_EACH, math.ceil(DRAWS / len(trials.models)))
    shares = np.full(len(trials.models), np.nan)
    for rows in _runs_of_equals(order, pairs[order, 0]):
        groups = [own for own in _runs_of_equals(rows, speakers[pairs[rows, 1]]) if len(own) > 1]
        groups.sort(key=lambda own: not is_target[own[0]])
        if len(groups) >= size and is_target[groups[0][0]]:
            by_speaker = [values[own] for own in groups]
            shares[pairs[rows[0], 0]] = _isolated(by_speaker, size, draws, rng)
    return shares


def _isolated(
    by_speaker: Sequence[Reals], size: int, draws: int, rng: np.random.Generator
) -> float:
    """The share of random galleries in which someone is isolated. The first speaker is in all."""
    counts = np.array([len(own) for own in by_speaker])
    calibrating = min(CALIBRATING, int(counts.min()) - 1)
    starts, scores = np.cumsum(counts) - counts, np.concatenate(by_speaker)
    at_once = max(1, LOTS_AT_ONCE // (size * int(counts.max()) + len(counts)))
    isolated = 0
    for done in range(0, draws, at_once):
        number = min(at_once, draws - done)
        rivals = 1 + rng.random((number, len(counts) - 1)).argsort(axis=1)[:, : size - 1]
        galleries = np.column_stack([np.zeros(number, int), rivals])[..., None]
        lots = rng.random((number, size, counts.max()))
        lots[np.arange(counts.max()) >= counts[galleries]] = 2  # no such utterance
        drawn = scores[starts[galleries] + lots.argsort(axis=2)[..., : 1 + calibrating]]
        highest_first = np.sort(drawn[..., 1:].reshape(number, -1))[:, ::-1]
        thresholds = (highest_first[:, calibrating - 1] + highest_first[:, calibrating]) / 2
        passing = (drawn[..., 0] > thresholds[:, None]).sum(axis=1)
        isolated += int((passing == 1).sum())
    return isolated / draws


def _runs_of_equals(items: Indices, keys: Indices) -> list[Indices]:
    """Cuts `items` wherever their key changes."""
    return np.split(items, 1 + np.flatnonzero(np.diff(keys)))
