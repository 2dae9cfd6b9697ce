"""Helpers for files: atomic writes, JSON, hashes, and a cache of facts about files."""

import glob
import hashlib
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vpbench.problems import input_error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary path that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_writable(folder: Path, flag: str) -> None:
    """Raises InputError, naming the `flag`, unless the folder can be written to or created."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise input_error(f"{flag} {folder}: {nearest} is not a folder that can be written to")


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def read_json(path: Path | str) -> Any:
    with open(path, "rb", buffering=0) as file:
        return json.loads(file.read())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def walk(folder: Path) -> list[Path]:
    """Every file below `folder` that is not hidden, in a fixed order."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def matching_paths(pattern: Path) -> list[Path]:
    """Finds the paths that match a pattern, such as the value of a `PathPattern` option.

    Args:
        pattern: a path whose last part may hold `*`, which stands for any text. No other character
            is special.

    Returns:
        The path itself if it exists, and otherwise the matches, sorted. There may be none.
    """
    if os.path.exists(pattern):
        return [pattern]
    if "*" not in pattern.name:
        return []
    return sorted(pattern.parent.glob(glob.escape(pattern.name).replace("[*]", "*")))


class Memo:
    """A cache on disk of `function(path)`, which holds for as long as the file is untouched.

    Args:
        folder: where it is kept, as one JSON file for each folder of the files asked about.
        function: is called in threads, and returns something that JSON can hold.
    """

    def __init__(self, folder: Path, function: Callable[[Path], Any]) -> None:
        self.folder = folder
        self.function = function

    def __call__(self, paths: Iterable[Path]) -> dict[str, Any]:
        """Returns the value of each file, under `str(path)`.

        It works with strings since a Path is slow to hash and to split, and a corpus has many.
        """
        by_folder: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for path in map(str, paths):
            folder, separator, name = path.rpartition(os.sep)
            by_folder[folder + separator][name] = path
        values: dict[str, Any] = {}
        with ThreadPoolExecutor() as threads:
            for folder, path_of in by_folder.items():
                values |= self._in_folder(Path(folder), path_of, threads)
        return values

    def _in_folder(
        self, folder: Path, path_of: dict[str, str], threads: ThreadPoolExecutor
    ) -> dict[str, Any]:
        file = self.folder / hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()
        try:
            known = dict(read_json(file))  # for each file's name, [state, value]
        except (OSError, ValueError, TypeError):
            known = {}
        states = {name: file_state(path) for name, path in path_of.items()}
        changed = [name for name in states if name not in known or known[name][0] != states[name]]
        if changed:
            values = threads.map(self.function, [Path(path_of[name]) for name in changed])
            for name, value in zip(changed, values, strict=True):
                known[name] = [states[name], value]
            write_json(file, known)
        return {path: known[name][1] for name, path in path_of.items()}


def file_state(path: Path | str) -> list[int]:
    """Numbers that change whenever the file does, even if its modification time is put back."""
    stat = os.stat(path)
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
