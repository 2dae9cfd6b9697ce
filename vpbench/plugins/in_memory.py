"""Saves a function, class or instance that lives in memory, as in a notebook, for the workers.

It is pickled by value into the cache, beside a small Python file that loads it. From then on it is
a plugin in a file like any other. That file holds a hash of the pickle, so any change to the code
or to a value that it uses gives new cache keys. It also names each module that the pickle refers
to, so that the keys follow those as they follow any import.
"""

import dis
import hashlib
import io
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from vpbench.files import atomic
from vpbench.plugins.contracts import Plugin
from vpbench.plugins.registry import KINDS
from vpbench.plugins.source import is_own_code

LOADER = '''\
"""Loads a plugin that was given to vpbench as an object."""
from vpbench.plugins.in_memory import load_object

def imports():
{imports}

globals()[{name!r}] = load_object(__file__, {fingerprint!r})
'''


def save_object(value: object, name: str, folder: Path) -> Path:
    """Returns a Python file below `folder` that defines `value` under that name.

    An instance of a plugin becomes a class without options. Pickle's errors pass through.
    """
    pickler = _Fingerprinter(value)
    file = folder / pickler.fingerprint / f"memory-{pickler.fingerprint[:8]}.py"
    imports = [f"    import {module}" for module in sorted(pickler.modules | {"vpbench"})]
    code = LOADER.format(imports="\n".join(imports), name=name, fingerprint=pickler.fingerprint)
    with atomic(file.with_name(pickler.fingerprint)) as temporary, temporary.open("wb") as opened:
        _Pickler(opened).dump_by_value(value)
    with atomic(file) as temporary:
        temporary.write_text(code, encoding="utf-8")
    return file


def load_object(file: str, fingerprint: str) -> object:
    """What `save_object` stored beside the file."""
    pickled = Path(file).with_name(fingerprint).read_bytes()
    value = cloudpickle.loads(pickled)
    if not isinstance(value, Plugin):
        return value

    def restore(self: Plugin) -> None:
        vars(self).update(vars(cloudpickle.loads(pickled)))

    kind = type(value)
    members = {"__init__": restore, "revision": vars(kind).get("revision")}
    return type(kind)(kind.__name__, (kind,), members)  # type: ignore[misc]


def fingerprint(value: object) -> str:
    """A hash of an object's code and of all the values that it holds or uses."""
    return _Fingerprinter(value).fingerprint


def is_importable(value: Any) -> bool:
    """Whether it is a class or a function of an installed package, which workers can import."""
    module = sys.modules.get(getattr(value, "__module__", ""))
    if module is None or _is_users(module):
        return False
    return getattr(module, getattr(value, "__qualname__", ""), None) is value


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles the user's own modules by value too, so a worker runs just what the notebook holds.

    By reference, it would miss a value that was set in a module after its import.
    """

    def dump_by_value(self, value: object) -> None:
        self.registered: list[ModuleType] = []
        try:
            self.dump(value)
        finally:
            for module in self.registered:
                cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        module = _module_of(value)
        is_new = module and module.__name__ not in cloudpickle.list_registry_pickle_by_value()
        if module and is_new and _is_users(module):
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)
        return super().reducer_override(value)


class _Fingerprinter(_Pickler):
    """Hashes a pickle without what differs between two starts of one notebook.

    Attributes:
        fingerprint: the hash.
        modules: those that the pickle refers to by name, or whose names its code imports.
    """

    def __init__(self, value: object) -> None:
        pickled = io.BytesIO()
        super().__init__(pickled)
        self.modules: set[str] = set()
        self.dump_by_value(value)
        self.fingerprint = hashlib.sha256(pickled.getbuffer()).hexdigest()[:32]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.modules |= _imported_by(value)
            return tuple, (_without_places(value),)
        module = _module_of(value)
        if module and not _is_users(module):
            self.modules.add(module.__name__)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            return _without_class_id(*reduced)
        return reduced


def _without_places(code: CodeType) -> list[object]:
    """All of a function's code but its file and lines, which change with a notebook's cells."""
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    return [code.co_code, code.co_exceptiontable, repr((counts, names)), code.co_consts]


def _without_class_id(make: Callable[..., Any], arguments: tuple[Any, ...], *rest: Any) -> Any:
    """cloudpickle gives each class a random id, as the last but one of these arguments."""
    return make, (*arguments[:-2], None, arguments[-1]), *rest


def _imported_by(code: CodeType) -> set[str]:
    names, module = set(), ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
            names.add(module)
        elif instruction.opname == "IMPORT_FROM" and module:
            names.add(f"{module}.{instruction.argval}")
    return names - {""}


def _module_of(value: object) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value if sys.modules.get(value.__name__) is value else None
    if isinstance(value, type | FunctionType):
        return sys.modules.get(value.__module__)
    return None


def _is_users(module: ModuleType) -> bool:
    """Whether it is a notebook, a script, or a Python file that no installed package holds."""
    file = getattr(module, "__file__", None) or ""
    if module.__name__ == "__main__":
        return True
    if module.__name__.partition(".")[0] in _packages_with_plugins():
        return False
    return file.endswith(".py") and is_own_code(file)


@cache
def _packages_with_plugins() -> set[str]:
    """These count as installed even if they are so in editable mode."""
    packages = set()
    for kind in KINDS.values():
        for point in entry_points(group=f"vpbench.{kind.group}"):
            packages.add(point.module.partition(".")[0])
    return packages
