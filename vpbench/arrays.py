"""What a fit saves: arrays in a safetensors file, which loads without running code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

#: A NumPy array of any shape and type.
Array = NDArray[Any]

FORMAT = 1


def save_state(file: Path, arrays: Mapping[str, Array], **about: str) -> None:
    """Writes named arrays to a safetensors file.

    Args:
        file: where to write, usually in `training.folder`.
        arrays: the arrays, by name.
        **about: text to keep with them, which `read_about` returns.
    """
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    save_file(contiguous, file, metadata={"vpbench_format": str(FORMAT), **about})


def read_about(file: Path) -> dict[str, str]:
    """Returns the text that was saved with a file's arrays, without reading the arrays.

    Args:
        file: one that `save_state` or `save_weights` wrote.

    Raises:
        ValueError: if the file is damaged, is not vpbench's, or has an unknown format.
    """
    try:
        with safe_open(file, "numpy") as opened:
            about = dict(opened.metadata() or {})
    except (SafetensorError, OSError) as error:
        raise ValueError(f"{file} is not a whole safetensors file ({error})") from None
    version = about.pop("vpbench_format", None)
    if version is None:
        raise ValueError(f"{file} was not saved by vpbench")
    if version != str(FORMAT):
        raise ValueError(f"{file} has format {version}, and this vpbench reads {FORMAT}")
    return about


def load_state(file: Path) -> dict[str, Array]:
    """Returns the arrays of a file, by name.

    Args:
        file: one that `save_state` or `save_weights` wrote.

    Raises:
        ValueError: if the file is damaged, is not vpbench's, or has an unknown format.
    """
    read_about(file)
    return load_file(file)
