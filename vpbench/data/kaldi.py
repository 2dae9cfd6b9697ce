"""A Kaldi data directory, as the VoicePrivacy Challenge also uses."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vpbench.data.audio import Part
from vpbench.data.locations import Locator
from vpbench.data.text import ByKey, read_keyed, read_pairs, split_fields
from vpbench.data.utterance import Listed, Utterance, label_name, parse_gender
from vpbench.problems import InputError, Problems, SourceLocation, input_error

LABEL_FILE = re.compile(r"(utt|spk)2([\w-]+)")
NO_LABELS = ("utt2spk", "spk2utt", "spk2gender", "utt2dur", "utt2num_frames")
LABEL_NAMES = {"emo": "emotion"}  # as the challenge names IEMOCAP's

logger = logging.getLogger("vpbench")


def read_kaldi(folder: Path, locator: Locator) -> list[Listed]:
    """Lists its utterances. utt2dur and spk2utt are not read: they follow from the rest."""
    if absent := [name for name in ("wav.scp", "utt2spk") if not (folder / name).is_file()]:
        raise input_error(f"{folder} is no Kaldi directory: it has no {' and no '.join(absent)}")
    files: dict[str, ByKey] = {}
    problems = Problems()
    speaker_of = {}
    with problems.collect():
        speaker_of = read_pairs(folder / "utt2spk", "utterance speaker")
    for name in ("wav.scp", "segments", "text", "spk2gender"):
        file = folder / name
        ids = speaker_of if name in ("segments", "text") else None
        with problems.collect():
            files[name] = read_keyed(file, ids=ids) if file.is_file() else {}
    problems.raise_any()

    # Kaldi runs in the folder above data/, and the paths are relative to that.
    locator = replace(locator, roots=(folder.parent.parent, folder.parent, folder, *locator.roots))
    gender_of = {}
    for speaker, (word, location) in files["spk2gender"].items():
        with problems.collect(location):
            gender_of[speaker] = parse_gender(word)
    text_of = {name: text or None for name, (text, _) in files["text"].items()}
    label_files = _label_files(folder, speaker_of)
    listing = "segments" if files["segments"] else "wav.scp"
    found = []
    for name, (rest, location) in files[listing].items():
        with problems.collect(location):
            recording, part = _segment(rest) if files["segments"] else (name, None)
            if recording not in files["wav.scp"]:
                raise input_error(f"the recording {recording!r} is not in wav.scp")
            if name not in speaker_of:
                raise input_error(f"{name!r} is not in utt2spk")
            entry, entry_location = files["wav.scp"][recording]
            with problems.collect(entry_location):
                utterance = Utterance(
                    id=name,
                    speaker=speaker_of[name],
                    path=locator.entry(entry),
                    gender=gender_of.get(speaker_of[name]),
                    text=text_of.get(name),
                    session=recording if part else None,
                    part=part,
                    labels=_labels_of(name, speaker_of[name], label_files),
                )
                found.append(Listed(utterance, location))
    for name in sorted(speaker_of.keys() - files[listing].keys()):
        problems.add(f"{name!r} is not in {listing}", SourceLocation(str(folder / "utt2spk")))
    problems.raise_any()
    return found


def _label_files(folder: Path, speaker_of: dict[str, str]) -> list[tuple[str, str, ByKey]]:
    """Each file such as utt2accent, as "utt" or "spk", its label and its lines.

    One that cannot be read is passed over with a warning, since most runs need none of them.
    """
    found = []
    for file in sorted(folder.iterdir()):
        name = LABEL_FILE.fullmatch(file.name)
        if name and file.is_file() and file.name not in NO_LABELS:
            side, label = name[1], label_name(name[2])
            ids = speaker_of if side == "utt" else set(speaker_of.values())
            try:
                found.append((side, LABEL_NAMES.get(label, label), read_keyed(file, ids=ids)))
            except InputError as error:
                logger.warning("warning: the label %s is left out: %s", label, error.problems[0])
    return found


def _labels_of(
    utterance: str, speaker: str, files: Sequence[tuple[str, str, ByKey]]
) -> dict[str, str]:
    """An utterance's own label wins over its speaker's, whose files come first."""
    labels = {}
    for side, label, lines in files:
        value, _ = lines.get(utterance if side == "utt" else speaker, ("", None))
        if value:
            labels[label] = value
    return labels


def _segment(line: str) -> tuple[str, Part]:
    """Parses `recording start end [channel]`, where an end of -1 is that of the recording."""
    try:
        recording, *numbers = split_fields(line, 3)
        start, end, *channel = map(float, numbers)
        if len(channel) <= 1 and 0 <= start < (math.inf if end == -1 else end):
            stop = None if end == -1 else end
            return recording, Part(start, stop, tuple(int(number) for number in channel))
    except (ValueError, OverflowError):
        pass
    raise input_error("expected `utterance recording start end`, in seconds, with start before end")
