"""What a fit saves: arrays in a safetensors file, which loads without running code."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from vpbench.plugins.inputs import Array

FORMAT = 1


def save_state(file: Path, arrays: Mapping[str, Array]) -> None:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    save_file(contiguous, file, metadata={"vpbench_format": str(FORMAT)})


def load_state(file: Path) -> dict[str, Array]:
    with safe_open(file, "numpy") as opened:
        version = (opened.metadata() or {}).get("vpbench_format")
    if version != str(FORMAT):
        raise ValueError(f"{file} has format {version}, and this vpbench reads {FORMAT}")
    return load_file(file)


def save_weights(file: Path, network: torch.nn.Module) -> None:
    save_state(file, {name: value.cpu().numpy() for name, value in network.state_dict().items()})


def load_weights(file: Path, network: torch.nn.Module, device: str) -> torch.nn.Module:
    """Fills `network`, and returns it frozen."""
    network.load_state_dict({name: torch.from_numpy(a) for name, a in load_state(file).items()})
    return network.eval().requires_grad_(False).to(device)
