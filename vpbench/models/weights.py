"""Saves and loads the weights of a torch network, in the format of `save_state`."""

from pathlib import Path

import torch

from vpbench.arrays import load_state, save_state


def save_weights(file: Path, network: torch.nn.Module, **about: str) -> None:
    arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    save_state(file, arrays, **about)


def load_weights(file: Path, network: torch.nn.Module, device: str) -> torch.nn.Module:
    """Fills `network`, and returns it frozen."""
    network.load_state_dict({name: torch.from_numpy(a) for name, a in load_state(file).items()})
    return network.eval().requires_grad_(False).to(device)
