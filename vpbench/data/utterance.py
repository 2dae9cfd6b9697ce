"""One recording, and the set of them that a source yields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vpbench.data.audio import Part
from vpbench.problems import SourceLocation, input_error

GENDERS = {
    **dict.fromkeys(("f", "female", "female_feminine"), "f"),
    **dict.fromkeys(("m", "male", "male_masculine"), "m"),
    **dict.fromkeys(("", "-", "na", "n/a", "unknown", "other", "do_not_wish_to_say")),
    **dict.fromkeys(("non-binary", "intersex", "transgender")),
}


@dataclass(frozen=True)
class Utterance:
    """`gender` is "f", "m" or None. `session` groups the recordings of one sitting, if known."""

    id: str
    speaker: str
    path: Path = field(compare=False)
    gender: str | None = None
    text: str | None = None
    session: str | None = None
    seconds: float = 0.0
    sha256: str = ""
    #: Set if it is a segment of its file. `sha256` then covers that too.
    part: Part | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Listed:
    """An utterance as a source lists it, before its audio has been opened."""

    utterance: Utterance
    location: SourceLocation | None = None
    split: str | None = None


def parse_gender(word: str) -> str | None:
    if word.lower() not in GENDERS:
        raise input_error(f"gender {word!r} is not understood; write f, m or nothing")
    return GENDERS[word.lower()]


def genders(utterances: Iterable[Utterance]) -> dict[str, str | None]:
    """Each speaker's gender, in the order of the speakers' ids."""
    return dict(sorted({u.speaker: u.gender for u in utterances}.items()))


def speaker_errors(train: Sequence[Utterance]) -> list[str]:
    """Why speakers cannot be learned from it. An absent training set is the runner's to report."""
    if train and not 2 <= len(genders(train)) < len(train):
        return ["data.train needs at least two speakers, and more than one utterance of some"]
    return []
