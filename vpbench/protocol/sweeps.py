"""Sweeps: an option written as `{sweep: [a, b]}` turns one anonymizer into one for each value."""

import copy
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from vpbench.plugins.validation import Keys
from vpbench.problems import Problems, input_error
from vpbench.protocol.document import Document

MOST_SYSTEMS = 100  # from all the sweeps of a protocol


@dataclass(frozen=True)
class SweepPoint:
    """One system of a sweep.

    Attributes:
        sweep: the name of the protocol's entry.
        values: what each swept option is here. A nested option is named like `train.steps`.
    """

    sweep: str
    values: Mapping[str, Any]

    @property
    def name(self) -> str:
        """The system's name, such as "mcadams alpha=0.8"."""
        settings = [f"{option}={value_text(value)}" for option, value in self.values.items()]
        return " ".join([self.sweep, *settings])


def value_text(value: object) -> str:
    """A swept value as it stands in a name. It has no comma, which would split a list of names."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(" ", "=")).replace('"', "")


def expand_sweeps(document: Document, problems: Problems) -> dict[str, SweepPoint]:
    """Replaces each swept entry of `anonymizers` by its systems, and returns those by name.

    Raises InputError at once if there would be too many.
    """
    entries = document.values.get("anonymizers")
    if not isinstance(entries, dict):
        return {}
    grids = {name: _grid(document, name, problems) for name in entries}
    _check_size(document, grids)
    expanded, points = {}, {}
    for name, entry in entries.items():
        if not grids[name]:
            expanded[name] = entry
            continue
        options = [".".join(map(str, keys)) for keys in grids[name]]
        for values in product(*grids[name].values()):
            point = SweepPoint(name, dict(zip(options, values, strict=True)))
            if point.name in points or point.name in entries:
                message = f"the sweep gives the system {point.name!r} a second time"
                problems.add(message, document.location("anonymizers", name))
            points[point.name] = point
            expanded[point.name] = _with_values(entry, dict(zip(grids[name], values, strict=True)))
            document.copy_locations(("anonymizers", name), ("anonymizers", point.name))
    document.values["anonymizers"] = expanded
    return points


def _grid(document: Document, name: str, problems: Problems) -> dict[Keys, list[Any]]:
    """The values of each swept option of an entry, by the keys that lead to it."""
    grid = {}
    for keys, values in _swept_options(document.values["anonymizers"][name], ()):
        if not values:
            location = document.location("anonymizers", name, *keys)
            problems.add("a sweep needs at least one value", location)
        grid[keys] = values
    return grid


def _swept_options(value: object, keys: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    if not isinstance(value, dict):
        return
    if keys and list(value) == ["sweep"] and isinstance(value["sweep"], list):
        yield keys, value["sweep"]
        return
    for key, inner in value.items():
        yield from _swept_options(inner, (*keys, key))


def _check_size(document: Document, grids: Mapping[str, Mapping[Keys, list[Any]]]) -> None:
    sizes = {name: math.prod(map(len, grid.values())) for name, grid in grids.items() if grid}
    if sum(sizes.values()) > MOST_SYSTEMS:
        largest = max(sizes, key=lambda name: sizes[name])
        raise input_error(
            f"the sweeps give {sum(sizes.values()):,} systems, and the limit is {MOST_SYSTEMS}",
            document.location("anonymizers", largest),
        )


def _with_values(entry: dict[str, Any], values: Mapping[Keys, Any]) -> dict[str, Any]:
    filled = copy.deepcopy(entry)
    for keys, value in values.items():
        level: Any = filled
        for key in keys[:-1]:
            level = level[key]
        level[keys[-1]] = value
    return filled
