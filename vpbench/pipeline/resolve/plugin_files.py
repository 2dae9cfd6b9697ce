"""Finds and hashes the files, models and programs that an entry's options name."""

import os
import shutil
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from vpbench.files import Memo, matching_paths, sha256, walk
from vpbench.keys import digest
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, Problems, input_error, suggestion
from vpbench.protocol.document import Document

ALL = ("*",)
WEIGHTS = ("*.safetensors", "*.bin", "*.ckpt")


class PluginFiles:
    def __init__(self, document: Document, cache: Path, problems: Problems) -> None:
        self.document, self.cache, self.problems = document, cache, problems
        self.hashes = Memo(self.cache / "hashes", sha256)

    def find_paths(self, config: PluginConfig) -> dict[str, Path]:
        found = {}
        for option, paths in config.inspection.paths.items():
            keys = (*config.keys, option)
            for written in paths:
                with self.problems.collect(self.document.location(*keys)):
                    path, wanted = self._find(written, keys, option, config)
                    found[written], config.file_hashes[written] = (
                        path.absolute(),
                        self.hash(path, wanted),
                    )
                    if option in config.inspection.hubs and path.is_dir():
                        weights = (file for kind in WEIGHTS for file in sorted(path.glob(kind)))
                        config.weight_hashes += map(self.hash, weights)
        return found

    def find_programs(self, config: PluginConfig) -> None:
        for option, (program, *arguments) in config.inspection.commands.items():
            keys = (*config.keys, option)
            folder = self.folder(config)
            with self.problems.collect(self.document.location(*keys)):
                if not (found := shutil.which(folder / program if os.sep in program else program)):
                    where = "that can be run" if os.sep in program else "on the PATH"
                    raise input_error(
                        f"there is no program {program!r} {where}; each word is an item"
                    )
                files = {word: folder / word.rpartition("=")[2] for word in arguments}
                files = {word: file for word, file in files.items() if os.path.isfile(file)}
                files[program] = Path(found)
                config.file_hashes |= {word: self.hash(file) for word, file in files.items()}

    def folder(self, config: PluginConfig) -> Path:
        return self.document.folder(*config.keys, *list(config.inspection.commands)[:1]).absolute()

    def _find(
        self, written: str, keys: Keys, option: str, config: PluginConfig
    ) -> tuple[Path, Sequence[str]]:
        """With the patterns of the files that count, since a download shares its folder with
        whatever else was ever fetched of that model."""
        hub = config.inspection.hubs.get(option)
        try:
            return self.document.find(
                written, *keys, pattern=option in config.inspection.patterns
            ), ALL
        except InputError as error:
            if hub and (hub_id := hub.id_of(written)):
                return hub.download(hub_id, self.cache), hub.files
            if hub and (hint := suggestion(written, hub.aliases, list_all=False)):
                raise input_error(f"{written!r} is no path and no model's name.{hint}") from error
            raise

    def hash(self, path: Path, wanted: Sequence[str] = ALL) -> str:
        """A file's SHA-256, or a hash of the names and contents of the files in a folder."""
        if not path.exists() and (found := matching_paths(path)):
            return digest([(each.name, self.hash(each)) for each in found])
        try:
            if not path.is_dir():
                return str(self.hashes([path])[str(path)])
            names = {
                str(file): file.relative_to(path).as_posix()
                for file in walk(path)
                if file.is_file()
            }
            hashes = self.hashes(
                Path(f) for f in names if any(fnmatch(names[f], w) for w in wanted)
            )
        except OSError as error:
            raise input_error(f"cannot read {error.filename}: {error.strerror}") from None
        return digest(sorted((names[file], h) for file, h in hashes.items()))
