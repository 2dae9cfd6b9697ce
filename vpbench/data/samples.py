"""Audio that a user gives as an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_samples(audio: Any) -> NDArray[np.float32]:
    """A copy of an array or a tensor as float32. Integer samples are scaled to full scale at 1.

    Raises ValueError if it is empty, or not all numbers.
    """
    array = np.asarray(audio.detach().cpu() if hasattr(audio, "detach") else audio)
    if array.dtype in (np.int16, np.int32):
        array = array / -float(np.iinfo(array.dtype).min)
    if array.dtype.kind != "f" or not array.size or not np.isfinite(array).all():
        raise ValueError(
            "audio is an array of finite floats, or of 16-bit or 32-bit integers, and this is "
            f"{'empty' if not array.size else f'of {array.dtype}, or holds NaN'}"
        )
    return array.astype(np.float32)
