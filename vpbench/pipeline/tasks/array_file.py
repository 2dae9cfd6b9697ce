"""Writes safetensors one array at a time. The library's writer needs them all in memory."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vpbench.arrays import Array

ENTRY_BYTES = 256  # of the header, which the format lets us pad with spaces


@contextmanager
def array_file(path: Path, count: int) -> Iterator[Callable[[Array], None]]:
    """Yields what appends an array of floats, up to `count` of them. They are named 0, 1, ..."""
    room, header = count * ENTRY_BYTES, dict[int, object]()

    def append(array: Array) -> None:
        start = file.tell() - 8 - room
        stop = start + file.write(np.ascontiguousarray(array, f"<f{array.itemsize}").data)
        kind, shape = f"F{8 * array.itemsize}", array.shape or (1,)
        header[len(header)] = {"dtype": kind, "shape": shape, "data_offsets": (start, stop)}

    with path.open("wb") as file:
        file.seek(8 + room)
        yield append
        file.seek(0)
        file.write(room.to_bytes(8, "little") + json.dumps(header).encode().ljust(room))
