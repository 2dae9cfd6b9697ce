"""Splits one corpus into training, target and evaluation speakers, who share nobody."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

from vpbench.data.utterance import Listed
from vpbench.keys import seed_of
from vpbench.problems import input_error

T = TypeVar("T")

#: With fewer speakers than this, none are left to train on.
FEWEST_TO_TRAIN = 8
#: With fewer than this, none are set aside as targets, unless that is asked for.
FEWEST_FOR_TARGETS = 16
MOST_TARGETS, MOST_EVALUATED = 12, 100
TRAIN_ON_LIBRISPEECH = (
    "To train the attackers on LibriSpeech instead, run `vpbench data fetch libri-mini`, and "
    "write under `data`: train: {librispeech: LibriSpeech, only: libri-mini/train.txt}"
)


@dataclass(frozen=True)
class SplitSizes:
    """How large the parts of a split are. With None, that follows from the corpus.

    Attributes:
        train_speakers: by default, all that are left.
        target_speakers: by default a tenth of all.
        eval_speakers: by default, half of those that are no targets.
        enrol_utterances: the most for each speaker.
        trial_utterances: the same.
        train_utterances: the same.
    """

    train_speakers: int | None
    target_speakers: int | None
    eval_speakers: int | None
    enrol_utterances: int
    trial_utterances: int | None
    train_utterances: int | None


def split_corpus(listed: Sequence[Listed], sizes: SplitSizes, seed: int) -> dict[str, list[Listed]]:
    """Returns the utterances of "train", "targets", "enrol" and "trial".

    The order of `listed` does not matter. Raises InputError if there are too few speakers.
    """
    by_speaker: dict[str, list[Listed]] = defaultdict(list)
    for item in sorted(listed, key=lambda item: seed_of(seed, item.utterance.id)):
        by_speaker[item.utterance.speaker].append(item)
    eligible = [speaker for speaker, items in by_speaker.items() if len(items) > 1]
    target_count, eval_count = _speaker_counts(len(by_speaker), len(eligible), sizes)

    gender_of = {speaker: items[0].utterance.gender for speaker, items in by_speaker.items()}
    evaluated = _balanced(eligible, gender_of, seed)[:eval_count]
    others = _balanced(by_speaker.keys() - evaluated, gender_of, seed)
    parts: dict[str, list[Listed]] = {"train": [], "targets": [], "enrol": [], "trial": []}
    for speaker in others[:target_count]:
        parts["targets"] += by_speaker[speaker]
    for speaker in others[target_count:][: sizes.train_speakers]:
        parts["train"] += in_turns(_sessions(by_speaker[speaker]))[: sizes.train_utterances]
    for speaker in evaluated:
        enrol, trial = _two_sides(by_speaker[speaker], sizes.enrol_utterances)
        parts["enrol"] += enrol
        parts["trial"] += trial[: sizes.trial_utterances]
    return parts


def in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    """The first item of every group, then the second of every group, and so on."""
    return [item for item in chain(*zip_longest(*groups)) if item is not None]


def _speaker_counts(total: int, eligible: int, sizes: SplitSizes) -> tuple[int, int]:
    """The numbers of target and of evaluation speakers. `eligible` have two utterances or more."""
    if eligible < 2:
        raise input_error(
            "an evaluation needs at least two speakers with two utterances each, "
            f"and the corpus has {eligible}"
        )
    targets, train, evaluated = sizes.target_speakers, sizes.train_speakers, sizes.eval_speakers
    if targets is None:
        targets = min(2 * max(1, total // 20), MOST_TARGETS) if total >= FEWEST_FOR_TARGETS else 0
    if evaluated is None and train is None:
        if total - targets < FEWEST_TO_TRAIN:
            raise input_error(
                f"{total - targets} speakers are too few both to train on and to evaluate, "
                f"which takes {FEWEST_TO_TRAIN}. {TRAIN_ON_LIBRISPEECH}"
            )
        evaluated = min((total - targets + 1) // 2, MOST_EVALUATED, eligible)
    if evaluated is None:
        evaluated = max(2, min(total - targets - (train or 0), eligible))
    needed = targets + evaluated + (2 if train is None else train)
    if needed > total or evaluated > eligible:
        raise input_error(
            f"the split needs {needed} speakers, {evaluated} of them with two utterances or more, "
            f"and the corpus has {total} and {eligible}. {TRAIN_ON_LIBRISPEECH}"
        )
    return targets, evaluated


def _balanced(speakers: Iterable[str], gender_of: Mapping[str, str | None], seed: int) -> list[str]:
    """Shuffles speakers so that any stretch of them has each gender's share of the whole."""
    by_gender = defaultdict(list)
    for speaker in sorted(speakers, key=lambda speaker: seed_of(seed, "speaker", speaker)):
        by_gender[gender_of[speaker]].append(speaker)
    places = []
    for gender, own in by_gender.items():
        places += [((i + 0.5) / len(own), str(gender), speaker) for i, speaker in enumerate(own)]
    return [speaker for _, _, speaker in sorted(places)]


def _sessions(items: Sequence[Listed]) -> list[list[Listed]]:
    sessions = defaultdict(list)
    for item in items:
        sessions[item.utterance.session].append(item)
    return list(sessions.values())


def _two_sides(items: Sequence[Listed], most_enrolled: int) -> tuple[list[Listed], list[Listed]]:
    """One speaker's enrolment and trial utterances, which share no session if there are several.

    Within a session, an attacker can recognise the room in place of the voice.
    """
    sessions = _sessions(items)
    if len(sessions) == 1:
        count = min(most_enrolled, len(items) // 2)
        return list(items[:count]), list(items[count:])
    # The smallest sessions that fill the enrolment, so that few utterances go unused.
    sessions.sort(key=lambda session: (len(session) < most_enrolled, len(session)))
    enrol, *others = sessions
    while len(enrol) < min(most_enrolled, len(items) // 2) and len(others) > 1:
        enrol = enrol + others.pop(0)
    return enrol[:most_enrolled], in_turns(others)
