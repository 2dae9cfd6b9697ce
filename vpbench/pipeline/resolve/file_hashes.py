"""Hashes files and folders for a cache key, and keeps what a worker needs to notice a change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from vpbench.engine.store import Store
from vpbench.files import Memo, file_state, matching_paths, sha256, walk
from vpbench.keys import digest
from vpbench.plugins.changes import STATUS_CHANGED, LargeFolder, WatchedFile, note_name, read_notes
from vpbench.problems import input_error

ALL = ("*",)
CODE = (".py", ".sh", ".bash", ".pl", ".rb", ".js", ".jl", ".lua", ".m", ".R", ".praat")
WEIGHTS = (".safetensors", ".bin", ".ckpt", ".pt", ".pth", ".onnx", ".npy", ".npz", ".pkl", ".h5")
SETTINGS = (".yaml", ".yml", ".toml")
MOST_WATCHED = 2000  # files of one folder that every task looks at


@dataclass
class Hashed:
    """The files that went into some hashes.

    Attributes:
        only_read: whether the plugin is known to write to none of them.
        files: each as it was then, by its absolute path.
        large_folders: those whose files are too many to list.
    """

    only_read: bool = False
    files: dict[str, WatchedFile] = field(default_factory=dict)
    large_folders: list[LargeFolder] = field(default_factory=list)

    def add(self, path: Path, states: Mapping[str, list[int]], hashes: Mapping[str, str]) -> None:
        """Adds a file, or a folder's files, whose states and hashes are given."""
        is_large = len(states) > MOST_WATCHED
        if is_large and self.only_read:
            last_change = max(state[STATUS_CHANGED] for state in states.values())
            self.large_folders.append(LargeFolder(path.absolute(), last_change))
            return
        for file, state in states.items():
            is_model = file == str(path) and file.endswith((*WEIGHTS, *SETTINGS))
            is_input = self.only_read or is_model or file.endswith(CODE)
            if is_input or not is_large:
                self.files[str(Path(file).absolute())] = WatchedFile(state, hashes[file], is_input)


class FileHasher:
    """Hashes content, and remembers it in the cache for as long as a file is untouched."""

    def __init__(self, cache: Path) -> None:
        self.memo = Memo(cache / "hashes", sha256)
        self.notes = read_notes(Store(cache).changes)

    def salts(self, hashed: Hashed) -> list[str]:
        """What to add to a key, since these files once changed in a run; see plugins/changes.py."""
        names = (note_name(file, watched) for file, watched in hashed.files.items())
        return sorted(self.notes[name][1] for name in names if name in self.notes)

    def hash(self, path: Path, hashed: Hashed | None = None, wanted: Sequence[str] = ALL) -> str:
        """A file's SHA-256, or a hash of the names and contents of a folder's `wanted` files.

        Those files are added to `hashed`.
        """
        matching = [] if path.exists() else matching_paths(path)
        if matching:
            return digest([(each.name, self.hash(each, hashed)) for each in matching])
        try:
            names = _names_within(path, wanted) if path.is_dir() else {path: ""}
            states = {str(file): file_state(file) for file in names}
            hashes = self.memo(names)
        except OSError as error:
            raise input_error(f"cannot read {error.filename}: {error.strerror}") from None
        if hashed is not None:
            hashed.add(path, states, hashes)
        if path in names:
            return str(hashes[str(path)])
        return digest(sorted((name, hashes[str(file)]) for file, name in names.items()))


def _names_within(folder: Path, wanted: Sequence[str]) -> dict[Path, str]:
    names = {}
    for file in filter(Path.is_file, walk(folder)):
        name = file.relative_to(folder).as_posix()
        if any(fnmatch(name, pattern) for pattern in wanted):
            names[file] = name
    return names
