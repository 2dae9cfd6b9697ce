"""Hashes the files that a plugin may read without having said so.

Those are what a plain text among its options names, and the code behind a command. A wrong guess,
such as a file that the plugin writes, may recompute too often but must not fail a run.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vpbench.pipeline.resolve.file_hashes import CODE, FileHasher, Hashed
from vpbench.problems import InputError

MOST_FILES, MOST_BYTES = 10_000, 20 * 10**9  # in a folder that is only a guess


class Guess:
    """The content of some paths that may be inputs.

    Args:
        paths: files and folders that exist.
        hasher: hashes them.
        written_to: folders in which every run writes, so that none around them can be followed.

    Attributes:
        hashes: the name and the hash of each path.
        files: those to watch during the run. Only the code among them is surely an input.
        too_large: the folders that are left out.
    """

    def __init__(
        self, paths: Iterable[Path], hasher: FileHasher, written_to: Sequence[Path]
    ) -> None:
        self.hashes: list[tuple[str, str]] = []
        self.too_large: list[Path] = []
        hashed = Hashed()
        for path in sorted(paths):
            if path.is_dir() and _is_too_large(path, written_to):
                self.too_large.append(path)
            elif path.suffix != ".log":  # which is surely an output
                with suppress(InputError):  # what cannot be read is no input
                    self.hashes.append((path.name, hasher.hash(path, hashed)))
        self.files = {
            file: replace(watched, is_input=file.endswith(CODE))
            for file, watched in hashed.files.items()
        }


def paths_named(text: str, folders: Iterable[Path]) -> set[Path]:
    """What the text names, seen from each of the folders in which a plugin might look."""
    if not text.strip("/") or "\0" in text:  # a lone slash is most likely a separator
        return set()
    paths = set()
    for folder in folders:
        path = os.path.abspath(folder / os.path.expanduser(os.path.expandvars(text)))
        if os.path.isfile(path) or os.path.isdir(path):
            paths.add(Path(path))
    return paths


def _is_too_large(folder: Path, written_to: Sequence[Path]) -> bool:
    if any(each.resolve().is_relative_to(folder.resolve()) for each in written_to):
        return True
    count, size = 0, 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]  # which are not hashed
        count += len(names) + 1
        for name in names:
            with suppress(OSError):
                size += os.path.getsize(os.path.join(parent, name))
        if count > MOST_FILES or size > MOST_BYTES:
            return True
    return False
