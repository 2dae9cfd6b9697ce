"""Turns a protocol that is given as Python objects into the plain values that YAML would give."""

import dataclasses
import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from vpbench.plugins import in_memory
from vpbench.plugins.contracts import Encoder, Plugin, Purifier
from vpbench.plugins.functions import name_of
from vpbench.plugins.registry import KINDS, registered
from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, SourceLocation, input_error
from vpbench.protocol.document import SECTIONS
from vpbench.protocol.yaml_text import DEEPEST, MOST_VALUES

PLAIN = "numbers, text, paths, lists and dictionaries"


class PlainProtocol:
    """A dictionary's protocol as plain values. Raises InputError for what cannot be made so.

    Args:
        given: the dictionary. It is left as it is.
        folder: where to save its functions, classes and instances.

    Attributes:
        values: as YAML would give them.
        locations: how messages name the place of each value, by the keys that lead to it.
        files: the saved objects, by the file names that `values` use.
    """

    def __init__(self, given: Mapping[str, Any], folder: Path) -> None:
        self.folder = folder
        self.locations: dict[Keys, SourceLocation] = {}
        self.files: dict[str, Path] = {}
        self.encoders: dict[str, Any] = {}  # that stood within other entries
        self.values: dict[str, Any] = self._plain(given, ())
        if self.encoders:
            self.values["encoders"] = self.encoders | (self.values.get("encoders") or {})
            self._place(("encoders",))

    def _place(self, keys: Keys) -> SourceLocation:
        self.locations[keys] = SourceLocation(".".join(map(str, keys)) or "the protocol")
        if len(keys) > DEEPEST or len(self.locations) > MOST_VALUES:
            message = f"this is past the limit of {DEEPEST} levels or {MOST_VALUES:,} values"
            raise input_error(message, self.locations[keys[:2]])
        return self.locations[keys]

    def _plain(self, value: object, keys: Keys) -> Any:
        location = self._place(keys)
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, BaseModel):
            value = value.model_dump(exclude_unset=True)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list | tuple | range):
            return [self._plain(item, (*keys, i)) for i, item in enumerate(value)]
        if isinstance(value, Mapping):
            return self._mapping(value, keys)
        if keys[0] in SECTIONS and len(keys) > 1 and _is_plugin(value):
            if len(keys) == 2 or "purify" in keys[2:] or isinstance(value, Purifier):
                return self._entry(value, keys)
            if keys[2] == "encoder" or isinstance(value, Encoder):
                name = "-".join(map(str, keys[1:]))
                self._place(("encoders", name))
                self.encoders[name] = self._entry(value, ("encoders", name))
                return name
        raise input_error(
            f"this is a {type(value).__name__}, where a protocol takes {PLAIN}. "
            "To give a function any other argument, bind it with functools.partial",
            location,
        )

    def _mapping(self, given: Mapping[Any, Any], keys: Keys) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in given.items():
            if key == "use" and _is_plugin(value):
                values |= self._entry(value, keys)
            else:
                values[str(key)] = self._plain(value, (*keys, str(key)))
        return values

    def _entry(self, plugin: object, keys: Keys) -> dict[str, Any]:
        """`use`, and the options that an instance was constructed with."""
        location = self._place((*keys, "use"))
        try:
            if (options := self._options(plugin, keys)) is not None:
                return {"use": self._use(type(plugin)), **options}
            return {"use": self._use(plugin)}
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            raise input_error(
                f"{name_of(plugin)} cannot be sent to the worker processes: {error}. Create that "
                "object inside it, or put it in a file and write `file.py:name`",
                location,
            ) from None

    def _options(self, plugin: Any, keys: Keys) -> dict[str, Any] | None:
        """The fields of a dataclass instance, if they are plain and say all that there is to it."""
        if not (isinstance(plugin, Plugin) and dataclasses.is_dataclass(plugin)):
            return None
        if in_memory.fingerprint(plugin) != in_memory.fingerprint(dataclasses.replace(plugin)):
            return None
        options = {}
        for field in dataclasses.fields(plugin):
            value = getattr(plugin, field.name)
            if field.init and value is not field.default:
                try:
                    options[field.name] = self._plain(value, (*keys, field.name))
                except InputError:
                    return None
        return options

    def _use(self, plugin: Any) -> str:
        if in_memory.is_importable(plugin):
            address = f"{plugin.__module__}:{plugin.__qualname__}"
            for kind in KINDS:
                for name, addresses in registered(kind).items():
                    if addresses == [address]:
                        return name
            return address
        file = in_memory.save_object(plugin, name_of(plugin), self.folder)
        self.files[file.name] = file
        return f"{file.name}:{name_of(plugin)}"


def _is_plugin(value: object) -> bool:
    return callable(value) or isinstance(value, Plugin)
