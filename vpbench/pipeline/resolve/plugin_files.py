"""Finds and hashes the files, models and programs that an entry's options name."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from vpbench.files import Memo, matching_paths, sha256, walk
from vpbench.keys import digest
from vpbench.pipeline.tasks.inspection import Inspection
from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, Problems, input_error, suggestion
from vpbench.protocol.document import Document

ALL = ("*",)
WEIGHTS = ("*.safetensors", "*.bin", "*.ckpt")


@dataclass
class FoundFiles:
    """The files of one entry.

    Attributes:
        paths: where each path, as written, was found.
        hashes: the content of each of those, and of each file that a command names.
        weight_hashes: of the weight files within its models' folders.
        folder: in which its command runs.
    """

    folder: Path
    paths: dict[str, Path] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    weight_hashes: list[str] = field(default_factory=list)


class PluginFiles:
    """Finds and hashes files for all entries of a protocol. What is missing goes to `problems`."""

    def __init__(self, document: Document, cache: Path, problems: Problems) -> None:
        self.document, self.cache, self.problems = document, cache, problems
        self.hashes = Memo(self.cache / "hashes", sha256)

    def find(self, keys: Keys, inspection: Inspection) -> FoundFiles:
        """The files that the options of the entry at `keys` name."""
        first_command = list(inspection.commands)[:1]
        found = FoundFiles(self.document.folder(*keys, *first_command).absolute())
        for option, paths in inspection.paths.items():
            for written in paths:
                with self.problems.collect(self.document.location(*keys, option)):
                    path, wanted = self._find_path(written, keys, option, inspection)
                    found.hashes[written] = self.hash(path, wanted)
                    found.paths[written] = path.absolute()
                    if option in inspection.hubs and path.is_dir():
                        for pattern in WEIGHTS:
                            found.weight_hashes += map(self.hash, sorted(path.glob(pattern)))
        for option, words in inspection.commands.items():
            with self.problems.collect(self.document.location(*keys, option)):
                for word, file in _files_of_command(words, found.folder).items():
                    found.hashes[word] = self.hash(file)
        return found

    def hash(self, path: Path, wanted: Sequence[str] = ALL) -> str:
        """A file's SHA-256, or a hash of the names and contents of a folder's `wanted` files."""
        matching = [] if path.exists() else matching_paths(path)
        if matching:
            return digest([(each.name, self.hash(each)) for each in matching])
        try:
            if not path.is_dir():
                return str(self.hashes([path])[str(path)])
            names = {}
            for file in filter(Path.is_file, walk(path)):
                name = file.relative_to(path).as_posix()
                if any(fnmatch(name, pattern) for pattern in wanted):
                    names[file] = name
            hashes = self.hashes(names)
        except OSError as error:
            raise input_error(f"cannot read {error.filename}: {error.strerror}") from None
        return digest(sorted((name, hashes[str(file)]) for file, name in names.items()))

    def _find_path(
        self, written: str, keys: Keys, option: str, inspection: Inspection
    ) -> tuple[Path, Sequence[str]]:
        """The path, and the patterns of the files in it that count.

        Not all do in a download, which shares its folder with all else that was fetched of it.
        """
        try:
            is_pattern = option in inspection.patterns
            return self.document.find(written, *keys, option, pattern=is_pattern), ALL
        except InputError as error:
            hub = inspection.hubs.get(option)
            if hub is None:
                raise
            if hub_id := hub.id_of(written):
                return hub.download(hub_id, self.cache), hub.files
            if hint := suggestion(written, hub.aliases, list_all=False):
                raise input_error(f"{written!r} is no path and no model's name.{hint}") from error
            raise


def _files_of_command(words: Sequence[str], folder: Path) -> dict[str, Path]:
    """By word: each argument that names a file, also as in --config=FILE, and the program."""
    program, *arguments = words
    is_path = os.sep in program
    found = shutil.which(folder / program if is_path else program)
    if not found:
        where = "that can be run" if is_path else "on the PATH"
        raise input_error(f"there is no program {program!r} {where}; each word is an item")
    candidates = {word: folder / word.rpartition("=")[2] for word in arguments}
    files = {word: file for word, file in candidates.items() if os.path.isfile(file)}
    return files | {program: Path(found)}
