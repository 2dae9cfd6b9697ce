"""The code that a plugin is made of, found by following its imports and running nothing."""

import importlib
import importlib.util
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from vpbench.files import sha256
from vpbench.keys import digest
from vpbench.lazy import defining_modules
from vpbench.plugins.syntax import read_syntax

#: The public modules that hold code for plugins to build on. Each has a `REVISION`.
TOOL_MODULES = ("vpbench.io", "vpbench.dsp", "vpbench.models", "vpbench.training")
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
CORE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Source:
    """The code of one plugin. Files are known by their syntax trees, so comments do not count.

    Attributes:
        files: a hash of each of its own files, by path.
        core_files: the same for the files of vpbench whose code it uses.
        modules: the `REVISION` of each public module that it uses.
        libraries: the installed packages that all those files import.
        bytes_hash: a hash of its own files as they were saved, which is all that older runs have.
        late_files: like `files`, for those that only running it showed; see imports.py.
        late_edits: the path and hash of each of those that differs from when it was first seen.
        notes: the cache's folder in which workers note those files.
        bound_files: its own files that look for code as they run. A copy of one in another folder
            may find other code, so their paths count.
    """

    files: dict[str, str]
    core_files: dict[str, str]
    modules: dict[str, int]
    libraries: tuple[str, ...]
    bytes_hash: str = field(compare=False)
    late_files: dict[str, str] = field(default_factory=dict, compare=False)
    late_edits: tuple[tuple[str, str], ...] = ()
    notes: Path | None = field(default=None, compare=False)
    bound_files: tuple[str, ...] = ()

    @property
    def own_hash(self) -> str:
        """A hash of its own code, wherever that lies."""
        return digest(sorted(self.files.values()))

    @property
    def whole_hash(self) -> str:
        """A hash of its own code and of the part of vpbench that it uses."""
        core = sorted(self.core_files.values())
        return digest(self.own_hash, core, self.modules, *self.bound_files, *self.late_edits)

    def unchanged(self) -> bool:
        """Whether the files still hold this code."""
        hashes = self.files | self.core_files
        return all(read_syntax(Path(file)).hash == hashed for file, hashed in hashes.items())

    def versions(self) -> dict[str, str]:
        """The version of each distribution that holds one of the libraries."""
        # importlib's packages_distributions parses every RECORD, which takes seconds.
        starts = [f"\n{library}{end}" for library in self.libraries for end in "/."]
        found = {}
        for distribution in metadata.distributions():
            files = "\n" + (distribution.read_text("RECORD") or "")
            if any(start in files for start in starts):
                found[distribution.name] = distribution.version
        return dict(sorted(found.items()))


def read_source(
    file: Path, module: str | None, root: Path | None, inherited: Sequence[str] = ()
) -> Source:
    """Follows imports through the plugin's package, vpbench, and all code outside site-packages.

    Args:
        file: where the plugin is defined.
        module: that file's module, or None for a loose file.
        root: a folder to import from, beyond sys.path.
        inherited: modules of vpbench that define its base classes, which no import need show.
    """
    own_package = (module or "").partition(".")[0]
    files = {str(file): read_syntax(file).hash}
    core_files: dict[str, str] = {}
    modules, libraries = {"vpbench": _revision("vpbench")}, set()
    todo = [*_imported(file, module or ""), module or "", *inherited]
    seen = {"", "vpbench"}
    while todo:
        name = todo.pop()
        top = name.partition(".")[0]
        if name in seen or top in libraries or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        todo += [name.rpartition(".")[0], *_modules_behind(name)]
        if name in TOOL_MODULES:
            modules[name] = _revision(name)
        elif top not in (own_package, "vpbench") and is_installed(find_module(top, root)):
            libraries.add(top)
        else:
            found = find_module(name, root)
            if found and str(found) not in files:
                hashes = core_files if top == "vpbench" else files
                hashes[str(found)] = read_syntax(found).hash
                todo += _imported(found, name)
    bytes_hash = digest(sorted(sha256(Path(file)) for file in files))
    bound = tuple(sorted(file for file in files if read_syntax(Path(file)).looks_for_code))
    return Source(
        files, core_files, modules, tuple(sorted(libraries)), bytes_hash, bound_files=bound
    )


def find_module(name: str, root: Path | None = None) -> Path | None:
    """The module's file, looking in `root` first. No package is imported on the way."""
    top, *parts = name.split(".")
    if not all(part.isidentifier() for part in (top, *parts)) or top == "__main__":
        return None
    spec = PathFinder.find_spec(top, [str(root)]) if root else None
    if spec is None or spec.origin is None:  # a bare folder yields to an installed package
        spec = importlib.util.find_spec(top) or spec
    if spec is None:
        return None
    if not parts:
        return Path(spec.origin) if spec.origin and spec.has_location else None
    for folder in spec.submodule_search_locations or ():
        path = Path(folder, *parts)
        for file in (path / "__init__.py", path.with_suffix(".py")):
            if file.is_file():
                return file
    return None


def is_tool_code(module: str) -> bool:
    """Whether the module lies within one of TOOL_MODULES."""
    return ".".join(module.split(".")[:2]) in TOOL_MODULES


def _modules_behind(name: str) -> list[str]:
    """Where a public name, or each that `*` stands for, is defined."""
    module, _, attribute = name.rpartition(".")
    if module not in ("vpbench", *TOOL_MODULES):
        return []
    defined_in = defining_modules(str(find_module(module)))
    found = [home for public, home in defined_in.items() if attribute in (public, "*")]
    if module == "vpbench":  # its other names are the contracts, which its REVISION stands for
        return list(filter(is_tool_code, found))
    return found


def _revision(module: str) -> int:
    return int(importlib.import_module(module).REVISION)


def is_installed(file: Path | None) -> bool:
    return file is not None and not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def is_own_code(file: str) -> bool:
    """Whether the file is no library's: not installed, not Python's own, and not vpbench's."""
    path = Path(file)
    if is_installed(path) or file.startswith("<frozen"):
        return False
    return not (path.is_relative_to(STANDARD_LIBRARY) or path.is_relative_to(CORE))


def _imported(file: Path, module: str) -> list[str]:
    """The absolute names of what the file imports."""
    package = module.split(".") if file.name == "__init__.py" else module.split(".")[:-1]
    names = []
    for level, name in read_syntax(file).imports:
        base = package[: len(package) - level + 1] if level else []
        names.append(".".join([*base, name]))
    return names
