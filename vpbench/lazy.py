"""Loads the names of a public module on first use, so that importing it never imports torch.

Such a module imports its names in an `if TYPE_CHECKING:` block, which editors and mypy follow and
Python skips. We read that block to learn where each name is defined.
"""

import ast
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


@cache
def defining_modules(file: str) -> dict[str, str]:
    """For each name that the file imports under TYPE_CHECKING, the module that defines it."""
    modules = {}
    for block in ast.parse(Path(file).read_bytes()).body:
        if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING":
            for statement in block.body:
                assert isinstance(statement, ast.ImportFrom) and statement.module
                for alias in statement.names:
                    modules[alias.name] = statement.module
    return modules


def lazy_getattr(module: str, file: str) -> Callable[[str], object]:
    """The `__getattr__` for a public module, from its `__name__` and `__file__`."""

    def load(name: str) -> object:
        if name in defining_modules(file):
            return getattr(import_module(defining_modules(file)[name]), name)
        # So that `import vpbench` is enough for `vpbench.dsp.unit`.
        if module == "vpbench" and name.isidentifier() and find_spec(f"vpbench.{name}"):
            return import_module(f"vpbench.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return load
