"""A Kaldi data directory, as the VoicePrivacy Challenge also uses."""

import math
from dataclasses import replace
from pathlib import Path

from vpbench.data.audio import Part
from vpbench.data.locations import Locator
from vpbench.data.text import ByKey, read_keyed, read_pairs, split_fields
from vpbench.data.utterance import Listed, Utterance, parse_gender
from vpbench.problems import Problems, SourceLocation, input_error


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
                )
                found.append(Listed(utterance, location))
    for name in sorted(speaker_of.keys() - files[listing].keys()):
        problems.add(f"{name!r} is not in {listing}", SourceLocation(str(folder / "utt2spk")))
    problems.raise_any()
    return found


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
