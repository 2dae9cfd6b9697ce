"""Watches what a plugin really imports in a worker, which reading its code cannot always tell.

A *late import* is a file that `source.py` did not find, since it lies behind `sys.path.insert` or
`importlib`. It shows only once the plugin runs, when its key is fixed already. So the cache notes
the hash that the file had then, and that key stands for this content. In later runs any other hash
is an edit, and is added to the key.
"""

import inspect
import os
import tempfile
from collections import defaultdict
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from vpbench.files import read_json, write_json
from vpbench.keys import digest
from vpbench.plugins.changes import ChangedDuringRun
from vpbench.plugins.source import Source, is_own_code
from vpbench.plugins.syntax import Syntax, read_syntax, syntax_of
from vpbench.problems import InputError


def with_late_imports(source: Source, notes: Path) -> Source:
    """Adds what the source was seen to import, and the edits to that since.

    Args:
        source: as `read_source` found it.
        notes: the cache's folder for what the workers saw.
    """
    late_files, edits = {}, set()
    importers = [(os.path.abspath(file), hashed) for file, hashed in source.files.items()]
    for importer in importers:
        for note in (notes / digest(*importer)).glob("[!.]*"):
            file, first_hash = _read_note(note)
            present_hash = _syntax_if_any(file).hash
            if present_hash != first_hash:
                edits.add((file, present_hash))
            if present_hash and file not in late_files:
                late_files[file] = present_hash
                importers.append((file, present_hash))
    return replace(source, late_files=late_files, late_edits=tuple(sorted(edits)), notes=notes)


class ImportWatcher:
    """Compiles plugin code afresh, checks it against the keys, and notes late imports.

    Python's bytecode cache would miss an edit of equal size within one second.

    Attributes:
        notes: the cache's folder for what it sees. It is None until it starts.
        hashes: the hash that each file of plugin code has in this run's keys.
        found_by_reading: those of the files that are no late imports.
        late_modules: the file of each late import, by the module's name.
        importers: the files among `hashes` that have an import statement for a module, by its name.
    """

    def __init__(self) -> None:
        self.notes: Path | None = None
        self.hashes: dict[str, str] = {}
        self.found_by_reading: set[str] = set()
        self.late_modules: dict[str, str] = {}
        self.importers: defaultdict[str, set[str]] = defaultdict(set)

    def expect(self, source: Source) -> None:
        """Says which code the keys stand for. Call it before any of that is imported."""
        if self.notes is None:
            self._replace_loader()
        self.notes = source.notes
        self.found_by_reading.update(map(os.path.abspath, source.files))
        for file, hashed in (source.files | source.late_files).items():
            self._add(os.path.abspath(file), hashed)

    def stop(self) -> None:
        """Forgets all code, and leaves imports to Python again."""
        if self.notes is not None:
            SourceFileLoader.get_code = self.usual_get_code  # type: ignore[method-assign]
        vars(self).update(vars(ImportWatcher()))

    def compile(self, file: str) -> CodeType:
        """The file's code. Raises ChangedDuringRun if that is not what the keys stand for."""
        text = Path(file).read_bytes()
        code = compile(text, file, "exec", dont_inherit=True)
        hashed = self.hashes.get(os.path.abspath(file))
        if hashed and syntax_of(file, text).hash != hashed:
            raise ChangedDuringRun(file)
        return code

    def _replace_loader(self) -> None:
        """Only this catches `spec_from_file_location` too, which goes past the import hooks."""
        usual_get_code = self.usual_get_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            file = os.path.abspath(loader.path)
            if file not in self.found_by_reading and _may_be_a_helper(Path(file)):
                self._note_import(fullname, file)
            if file in self.hashes:
                return self.compile(loader.path)
            return usual_get_code(loader, fullname)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def _note_import(self, module: str, file: str) -> None:
        """Puts it down to the nearest caller that is plugin code, if there is one."""
        frame = inspect.currentframe()
        while frame and os.path.abspath(frame.f_code.co_filename) not in self.hashes:
            frame = frame.f_back
        if frame:
            self.late_modules[module] = file
            # Python loads a module once, so the other files that import it would go unseen.
            for importer in (os.path.abspath(frame.f_code.co_filename), *self.importers[module]):
                self._note(importer, file)

    def _add(self, file: str, hashed: str) -> None:
        """Takes the file for plugin code from now on."""
        if file in self.hashes:
            if self.hashes[file] != hashed:
                raise ChangedDuringRun(file)
            return
        self.hashes[file] = hashed
        for _, name in _syntax_if_any(file).imports:
            while name:
                self.importers[name].add(file)
                if name in self.late_modules:
                    self._note(file, self.late_modules[name])
                name = name.rpartition(".")[0]

    def _note(self, importer: str, file: str) -> None:
        assert self.notes
        note = self.notes / digest(importer, self.hashes[importer]) / digest(file)
        if not note.exists():
            write_json(note, [file, self.hashes.get(file) or _syntax_if_any(file).hash])
        if file not in self.hashes:
            self._add(file, _read_note(note)[1])  # which another worker may just have written


#: The one of this process. It does nothing until a task calls `expect`.
watcher = ImportWatcher()


def _read_note(note: Path) -> tuple[str, str]:
    """A late import's path and first hash. A damaged note counts as an edit."""
    try:
        file, first_hash = read_json(note)
    except (ValueError, TypeError):
        return str(note), "damaged"
    return file, first_hash


def _syntax_if_any(file: str) -> Syntax:
    try:
        return read_syntax(Path(file))
    except (OSError, InputError):  # if the plugin still needs it, importing it will say why
        return Syntax("")


def _may_be_a_helper(file: Path) -> bool:
    """Not a library's code, nor what a library has generated in the worker's temporary folder."""
    return is_own_code(str(file)) and not file.is_relative_to(tempfile.gettempdir())
