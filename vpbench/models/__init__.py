"""Pretrained speech models, and the files in which a fit saves its result.

This module is public. It may import `plugins`, `dsp`, `data`, `arrays` and `files`.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.arrays import load_state, read_about, save_state
    from vpbench.models.frames import (
        FrameModel,
        FramesModel,
        frames_cost,
        frames_errors,
        frames_width,
    )
    from vpbench.models.weights import load_weights, save_weights
    from vpbench.models.whisper import (
        WhisperModel,
        check_whisper,
        dimensions,
        encoder_layers,
        load_whisper,
        log_mel,
    )
    from vpbench.models.whisper_decoding import transcribe
    from vpbench.models.whisper_encoding import Padding, WindowEncoder
else:
    __getattr__ = lazy_getattr(__name__, __file__)

#: Part of the cache key of each plugin that uses this module. Raise it when results change.
REVISION = 1

__all__ = [
    "FrameModel",
    "FramesModel",
    "Padding",
    "WhisperModel",
    "WindowEncoder",
    "check_whisper",
    "dimensions",
    "encoder_layers",
    "frames_cost",
    "frames_errors",
    "frames_width",
    "load_state",
    "load_weights",
    "load_whisper",
    "log_mel",
    "read_about",
    "save_state",
    "save_weights",
    "transcribe",
]
