"""Finds and hashes the files, models and programs that an entry's options name."""

import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from vpbench.pipeline.resolve.command_code import CommandCode, remove_old_bytecode
from vpbench.pipeline.resolve.file_hashes import ALL, CODE, SETTINGS, WEIGHTS, FileHasher, Hashed
from vpbench.pipeline.resolve.guessed_files import Guess, paths_named
from vpbench.pipeline.tasks.inspection import Inspection
from vpbench.plugins.options import leaves
from vpbench.plugins.registry import Address
from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, Problems, input_error, suggestion
from vpbench.protocol.document import Document

HUB_WEIGHTS = ("*.safetensors", "*.bin", "*.ckpt")

logger = logging.getLogger("vpbench")


@dataclass
class FoundFiles:
    """The files of one entry.

    Attributes:
        paths: where each path, as written, was found.
        hashes: the content of each of those, and of each file that a command names.
        weight_hashes: of the weight files within its models' folders.
        folder: in which its command runs.
        guessed: the names and hashes of what may be inputs too, by the text that names them or by
            the option that is their command.
        guessed_inputs: the hashes of the code, weights and settings among those.
        watched: all those files, to notice a change during the run.
    """

    folder: Path
    paths: dict[str, Path] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    weight_hashes: list[str] = field(default_factory=list)
    guessed: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    guessed_inputs: set[str] = field(default_factory=set)
    watched: Hashed = field(default_factory=Hashed)

    def add_guess(self, name: str, guess: Guess) -> None:
        if guess.hashes:
            self.guessed.setdefault(name, []).extend(guess.hashes)
        for file, watched in guess.files.items():
            self.watched.files.setdefault(file, watched)
            if file.endswith((*CODE, *WEIGHTS, *SETTINGS)):
                self.guessed_inputs.add(watched.sha256)


class PluginFiles:
    """Finds and hashes files for the entries of one protocol. What is wrong goes to `problems`."""

    def __init__(self, document: Document, cache: Path, problems: Problems) -> None:
        self.document, self.cache, self.problems = document, cache, problems
        self.hasher = FileHasher(cache)

    def find(self, keys: Keys, inspection: Inspection, address: Address) -> FoundFiles:
        """The files that the options of the entry at `keys` name."""
        first_command = list(inspection.commands)[:1]
        found = FoundFiles(self.document.folder(*keys, *first_command).absolute())
        found.watched.only_read = _is_built_in(address) and not inspection.commands
        for option, paths in inspection.paths.items():
            for written in paths:
                with self.problems.collect(self.document.location(*keys, option)):
                    path, wanted = self._find_path(written, keys, option, inspection)
                    found.hashes[written] = self.hasher.hash(path, found.watched, wanted)
                    found.paths[written] = path.absolute()
                    if option in inspection.hubs and path.is_dir():
                        for pattern in HUB_WEIGHTS:
                            found.weight_hashes += map(self.hasher.hash, sorted(path.glob(pattern)))
        for option, words in inspection.commands.items():
            with self.problems.collect(self.document.location(*keys, option)):
                files = _files_of_command(words, found.folder)
                for word, file in files.items():
                    found.hashes[word] = self.hasher.hash(file)
                line = [str(files[words[0]]), *words[1:]]
                self._add_code(found, line, (*keys, option), inspection)
        # A built-in declares its paths, so its `language: en` does not mean a folder of that name.
        if not found.watched.only_read:
            self._add_texts(found, keys, inspection, Path(address.file).parent)
        if inspection.commands:
            remove_old_bytecode(found.watched.files)
        return found

    def warn(self, keys: Keys, message: str) -> None:
        """Prints a warning about the entry or the option at `keys`."""
        logger.warning("warning: %s: %s: %s", self.document.location(*keys), keys[1], message)

    def _add_code(
        self, found: FoundFiles, words: Sequence[str], keys: Keys, inspection: Inspection
    ) -> None:
        """Adds the code behind a command, and warns if there may be more."""
        env = inspection.options.get("env")
        python_path = str(env.get("PYTHONPATH", "")) if isinstance(env, dict) else ""
        code = CommandCode(words, found.folder, python_path)
        guess = Guess(code.paths, self.hasher, (self.cache, found.folder, Path()))
        found.add_guess(str(keys[-1]), guess)
        doubt = f"the folder {guess.too_large[0]}" if guess.too_large else code.doubt
        if doubt and not inspection.paths:
            reason = f"the cache cannot tell all that {doubt} runs, so an edit may go unnoticed"
            self.warn(keys, f"{reason}. List the files and folders in {_where_to_list(inspection)}")

    def _add_texts(
        self, found: FoundFiles, keys: Keys, inspection: Inspection, plugin_folder: Path
    ) -> None:
        """Adds whatever a plain text among the options names."""
        no_texts = {*inspection.commands, *inspection.encoders, *inspection.parts}
        for option in sorted(inspection.options.keys() - no_texts):
            folders = (Path(), self.document.folder(*keys, option), plugin_folder)
            for text in leaves(inspection.options[option], str):
                if text in inspection.paths.get(option, ()):
                    continue
                paths = paths_named(text, folders)
                guess = Guess(paths, self.hasher, (self.cache, found.folder, Path()))
                found.add_guess(text, guess)
                if guess.too_large and not (inspection.commands and inspection.paths):
                    reason = f"the cache does not follow the folder {text!r}"
                    where = _where_to_list(inspection)
                    self.warn((*keys, option), f"{reason}. List what is read from it in {where}")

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


@cache
def _is_built_in(address: Address) -> bool:
    built_ins = {point.value for point in metadata.distribution("vpbench").entry_points}
    return f"{address.module}:{address.attribute}" in built_ins


def _where_to_list(inspection: Inspection) -> str:
    return "`depends_on`" if "depends_on" in inspection.options else "`files()`"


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
