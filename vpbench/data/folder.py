"""A folder of recordings: speaker/**/file."""

from collections.abc import Sequence
from pathlib import Path

from vpbench.data.audio import SUFFIXES, USUAL_SUFFIXES
from vpbench.data.utterance import Listed, Utterance
from vpbench.files import walk
from vpbench.problems import input_error, join_names


def audio_files(folder: Path) -> list[Path]:
    """Finds the audio files in a folder and its subfolders, by their endings.

    A file such as a.m4a is left out if its conversion to WAV, FLAC, MP3, Ogg or Opus lies beside
    it under the same name.

    Args:
        folder: where to look. Links are followed, and hidden files and folders are skipped.

    Returns:
        The files' paths relative to `folder`, sorted.
    """
    return [path.relative_to(folder) for path in only_audio(walk(folder))]


def only_audio(files: Sequence[Path]) -> list[Path]:
    """Keeps those that `audio_files` counts."""
    audio = [file for file in files if file.suffix.lower() in SUFFIXES]
    unusual = {file for file in audio if file.suffix.lower() not in USUAL_SUFFIXES}
    if not unusual:
        return audio
    converted = {file.with_suffix("") for file in audio if file not in unusual}
    return [file for file in audio if file not in unusual or file.with_suffix("") not in converted]


def read_folder(folder: Path) -> list[Listed]:
    """Lists its utterances. An id is the file's path below the folder, without the ending."""
    files = audio_files(folder)
    if loose := [file.name for file in files if len(file.parts) == 1]:
        raise input_error(
            f"{folder} needs a subfolder for each speaker, but {join_names(loose)} lie in none"
        )
    return [
        Listed(
            Utterance(
                id=file.with_suffix("").as_posix(),
                speaker=file.parts[0],
                path=folder / file,
                session="/".join(file.parts[1:-1]) or None,
            )
        )
        for file in files
    ]
