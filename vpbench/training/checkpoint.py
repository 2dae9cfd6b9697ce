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
    """A file with the state of a training in progress, and torch's random state.

    Call `restore` before the first step, and `save` after a step whenever `is_due`.

    Args:
        folder: where to keep it, usually `training.scratch`.
        parts: by name, all that has `state_dict` and `load_state_dict`, such as the network and
            its optimiser.
        device: that of the training, whose random state is saved too.
        seconds: the time after which a save is due. By default a minute.
    """

    def __init__(
        self, folder: Path, parts: Mapping[str, Any], device: str, seconds: float | None = None
    ) -> None:
        self.file = folder / "checkpoint.pt"
        self.parts = parts
        self.device = device
        self.seconds = SECONDS_BETWEEN if seconds is None else seconds
        self.saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether it is time to save again."""
        return time.monotonic() - self.saved_at > self.seconds

    def save(self, position: Mapping[str, Any]) -> None:
        """Replaces the file, in a way that a kill cannot damage. Only the first process writes.

        Args:
            position: how far the training is, such as `{"step": 7}`. It may hold Python's numbers,
                strings, lists and dictionaries, and tensors, but nothing of NumPy's.
        """
        if ranks.rank() != 0:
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
        """Loads the saved state into the parts, if there is one.

        Returns:
            The position that was saved, or an empty dictionary for a fresh start.

        Raises:
            ValueError: if the file has an unknown format.
        """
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
