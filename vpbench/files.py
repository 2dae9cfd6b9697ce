"""Atomic writes, and facts about files that are worked out once for each state of a file."""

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
    """The path itself if it exists, and else those that match a * in its last part."""
    if os.path.exists(pattern):
        return [pattern]
    name = glob.escape(pattern.name).replace("[*]", "*")
    return sorted(pattern.parent.glob(name)) if "*" in pattern.name else []


class Memo:
    """Remembers `function(path)` on disk for as long as the file is untouched."""

    def __init__(self, folder: Path, function: Callable[[Path], Any]) -> None:
        self.folder = folder
        self.function = function

    def __call__(self, paths: Iterable[Path]) -> dict[str, Any]:
        """By `str(path)`, since a Path is slow to hash and to split, and a corpus has many."""
        by_folder = defaultdict(list)
        for path in map(str, paths):
            by_folder[path.rpartition(os.sep)[0]].append(path)
        values: dict[str, Any] = {}
        with ThreadPoolExecutor() as threads:
            for siblings in by_folder.values():
                folder = Path(siblings[0]).parent.absolute()
                file = self.folder / hashlib.sha256(os.fsencode(folder)).hexdigest()
                try:
                    known = dict(read_json(file))
                except (OSError, ValueError, TypeError):
                    known = {}
                names = {path.rpartition(os.sep)[2]: path for path in siblings}
                states = {name: file_state(path) for name, path in names.items()}
                if new := [name for name in names if known.get(name, [None])[0] != states[name]]:
                    found = threads.map(self.function, (Path(names[name]) for name in new))
                    known |= {n: [states[n], value] for n, value in zip(new, found, strict=True)}
                    write_json(file, known)
                values.update((path, known[name][1]) for name, path in names.items())
        return values


def file_state(path: Path | str) -> list[int]:
    # The change time catches an edit that put the old modification time back.
    stat = os.stat(path)
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
