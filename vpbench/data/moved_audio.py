"""Finds the recordings of a list in another folder, for a source's key `audio`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vpbench.data.folder import audio_files
from vpbench.data.utterance import Listed, Utterance
from vpbench.problems import Problems

#: The last parts of a path, without the file's ending: ("b", "c") or ("c",) for a/b/c.wav.
Tail = tuple[str, ...]


def with_audio_in(
    listed: Sequence[Listed], folder: Path, everything: Sequence[Listed]
) -> list[Listed]:
    """Takes each recording from the file below `folder` whose path ends most like its own.

    Args:
        listed: the utterances to find.
        folder: where their files now are, in any format.
        everything: all that the source lists. Another's file never stands in for a missing one.
    """
    moved = _MovedFiles(folder, everything)
    found, problems = [], Problems()
    origins: dict[Path, Path] = {}
    for item in listed:
        old = item.utterance.path
        files = moved.candidates(item.utterance)
        if not files:
            problems.add(f"{folder} has no audio file named {old.stem!r} for {old}", item.location)
        elif len(files) > 1:
            choice = f"{folder / files[0]} or {folder / files[1]}"
            problems.add(f"{old.stem!r} could be {choice}", item.location)
        elif origins.setdefault(files[0], old) != old:
            both = f"{origins[files[0]]} and {old}"
            problems.add(f"{folder / files[0]} would serve as both {both}", item.location)
        else:
            found.append(replace(item, utterance=replace(item.utterance, path=folder / files[0])))
    problems.raise_any()
    return found


class _MovedFiles:
    """The audio files below a folder, and what the list says about whose they are."""

    def __init__(self, folder: Path, everything: Sequence[Listed]) -> None:
        self.by_tail: dict[Tail, list[Path]] = defaultdict(list)
        self.folders: set[str] = set()
        for file in audio_files(folder):
            self.folders.update(file.parts[:-1])
            for tail in _tails(file):
                self.by_tail[tail].append(file)
        self.speakers = {item.utterance.speaker for item in everything}
        self.listed_tails: set[Tail] = set()
        for item in everything:
            self.listed_tails.update(filter(self.by_tail.get, _tails(item.utterance.path)))

    def candidates(self, utterance: Utterance) -> list[Path]:
        for tail in _tails(utterance.path):
            files = [f for f in self.by_tail.get(tail, ()) if self._may_be(utterance, f, len(tail))]
            if files:
                return [file for file in files if utterance.speaker in file.parts[:-1]] or files
        return []

    def _may_be(self, utterance: Utterance, file: Path, shared: int) -> bool:
        """Whether a file whose last `shared` parts are the utterance's is not plainly another's."""
        longer = file.with_suffix("").parts[-shared - 1 :]
        if len(longer) == shared:
            return True
        if longer in self.listed_tails:
            return False
        folders = file.parts[:-1]
        if utterance.speaker in folders or utterance.speaker not in utterance.path.parts:
            return True
        return utterance.speaker not in self.folders and self.speakers.isdisjoint(folders)


def _tails(path: Path) -> list[Tail]:
    """All of them, the longest first."""
    parts = (*path.parts[:-1], path.stem)
    return [parts[start:] for start in range(len(parts))]
