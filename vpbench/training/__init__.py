"""Training loops that resume after a kill and can use several processes or GPUs.

Subclass `NeuralEncoder` to train a speaker encoder by our recipe, or call `take_steps` with a loss
of your own. This module is public. It may import `models`, `plugins`, `dsp` and `data`.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.data.utterance import speaker_errors
    from vpbench.plugins.fingerprints import speaker_fingerprint
    from vpbench.training.checkpoint import Checkpoint
    from vpbench.training.chunks import Chunks, audio_chunk, validation_ids
    from vpbench.training.encoder import NeuralEncoder, embed_alone
    from vpbench.training.errors import TrainingError
    from vpbench.training.muon import Muon
    from vpbench.training.ranks import (
        data_parallel,
        gather_rows,
        mean_over_ranks,
        rank,
        rank_count,
        rank_share,
    )
    from vpbench.training.recipe import Objective, Recipe, Settings
    from vpbench.training.steps import Schedule, take_steps
else:
    __getattr__ = lazy_getattr(__name__, __file__)

#: Part of the cache key of each plugin that uses this module. Raise it when results change.
REVISION = 1

__all__ = [
    "Checkpoint",
    "Chunks",
    "Muon",
    "NeuralEncoder",
    "Objective",
    "Recipe",
    "Schedule",
    "Settings",
    "TrainingError",
    "audio_chunk",
    "data_parallel",
    "embed_alone",
    "gather_rows",
    "mean_over_ranks",
    "rank",
    "rank_count",
    "rank_share",
    "speaker_errors",
    "speaker_fingerprint",
    "take_steps",
    "validation_ids",
]
