"""`--limit`: a few utterances of a corpus, on which every step of a protocol can still run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from vpbench.data.pooled_trials import pool_trials
from vpbench.data.speaker_split import in_turns
from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance
from vpbench.problems import Problems
from vpbench.protocol.corpus import Corpus, Utterances

#: What a fusion needs, whatever the limit: speakers, and utterances of each.
TRAIN_SPEAKERS, TRAIN_UTTERANCES = 8, 4
TARGET_SPEAKERS, TARGET_SECONDS = 2, 30  # of each gender, and of each of those


def limited(corpus: Corpus, limit: int, named_targets: Collection[str]) -> Corpus:
    """Keeps `limit` utterances on each side of the trials, and few to train on and convert to.

    `named_targets` are the target speakers that must stay.
    """
    evals = {name: _fewer_trials(trials, limit) for name, trials in corpus.evals.items()}
    pools = defaultdict(list)
    for name, trials in evals.items():
        for pool in corpus.pools.get(name, ()):
            with Problems().collect():  # a pool that is too large now is left out
                pools[name].append(pool_trials(trials, len(pool.groups[0])))
    return replace(
        corpus,
        train=_fewer_to_train(corpus.train, limit),
        fit=_fewer_to_train(corpus.fit, limit),
        targets=_fewer_targets(corpus.targets, named_targets),
        evals=evals,
        pools=dict(pools),
        galleries={},
        limit=limit,
    )


def _fewer_trials(trials: Trials, limit: int) -> Trials:
    """Starts from one trial of each kind, and adds target trials, speaker by speaker in turns."""
    if not trials.enrol:
        by_speaker = [
            own for group in _by_gender_and_speaker(trials.trial).values() for own in group
        ]
        return replace(trials, trial=_in_order(in_turns(by_speaker)[:limit]))
    pairs, is_target = trials.pairs(), trials.is_target()
    by_model = defaultdict(list)
    for model, tried in pairs[is_target].tolist():
        by_model[model].append((model, tried))
    models, tried_ones = set[int](), set[int]()
    for model, tried in [pairs[~is_target][0].tolist(), *in_turns(by_model.values())]:
        has_room = model in models or len(models) < max(2, limit // 2)
        if has_room and len(tried_ones) < limit:
            models.add(model)
            tried_ones.add(tried)
    enrolments = list(trials.models.values())
    enrolled = in_turns(enrolments[model] for model in sorted(models))[:limit]
    enrol = tuple(trials.enrol[i] for i in sorted(enrolled))
    trial = tuple(trials.trial[i] for i in sorted(tried_ones))
    if not trials.listed:
        return Trials(enrol, trial, trials.rule)
    kept = pairs[np.isin(pairs[:, 0], list(models)) & np.isin(pairs[:, 1], list(tried_ones))]
    new_models = np.searchsorted(sorted(models), kept[:, 0]).tolist()
    new_trials = np.searchsorted(sorted(tried_ones), kept[:, 1]).tolist()
    return Trials(enrol, trial, trials.rule, tuple(zip(new_models, new_trials, strict=True)))


def _fewer_to_train(utterances: Utterances, limit: int) -> Utterances:
    """Speakers of one gender first, so that each fold of a fusion gets two that are alike."""
    speakers = _by_gender_and_speaker(utterances)
    count = max(TRAIN_SPEAKERS, limit // TRAIN_UTTERANCES)
    most_common = max(speakers.values(), key=len, default=[])
    rest = [own for group in speakers.values() if group is not most_common for own in group]
    chosen = [*most_common, *rest][:count]
    return _in_order(each for own in chosen for each in own[:TRAIN_UTTERANCES])


def _fewer_targets(utterances: Utterances, named: Collection[str]) -> Utterances:
    kept: list[Utterance] = []
    for group in _by_gender_and_speaker(utterances).values():
        for position, own in enumerate(group):
            if position < TARGET_SPEAKERS or own[0].speaker in named:
                ends = np.cumsum([utterance.seconds for utterance in own])
                kept += own[: int(np.searchsorted(ends, TARGET_SECONDS)) + 1]
    return _in_order(kept)


def _by_gender_and_speaker(utterances: Utterances) -> dict[str | None, list[Sequence[Utterance]]]:
    """For each gender, each speaker's utterances. Speakers with more come first."""
    by_speaker = defaultdict(list)
    for utterance in utterances:
        by_speaker[utterance.speaker].append(utterance)
    by_gender: dict[str | None, list[Sequence[Utterance]]] = defaultdict(list)
    for own in sorted(by_speaker.values(), key=len, reverse=True):
        by_gender[own[0].gender].append(own)
    return by_gender


def _in_order(utterances: Iterable[Utterance]) -> Utterances:
    return tuple(sorted(utterances, key=lambda utterance: utterance.id))
