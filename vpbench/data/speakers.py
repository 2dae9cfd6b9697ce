"""Settles who the speakers of a source are, before any of its utterances are selected."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from vpbench.data.utterance import Listed, Utterance

#: An id of LibriSpeech (19-198-0001) or of LibriTTS (19_198_000001_000000).
BOOK_ID = re.compile(r"(?P<reader>[1-9]\d{0,3})[-_](?P<chapter>[1-9]\d{2,5})(-\d{4}|_\d{6}_\d{6})")
#: A speaker's label that may be a reader and a chapter. Some recipes put `lbi-` before it.
CHAPTER_LABEL = re.compile(r"(?P<speaker>(\D+[-_])?(?P<reader>\d+))[-_](?P<chapter>\d+)")


def with_readers_as_speakers(listed: Sequence[Listed]) -> list[Listed]:
    """Turns LibriSpeech labels such as 19-198 into the speaker 19 and the session 198.

    Recipes for speech recognition label each chapter as a speaker. Taken at their word, a reader's
    other chapters would be non-target trials, and every system would seem more private.
    """
    found = []
    for item in listed:
        utterance = item.utterance
        label = CHAPTER_LABEL.fullmatch(utterance.speaker)
        if label and label.group("reader", "chapter") == _reader_and_chapter(utterance):
            session = utterance.session or label["chapter"]
            utterance = replace(utterance, speaker=label["speaker"], session=session)
            item = replace(item, utterance=utterance)
        found.append(item)
    return found


def _reader_and_chapter(utterance: Utterance) -> tuple[str, str] | None:
    name = BOOK_ID.fullmatch(utterance.id) or BOOK_ID.fullmatch(utterance.path.stem)
    return (name["reader"], name["chapter"]) if name else None


def known_genders(utterances: Iterable[Utterance]) -> dict[str, str]:
    """The gender of each speaker for whom some utterances give one, and none gives the other."""
    given = defaultdict(set)
    for utterance in utterances:
        if utterance.gender:
            given[utterance.speaker].add(utterance.gender)
    return {speaker: genders.pop() for speaker, genders in given.items() if len(genders) == 1}


def with_gender(utterance: Utterance, gender_of: Mapping[str, str]) -> Utterance:
    """The utterance with its speaker's gender, if it had none."""
    if utterance.gender is None and utterance.speaker in gender_of:
        return replace(utterance, gender=gender_of[utterance.speaker])
    return utterance


def with_known_genders(listed: Sequence[Listed]) -> list[Listed]:
    """Fills each blank gender from the speaker's other rows."""
    gender_of = known_genders(item.utterance for item in listed)
    found = []
    for item in listed:
        utterance = with_gender(item.utterance, gender_of)
        found.append(item if utterance is item.utterance else replace(item, utterance=utterance))
    return found
