"""Notices a file that changes during a run, so that no output passes for that of its old content.

A change to a recording, to code or to another sure input fails the task. Any other file may be the
plugin's own output, such as a log. Then the run goes on, and the cache gets a note with a random
*salt*, which later runs add to the key of whatever uses that old content.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from vpbench.data.utterance import Utterance
from vpbench.files import file_state, read_json, sha256, walk, write_json
from vpbench.keys import digest

MODIFIED, STATUS_CHANGED = 1, 2  # positions in a `file_state`


class ChangedDuringRun(RuntimeError):
    """A file no longer holds what the cache keys of this run stand for.

    Args:
        was_used: whether the task may have used the new content, which spoils its checkpoints.
    """

    def __init__(self, file: Path | str, was_used: bool = False) -> None:
        super().__init__(f"{file} changed during the run; run again")
        self.was_used = was_used


@dataclass(frozen=True)
class Snapshot:
    """A file at one moment: its `file_state`, and the SHA-256 of its content."""

    state: list[int]
    sha256: str


@dataclass(frozen=True)
class WatchedFile(Snapshot):
    """A file as it was hashed for a key. `is_input` says that the plugin surely only reads it."""

    is_input: bool


@dataclass(frozen=True)
class LargeFolder:
    """A folder with too many files for each task to look at, such as that of `precomputed`.

    Attributes:
        last_change: the latest status change of any of its files when it was hashed, in ns.
    """

    path: Path
    last_change: int

    def check(self, utterance: Utterance) -> None:
        """Raises ChangedDuringRun if a file that is named after the utterance has changed."""
        for file in _files_by_stem(self.path).get(PurePosixPath(utterance.id).name, ()):
            if not file.exists() or file.stat().st_ctime_ns > self.last_change:
                raise ChangedDuringRun(file, was_used=True)


# The last look that this process took at each file, so that it hashes each once.
_latest: dict[str, Snapshot] = {}
# The files of the running task: as the key has them, and when the task began to rely on them.
_in_use: dict[str, tuple[WatchedFile, Snapshot]] = {}
# The inputs that changed under a task. A plugin that is still loaded may hold their other content.
_spoilt: set[str] = set()


def check_recording(utterance: Utterance, was_used: bool = False) -> None:
    """Raises ChangedDuringRun unless the utterance's file still has the content that was hashed."""
    hashed = _look_at(str(utterance.path)).sha256
    if utterance.sha256 != (digest(hashed, utterance.part) if utterance.part else hashed):
        raise ChangedDuringRun(utterance.path, was_used)


def rely_on(files: Mapping[str, WatchedFile]) -> None:
    """Watches the files until the task ends. Raises ChangedDuringRun if an input has changed."""
    for file, hashed in files.items():
        _latest.setdefault(file, hashed)
        now = _look_at(file)
        if file in _spoilt or (hashed.is_input and now.sha256 != hashed.sha256):
            raise ChangedDuringRun(file)
        _in_use.setdefault(file, (hashed, now))


@contextmanager
def watching_files(notes: Path) -> Iterator[None]:
    """The block of one task, at whose end the files that it relied on are looked at again.

    Raises ChangedDuringRun if an input has changed, and puts any other change into `notes`.
    """
    _in_use.clear()
    try:
        yield
    finally:  # also after an error, which the change may have caused
        changed_inputs = []
        for file, (hashed, at_start) in _in_use.items():
            at_end = _look_at(file)
            is_same = hashed.sha256 == at_start.sha256 == at_end.sha256
            if not hashed.is_input:
                if not is_same:
                    write_json(notes / note_name(file, hashed), [file, uuid.uuid4().hex])
            # The time of writing also shows a change that was undone.
            elif not is_same or at_start.state[MODIFIED] != at_end.state[MODIFIED]:
                changed_inputs.append(file)
        _spoilt.update(changed_inputs)
        if changed_inputs:
            raise ChangedDuringRun(changed_inputs[0], was_used=True)


def forget_files() -> None:
    """Forgets what this process has seen, once it holds no plugin that rests on that."""
    _latest.clear()
    _spoilt.clear()
    _files_by_stem.cache_clear()


def note_name(file: str, hashed: Snapshot) -> str:
    """It leaves out the file's folder, as the keys do."""
    return digest(Path(file).name, hashed.sha256)


def read_notes(notes: Path) -> dict[str, tuple[str, str]]:
    """The path and the salt of each file that changed during any run, by `note_name`."""
    found = {}
    for note in notes.glob("[!.]*"):
        try:
            file, salt = read_json(note)
        except (ValueError, TypeError):  # a damaged note must still part the keys
            file, salt = "", str(file_state(note))
        found[note.name] = (file, salt)
    return found


def _look_at(file: str) -> Snapshot:
    """A file that is gone has an empty hash."""
    try:
        state = file_state(file)
        if file not in _latest or _latest[file].state != state:
            _latest[file] = Snapshot(state, sha256(Path(file)))
    except FileNotFoundError:
        return Snapshot([], "")
    return _latest[file]


@cache
def _files_by_stem(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for file in filter(Path.is_file, walk(folder)):
        files[file.stem].append(file)
    return files
