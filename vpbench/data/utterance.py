"""The utterance, which is the unit of every corpus, and its speaker's gender."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from vpbench.data.audio import Part
from vpbench.problems import SourceLocation, input_error

GENDERS = {
    **dict.fromkeys(("f", "female", "female_feminine"), "f"),
    **dict.fromkeys(("m", "male", "male_masculine"), "m"),
    **dict.fromkeys(("", "-", "na", "n/a", "unknown", "other", "do_not_wish_to_say")),
    **dict.fromkeys(("non-binary", "intersex", "transgender")),
}
#: What spreadsheets and data frames write for an empty cell.
BLANKS = {"", "-", "?", "na", "n/a", "nan", "null", "#n/a"}
FAILED_FORMULAS = {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
OWN_LABELS = ("gender", "speaker", "session")


@dataclass(frozen=True)
class Utterance:
    """One speaker's recording, or a segment of one. It holds no audio: a `Clip` reads that.

    Attributes:
        id: its name, which is unique within its set of utterances.
        speaker: the id of the person who speaks.
        path: the file with the original audio.
        gender: the speaker's gender: "f", "m", or None if unknown.
        text: the reference transcript, or None if there is none.
        session: a name that the recordings of one sitting share, such as a LibriSpeech chapter, or
            None if unknown.
        seconds: the duration of the original audio.
        sha256: a hash of the file's content, and of `part` if that is set.
        part: the segment of the file (`start` and `end` in seconds, and `channels`), or None for
            the whole file.
        labels: the manifest's other columns and Kaldi's other utt2* and spk2* files, by their
            names in lower case. Empty values are left out.
    """

    id: str
    speaker: str
    path: Path = field(compare=False)
    gender: str | None = None
    text: str | None = None
    session: str | None = None
    seconds: float = 0.0
    sha256: str = ""
    part: Part | None = field(default=None, compare=False, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def label(self, name: str) -> str | None:
        """Returns its class under a label, in lower case, or None if that is unknown.

        Args:
            name: one of `labels`, or "gender", "speaker" or "session".
        """
        name = label_name(name)
        value = getattr(self, name) if name in OWN_LABELS else self.labels.get(name)
        return class_name(value) if value else None


@dataclass(frozen=True)
class Span:
    """The times and the channel in a manifest's row. Only the file shows which `Part` they mean.

    Attributes:
        start: where the utterance starts.
        end: where it ends, or None for the end of the file.
        in_samples: whether those count the file's samples, and not seconds.
        channel: counted from 0, or None for all.
    """

    start: float = 0.0
    end: float | None = None
    in_samples: bool = False
    channel: int | None = None


@dataclass(frozen=True)
class Listed:
    """An utterance as a source lists it, before its audio has been opened.

    Attributes:
        utterance: still without its duration and hash.
        location: the line that lists it, for error messages.
        split: the subset that the source puts it in, such as "train".
        span: the stretch of the file that a manifest gives for it, if any.
    """

    utterance: Utterance
    location: SourceLocation | None = None
    split: str | None = None
    span: Span | None = None


@lru_cache(maxsize=1024)
def label_name(written: str) -> str:
    """The name of a column or a label, whatever its case and spacing."""
    return re.sub(r"[\s-]+", "_", written.strip().lower())


@lru_cache(maxsize=4096)
def class_name(value: str) -> str | None:
    """One name for all the ways to type a value, or None for what stands for an empty cell."""
    name = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    if name in BLANKS or name in FAILED_FORMULAS:
        return None
    if re.fullmatch(r"\d{1,15}\.\d+(e\+0\d)?", name) and float(name).is_integer():
        return str(int(float(name)))  # pandas writes 1 as 1.0 in a column with gaps
    return name


def parse_gender(word: str) -> str | None:
    if word.lower() not in GENDERS:
        raise input_error(f"gender {word!r} is not understood; write f, m or nothing")
    return GENDERS[word.lower()]


def genders(utterances: Iterable[Utterance]) -> dict[str, str | None]:
    """Each speaker's gender, in the order of the speakers' ids."""
    return dict(sorted({u.speaker: u.gender for u in utterances}.items()))


def speaker_errors(train: Sequence[Utterance]) -> list[str]:
    """Checks that a speaker classifier can be trained on some utterances, for `Plugin.check`.

    That takes two speakers or more, and more than one utterance of at least one.

    Args:
        train: the training utterances. An empty set passes, since the runner reports that itself.

    Returns:
        A message for the user if it cannot, and otherwise an empty list.
    """
    if train and not 2 <= len(genders(train)) < len(train):
        return ["data.train needs at least two speakers, and more than one utterance of some"]
    return []
