"""The speech of RAVDESS (Livingstone and Russo 2018), whose file names hold all its labels."""

import re
from pathlib import Path

from vpbench.data.folder import audio_files
from vpbench.data.utterance import Listed, Utterance

#: Audio alone (03) of speech (01), and then the emotion, intensity, statement, take and actor.
NAME = re.compile(r"03-01-0([1-8])-0([12])-0([12])-0[12]-(\d\d)")
EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
INTENSITIES = ("normal", "strong")
STATEMENTS = ("Kids are talking by the door.", "Dogs are sitting by the door.")


def read_ravdess(folder: Path) -> list[Listed]:
    """Lists its utterances. Some copies hold the corpus twice, and each file then counts once."""
    found: dict[str, Listed] = {}
    for file in audio_files(folder):
        if (name := NAME.fullmatch(file.stem)) and file.stem not in found:
            emotion, intensity, statement, actor = map(int, name.groups())
            utterance = Utterance(
                id=file.stem,
                speaker=f"Actor_{actor:02}",
                path=folder / file,
                gender="m" if actor % 2 else "f",
                text=STATEMENTS[statement - 1],
                labels={"emotion": EMOTIONS[emotion - 1], "intensity": INTENSITIES[intensity - 1]},
            )
            found[file.stem] = Listed(utterance)
    return list(found.values())
