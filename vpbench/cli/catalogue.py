"""The text of `vpbench list`."""

import ast
import inspect
import json
import typing
from pathlib import Path
from types import UnionType
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vpbench.pipeline.tasks.inspection import import_options
from vpbench.plugins.options import REQUIRED
from vpbench.plugins.registry import KINDS, Address, load, registered
from vpbench.problems import InputError, input_error, suggestion
from vpbench.protocol.document import bundled_protocols
from vpbench.protocol.suites import bundled_suites
from vpbench.testing.lookup import address_of, find_plugin


def catalogue() -> str:
    """Every installed plugin, bundled protocol and suite, with a line on each."""
    lines = []
    for kind in KINDS:
        lines.append(f"{kind.capitalize()}s")
        lines += [f"  {name:<24}{_summary(kind, name)}" for name in registered(kind)]
    for title, files in (("Protocols", bundled_protocols()), ("Suites", bundled_suites())):
        lines.append(title)
        for name, file in files.items():
            first_line = file.read_text(encoding="utf-8").splitlines()[0]
            lines.append(f"  {name:<24}{first_line.lstrip('# ')}")
    hint = "`vpbench list NAME` shows a plugin's options, a protocol or a suite."
    return "\n".join([*lines, "", hint])


def describe(name: str) -> str:
    """A plugin's docstring and options, or the text of a bundled protocol or suite."""
    plugins = [plugin for kind in KINDS for plugin in registered(kind)]
    protocols = bundled_protocols() | bundled_suites()
    if name not in plugins and name in protocols:
        return protocols[name].read_text(encoding="utf-8")
    if name not in plugins and ":" not in name:
        known = [*plugins, *protocols]
        raise input_error(
            f"there is no plugin or protocol named {name!r}.{suggestion(name, known)}"
        )
    return _options(name, find_plugin(name))


def _summary(kind: str, name: str) -> str:
    """The first line of its docstring, read without importing it."""
    try:
        address = address_of(kind, name)
        tree = ast.parse(Path(address.file).read_bytes())
    except (InputError, SyntaxError, ValueError) as error:
        return f"(broken: {error})"
    for node in tree.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == address.attribute:
            return (ast.get_docstring(node) or "").partition("\n")[0]
    return ""


def _options(name: str, address: Address) -> str:
    options = import_options(address, address.source())
    lines = [f"{name} ({address.kind})", "", inspect.getdoc(load(address)) or "", "", "Options"]
    for key, option in options.items():
        default = "required" if option.default is REQUIRED else f"default {_yaml(option.default)}"
        lines.append(f"  {key}: {_type(option.annotation)}, {default}")
    return "\n".join(lines)


def _yaml(value: object) -> str:
    return json.dumps(to_jsonable_python(value, fallback=repr))


def _type(annotation: Any) -> str:
    """An option's type as the author of a protocol should read it."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _type(arguments[0])
    if origin is typing.Literal:
        return " | ".join(map(str, arguments))
    if origin in (UnionType, typing.Union):
        return " | ".join(map(_type, arguments))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type, arguments))}]"
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return f"{{{', '.join(annotation.model_fields)}}}"
    if annotation is type(None):
        return "null"
    if annotation is Ellipsis:
        return "..."
    return getattr(annotation, "__name__", "?")
