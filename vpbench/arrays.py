"""What a fit saves: arrays in a safetensors file, which loads without running code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]

FORMAT = 1


def save_state(file: Path, arrays: Mapping[str, Array], **about: str) -> None:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    save_file(contiguous, file, metadata={"vpbench_format": str(FORMAT), **about})


def read_about(file: Path) -> dict[str, str]:
    """What was saved beside the arrays. Raises ValueError if this is not a file of ours."""
    try:
        with safe_open(file, "numpy") as opened:
            about = dict(opened.metadata() or {})
    except (SafetensorError, OSError) as error:
        raise ValueError(f"{file} is not a whole safetensors file ({error})") from None
    if (version := about.pop("vpbench_format", None)) is None:
        raise ValueError(f"{file} was not saved by vpbench")
    if version != str(FORMAT):
        raise ValueError(f"{file} has format {version}, and this vpbench reads {FORMAT}")
    return about


def load_state(file: Path) -> dict[str, Array]:
    read_about(file)
    return load_file(file)
