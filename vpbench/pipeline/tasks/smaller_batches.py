"""Tries a batch again in halves when the GPU has too little memory for it."""

import copy
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from vpbench.plugins.inputs import Clip

Result = TypeVar("Result")


def within_memory(
    work: Callable[..., Sequence[Result]], *columns: Sequence[Clip]
) -> Sequence[Result]:
    """Returns `work(*columns)`, where each column has a clip for each member of the batch."""
    size = len(columns[0])
    if size == 1:
        return work(*columns)
    try:
        # On copies, so that another try finds each clip's random generator unused.
        return work(*([copy.copy(clip) for clip in column] for column in columns))
    except RuntimeError as error:
        torch = sys.modules.get("torch")
        if not (torch and isinstance(error, torch.cuda.OutOfMemoryError)):
            raise
    # Only here is the error gone, and with it the tensors that its traceback held.
    first = within_memory(work, *(column[: size // 2] for column in columns))
    second = within_memory(work, *(column[size // 2 :] for column in columns))
    return [*first, *second]
