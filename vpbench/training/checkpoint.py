"""The whole state of a training in progress, so that a killed one ends with the same weights."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from vpbench.files import atomic
from vpbench.training import ranks

FORMAT = 1
SECONDS_BETWEEN = 60


class Checkpoint:
    """`parts` have state_dict and load_state_dict. The random state is saved with them."""

    def __init__(self, folder: Path, parts: Mapping[str, Any], device: str) -> None:
        self.file, self.parts, self.device = folder / "checkpoint.pt", parts, device
        self.saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at > SECONDS_BETWEEN

    def save(self, position: Mapping[str, Any]) -> None:
        if ranks.rank():
            return
        state = {
            "format": FORMAT,
            "position": dict(position),
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "random": torch.get_rng_state(),
            "cuda_random": None if self.device == "cpu" else torch.cuda.get_rng_state(self.device),
        }
        with atomic(self.file) as temporary:
            torch.save(state, temporary)
        self.saved_at = time.monotonic()

    def restore(self) -> dict[str, Any]:
        """Returns the position that was saved, which is empty for a fresh start."""
        if not self.file.exists():
            return {}
        state = torch.load(self.file, "cpu", weights_only=True)
        if state["format"] != FORMAT:
            raise ValueError(f"{self.file} has format {state['format']}, not {FORMAT}")
        for name, part in self.parts.items():
            part.load_state_dict(state["parts"][name])
        torch.set_rng_state(state["random"])
        if state["cuda_random"] is not None:
            torch.cuda.set_rng_state(state["cuda_random"], self.device)
        return dict(state["position"])
