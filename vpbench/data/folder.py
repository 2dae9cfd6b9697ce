"""A folder of recordings: speaker/**/file."""

from pathlib import Path

from vpbench.data.audio import SUFFIXES
from vpbench.data.utterance import Listed, Utterance
from vpbench.files import walk
from vpbench.problems import input_error, join_names


def audio_files(folder: Path) -> list[Path]:
    """Finds the WAV, FLAC, MP3, Ogg and Opus files in a folder and its subfolders.

    Args:
        folder: where to look. Links are followed, and hidden files and folders are skipped.

    Returns:
        The files' paths relative to `folder`, sorted.
    """
    return [path.relative_to(folder) for path in walk(folder) if path.suffix.lower() in SUFFIXES]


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
