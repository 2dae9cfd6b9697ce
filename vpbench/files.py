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

from vpbench.problems import refuse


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
        raise refuse(f"{flag} {folder}: {nearest} is not a folder that can be written to")


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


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


def matches(pattern: Path) -> list[Path]:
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

    def __call__(self, paths: Iterable[Path]) -> dict[Path, Any]:
        by_parent = defaultdict(list)
        for path in paths:
            by_parent[path.parent].append(path)
        values: dict[Path, Any] = {}
        with ThreadPoolExecutor() as threads:
            for parent, siblings in by_parent.items():
                file = self.folder / hashlib.sha256(os.fsencode(parent.absolute())).hexdigest()
                try:
                    known = dict(read_json(file))
                except (OSError, ValueError, TypeError):
                    known = {}
                states = {path: file_state(path) for path in siblings}
                new = [path for path in states if known.get(path.name, [None])[0] != states[path]]
                for path, value in zip(new, threads.map(self.function, new), strict=True):
                    known[path.name] = [states[path], value]
                if new:
                    write_json(file, known)
                values.update((path, known[path.name][1]) for path in siblings)
        return values


def file_state(path: Path) -> list[int]:
    # The change time catches an edit that put the old modification time back.
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
