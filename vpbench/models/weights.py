"""Saves and loads the weights of a torch network, in the format of `save_state`."""

from pathlib import Path

import torch

from vpbench.arrays import load_state, save_state


def save_weights(file: Path, network: torch.nn.Module, **about: str) -> None:
    """Writes a network's parameters and buffers to a safetensors file.

    Args:
        file: where to write, usually in `training.folder`.
        network: on any device.
        **about: text to keep with the weights, which `read_about` returns.
    """
    arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    save_state(file, arrays, **about)


def load_weights(file: Path, network: torch.nn.Module, device: str) -> torch.nn.Module:
    """Fills a network with saved weights, and returns it frozen and in evaluation mode.

    Args:
        file: one that `save_weights` wrote.
        network: a new network of the same architecture.
        device: where to move it.

    Raises:
        ValueError: if the file is damaged, is not vpbench's, or has an unknown format.
    """
    network.load_state_dict({name: torch.from_numpy(a) for name, a in load_state(file).items()})
    return network.eval().requires_grad_(False).to(device)
