"""Finds the code that a `use:` names. Only `load` imports it."""

import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from vpbench.keys import digest
from vpbench.plugins import contracts, functions
from vpbench.plugins.imports import watcher
from vpbench.plugins.source import Source, find_module, read_source
from vpbench.problems import input_error, suggestion

LOOSE_PREFIX = "vpbench_plugin_"  # of the name of a module that is a loose file


@dataclass(frozen=True)
class Kind:
    """A kind of plugin.

    Attributes:
        group: its entry-point group, after "vpbench.".
        bases: the classes that it may derive from.
        wrapper: what makes a plugin of a function, if one may be a function.
        returns: what it gives for an utterance, in words for an error message.
        fit_seconds: a first guess at the part of a fit's time that does not grow with the speech.
    """

    group: str
    bases: tuple[type[contracts.Plugin], ...]
    wrapper: type[functions.Wrapper] | None
    returns: str
    fit_seconds: float = 0


AUDIO = "the samples alone, as a one-dimensional array of floats at 16 kHz"
VECTOR = "an array of floats, which for an embedding has one axis"
MEASURES = "a mapping of names to numbers or, as a function, one number"
KINDS = {
    "anonymizer": Kind(
        "anonymizers", (contracts.Anonymizer,), functions.FunctionAnonymizer, AUDIO, 100
    ),
    "attacker": Kind("attackers", (contracts.Attacker, contracts.Fusion), None, VECTOR),
    "attribute attacker": Kind(
        "attributes", (contracts.AttributeAttacker,), None, "a mapping of each class to its score"
    ),
    "encoder": Kind("encoders", (contracts.Encoder,), functions.FunctionEncoder, VECTOR),
    "purifier": Kind("purifiers", (contracts.Purifier,), functions.FunctionPurifier, AUDIO, 100),
    "utility metric": Kind(
        "utility", (contracts.UtilityMetric,), functions.FunctionMetric, MEASURES
    ),
}


@dataclass(frozen=True)
class Address:
    """Where a plugin's class or function is defined.

    Attributes:
        kind: a key of KINDS.
        attribute: its name in the file.
        module: None for a loose file, which is one that the protocol names by its path.
        root: a folder to import from, beyond sys.path.
    """

    kind: str
    file: str
    attribute: str
    module: str | None = None
    root: str | None = None

    def source(self, inherited: tuple[str, ...] = ()) -> Source:
        """Reads its code. `inherited` are the modules of vpbench that define its base classes."""
        root = Path(self.root) if self.root else None
        return read_source(Path(self.file), self.module, root, inherited)


def registered(kind: str) -> dict[str, list[str]]:
    """Each registered name, with what it points to: several things, if packages clash."""
    names: dict[str, list[str]] = {}
    for point in entry_points(group=f"vpbench.{KINDS[kind].group}"):
        if point.value not in names.setdefault(point.name, []):
            names[point.name].append(point.value)
    return dict(sorted(names.items()))


def locate(
    kind: str,
    use: str,
    find: Callable[[str], Path],
    roots: Sequence[Path],
    names_of: Callable[[str], dict[str, list[str]]] = registered,
) -> Address:
    """Finds the plugin that `use` names: a registered name, `file.py:name` or `module:name`.

    `find` resolves a file's path, and `roots` are searched for a module that is not installed.
    """
    where, colon, attribute = use.rpartition(":")
    if not colon:
        return locate(kind, _registered_as(kind, use, names_of(kind)), find, ())
    if where.endswith(".py"):
        file = find(where).absolute()
        if not file.is_file():
            raise input_error(f"{file} is not a file")
        return Address(kind, str(file), attribute, root=str(file.parent))
    for root in (None, *roots):
        if found := find_module(where, root):
            folder = str(root.absolute()) if root else None
            return Address(kind, str(found), attribute, where, folder)
    raise input_error(f"there is no module {where!r}. For a file, write {where}.py:{attribute}")


def _registered_as(kind: str, name: str, names: dict[str, list[str]]) -> str:
    values = names.get(name, [])
    if len(values) == 1 and ":" in values[0]:
        return values[0]
    if values:
        raise input_error(
            f"{name!r} is registered as {' and '.join(values)}; write one module:Class"
        )
    if name.endswith(".py"):
        raise input_error(f"name the function or class in the file too, as in {name}:NAME")
    for other in KINDS:
        if name in registered(other):
            raise input_error(f"{name!r} is no {kind}: it is of the kind {other!r}")
    raise input_error(f"there is no {kind} named {name!r}.{suggestion(name, names)}")


def load(address: Address) -> Any:
    """The class or function. The module's own exceptions pass through."""
    if address.root and address.root not in sys.path:
        sys.path.insert(0, address.root)
    module = importlib.import_module(address.module) if address.module else run_file(address.file)
    try:
        found: Any = reduce(getattr, address.attribute.split("."), module)
    except AttributeError:
        own = [name for name, value in vars(module).items() if callable(value)]
        hint = suggestion(address.attribute, own)
        raise input_error(f"{address.file} has no {address.attribute!r}.{hint}") from None
    kind = KINDS[address.kind]
    if isinstance(found, type):
        is_of_kind = issubclass(found, kind.bases)
    else:
        is_of_kind = callable(found) and kind.wrapper is not None
    if not is_of_kind:
        expected = f"a subclass of vpbench.{kind.bases[0].__name__}"
        if kind.wrapper:
            expected += " or a function"
        raise input_error(f"{address.attribute} must be {expected}")
    return found


@cache
def run_file(file: str) -> ModuleType:
    """Runs a loose file, once in a process, and returns its module."""
    module = ModuleType(LOOSE_PREFIX + digest(Path(file).name)[:8])
    module.__file__ = file
    sys.modules[module.__name__] = module
    exec(watcher.compile(file), vars(module))
    return module
