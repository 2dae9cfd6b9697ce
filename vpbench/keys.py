"""Hashes that are the same in every process and on every machine."""

import dataclasses
import hashlib
import json
from functools import cached_property
from typing import Any


class Keyed:
    """A frozen dataclass that is known by a hash of its class, version and fields.

    Fields declared with `compare=False` (paths, labels, time limits) are left out.
    """

    @cached_property
    def key(self) -> str:
        return digest(type(self).__name__, getattr(self, "version", 0), _fields(self))


def digest(*values: object) -> str:
    text = json.dumps(values, default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def seed_of(*values: object) -> int:
    return int(digest(*values), 16)


def _fields(value: Any) -> list[object]:
    return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]


def _plain(value: object) -> object:
    return value.key if isinstance(value, Keyed) else _fields(value)
