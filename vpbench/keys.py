"""Hashes that are the same in every process and on every machine."""

import dataclasses
import hashlib
import json
from functools import cache, cached_property
from typing import Any, ClassVar


class Keyed:
    """The base of a frozen dataclass whose `key` is a hash of its name, version and fields.

    Fields declared with `compare=False` (paths, labels, time limits) are left out.
    """

    #: True if it is plain data, in which the engine need not look for the outputs of tasks.
    is_plain: ClassVar[bool] = False

    @cached_property
    def key(self) -> str:
        return digest(type(self).__name__, getattr(self, "version", 0), compared(self))


def digest(*values: object) -> str:
    """Hashes JSON values and dataclasses into 32 hexadecimal digits."""
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()[:32]


def seed_of(*values: object) -> int:
    """A seed for a random generator that depends on these values and nothing else."""
    return int(digest(*values), 16)


def compared(value: Any) -> list[object]:
    """The values of a dataclass's fields, apart from those with `compare=False`."""
    return [getattr(value, name) for name in _compared_names(value.__class__)]


@cache
def _compared_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.compare]


def _plain(value: object) -> object:
    return value.key if isinstance(value, Keyed) else compared(value)


_ENCODER = json.JSONEncoder(default=_plain, sort_keys=True, check_circular=False)
