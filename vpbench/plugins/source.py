"""A plugin's source code, found by reading its import statements and running nothing."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from vpbench.files import sha256
from vpbench.problems import SourceLocation, input_error


@dataclass(frozen=True)
class Source:
    """The hash of each file that a plugin is made of, and the libraries that those import."""

    files: dict[str, str]
    libraries: tuple[str, ...]

    def unchanged(self) -> bool:
        return all(sha256(Path(file)) == hashed for file, hashed in self.files.items())

    def versions(self) -> dict[str, str]:
        """Of the distributions that hold the libraries."""
        # importlib's packages_distributions parses every RECORD, which takes seconds.
        starts = [f"\n{library}{end}" for library in self.libraries for end in "/."]
        found = {}
        for distribution in metadata.distributions():
            files = "\n" + (distribution.read_text("RECORD") or "")
            if any(start in files for start in starts):
                found[distribution.name] = distribution.version
        return dict(sorted(found.items()))


def read_source(file: Path, module: str | None, root: Path | None) -> Source:
    """Follows imports through the plugin's own package and all code outside site-packages.

    `import vpbench` is not followed: the tasks that call a plugin declare their own versions.
    """
    own = (module or "").partition(".")[0]
    files: dict[str, str] = {}
    libraries, seen = set[str](), {"vpbench"}
    todo = [(file, module or "")]
    while todo:
        file, module = todo.pop()
        if str(file) in files:
            continue
        files[str(file)] = sha256(file)
        for name in [*_imported(file, module), *_with_parents(module)]:
            top = name.partition(".")[0]
            if name in seen or top in libraries or top in sys.stdlib_module_names:
                continue
            seen.add(name)
            home = find_module(top, root)
            if top not in (own, "vpbench") and home and _is_installed(home):
                libraries.add(top)
            elif found := find_module(name, root):
                todo.append((found, name))
    return Source(files, tuple(sorted(libraries)))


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


def _is_installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".") if name else []
    return [".".join(parts[:n]) for n in range(1, len(parts) + 1)]


def _imported(file: Path, module: str) -> Iterator[str]:
    if file.suffix != ".py":
        return
    package = module.split(".") if file.name == "__init__.py" else module.split(".")[:-1]
    for level, name in _import_statements(str(file), file.read_bytes()):
        base = package[: len(package) - level + 1] if level else []
        yield from _with_parents(".".join([*base, name]))


@lru_cache(maxsize=4096)
def _import_statements(file: str, code: bytes) -> list[tuple[int, str]]:
    try:
        tree = ast.parse(code, file)
    except (SyntaxError, ValueError) as error:
        place = SourceLocation(file, getattr(error, "lineno", None))
        raise input_error(f"this is not valid Python: {error.args[0]}", place) from None
    found = []
    todo: list[ast.AST] = [tree]
    while todo:
        node = todo.pop()
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            found += [(node.level, prefix + alias.name) for alias in node.names]
        elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            todo += node.body if isinstance(node.test, ast.UnaryOp) else node.orelse
        elif not isinstance(node, ast.expr):
            todo += ast.iter_child_nodes(node)
    return found
