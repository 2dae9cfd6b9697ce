"""Trials among training speakers, on which a fusion is fitted away from the evaluation speakers."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from vpbench.data.trials import Trials, generate_trials
from vpbench.data.utterance import Utterance, genders
from vpbench.problems import InputError

FOLDS = 4
MOST_SPEAKERS, MOST_ENROL, MOST_TRIAL = 100, 4, 12


def held_out_trials(train: Sequence[Utterance], fold: int) -> Trials:
    """Trials among every fourth speaker of each gender, across sessions where those are known."""
    gender_of = genders(train)
    speakers = sorted(gender_of, key=lambda speaker: str(gender_of[speaker]))[fold::FOLDS]
    sessions: dict[str, dict[str | None, list[Utterance]]] = {
        speaker: defaultdict(list) for speaker in speakers[:: 1 + len(speakers) // MOST_SPEAKERS]
    }
    for utterance in train:
        if utterance.speaker in sessions:
            sessions[utterance.speaker][utterance.session].append(utterance)
    # Trials within a session are easy, and would favour an attacker that recognises the room.
    # A speaker with one utterance has no trial of either kind, and so no say in this.
    utterances = Counter(utterance.speaker for utterance in train)
    with_trials = sum(utterances[speaker] > 1 for speaker in sessions)
    across = sum(len(groups) > 1 for groups in sessions.values()) >= max(2, with_trials / 4)
    enrol: list[Utterance] = []
    trial: list[Utterance] = []
    for groups in sessions.values():
        first, *others = sorted(groups.values(), key=len, reverse=True)
        rest = [utterance for group in others for utterance in group]
        if not across:
            both = first + rest
            first, rest = both[: (len(both) + 1) // 2], both[(len(both) + 1) // 2 :]
        enrol += first[:MOST_ENROL]
        trial += rest[:MOST_TRIAL]
    rule = "all" if None in gender_of.values() else "same-gender"
    enrol, trial = (sorted(side, key=lambda utterance: utterance.id) for side in (enrol, trial))
    return generate_trials(enrol, trial, rule)


def held_out_error(train: Sequence[Utterance]) -> str:
    """Why the training speech is too small for those trials, or "" if it is not."""
    try:
        if len(genders(train)) >= 2 * FOLDS:
            for fold in range(FOLDS):
                held_out_trials(train, fold)
            return ""
    except InputError:
        pass
    return (
        f"`data.train` is too small to fit weights on: each of {FOLDS} folds needs two speakers "
        "of one gender, with two utterances each"
    )
