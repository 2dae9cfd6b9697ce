"""Reading and writing audio files and lists, as vpbench itself does.

This module is public. It only gathers names from `data`, `files` and `problems`, none of which
needs torch.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.data.audio import AudioError, read_audio, verify_audio, write_audio
    from vpbench.data.folder import audio_files
    from vpbench.data.labels import class_errors
    from vpbench.data.text import read_pairs
    from vpbench.files import matching_paths
    from vpbench.problems import join_names
else:
    __getattr__ = lazy_getattr(__name__, __file__)

#: Part of the cache key of each plugin that uses this module. Raise it when results change.
REVISION = 1

__all__ = [
    "AudioError",
    "audio_files",
    "class_errors",
    "join_names",
    "matching_paths",
    "read_audio",
    "read_pairs",
    "verify_audio",
    "write_audio",
]
