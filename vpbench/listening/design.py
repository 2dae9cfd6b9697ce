"""Which pairs of recordings a listening test has, and the key that says what each one is."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from vpbench.data.speaker_split import in_turns
from vpbench.data.utterance import Utterance
from vpbench.keys import seed_of
from vpbench.problems import input_error

KEY_FILE, PAGE_FILE = "key.json", "test.html"
BEST_SECONDS = 4

#: What is played after a speaker's clear reference: a system's output, or one of two anchors in
#: clear speech, which show the ends of the scale.
Kind = Literal["system", "same speaker", "another speaker"]
#: The utterances of one speaker.
Spoken = list[Utterance]


class Pair(BaseModel):
    """One question of the test.

    Attributes:
        system: the anonymizer of the second recording, or "" for an anchor.
        speaker: who speaks in the first recording.
        reference: the id of that utterance.
        utterance: the id of the second recording, or of its source.
    """

    kind: Kind
    system: str
    speaker: str
    reference: str
    utterance: str


class Key(BaseModel):
    """What listeners must not see. A pair's place in `pairs` is its number on the page.

    Attributes:
        test: a hash of the page's audio, which ties answers to this test.
        systems: in the protocol's order.
    """

    format: Literal[1] = 1
    test: str
    protocol: str
    systems: list[str]
    pairs: list[Pair]


@dataclass(frozen=True)
class Voice:
    """The three utterances with which one speaker is rated."""

    reference: Utterance
    source: Utterance
    stranger: Utterance


def choose_voices(utterances: Sequence[Utterance], count: int, seed: int) -> list[Voice]:
    """Draws `count` speakers, from each gender in turn, with utterances of about BEST_SECONDS.

    The reference is another utterance than the source, from another session if there is one, so
    that neither the words nor the room give the answer. The stranger has the speaker's gender.
    """
    by_speaker = defaultdict(list)
    for utterance in sorted(utterances, key=lambda each: abs(each.seconds - BEST_SECONDS)):
        by_speaker[utterance.speaker].append(utterance)
    by_gender = defaultdict(list)
    for speaker in sorted(by_speaker, key=lambda name: seed_of(seed, name)):
        by_gender[by_speaker[speaker][0].gender].append(by_speaker[speaker])

    voices = []
    for own, following in in_turns(map(_with_following, by_gender.values())):
        source, *others = own
        if others and following is not own:
            elsewhere = [each for each in others if each.session != source.session]
            voices.append(Voice((elsewhere or others)[0], source, following[0]))
    if len(voices) < count:
        raise input_error(
            f"--speakers {count}: only {len(voices)} have two trial utterances, and another "
            "speaker of their gender"
        )
    return voices[:count]


def _with_following(speakers: list[Spoken]) -> list[tuple[Spoken, Spoken]]:
    """Each speaker's utterances with the next speaker's. The first follows the last."""
    return list(zip(speakers, speakers[1:] + speakers[:1], strict=True))


def shuffled_pairs(voices: Sequence[Voice], systems: Sequence[str], seed: int) -> list[Pair]:
    """Each speaker with each system and both anchors, in an order that tells nothing."""
    pairs = []
    for voice in voices:
        seconds: list[tuple[Kind, str, Utterance]] = [
            ("same speaker", "", voice.source),
            ("another speaker", "", voice.stranger),
        ]
        seconds += [("system", system, voice.source) for system in systems]
        for kind, system, utterance in seconds:
            first = {"speaker": voice.reference.speaker, "reference": voice.reference.id}
            pairs.append(Pair(kind=kind, system=system, utterance=utterance.id, **first))
    random.Random(seed).shuffle(pairs)
    return pairs
