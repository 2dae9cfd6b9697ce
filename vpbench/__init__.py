"""vpbench measures how private a voice anonymizer really is.

The public interface is the `__all__` of this module and of `vpbench.io`, `vpbench.dsp`,
`vpbench.models`, `vpbench.training` and `vpbench.testing`. Everything else may change.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.anonymizing.function import anonymize
    from vpbench.api import check, run
    from vpbench.arrays import Array
    from vpbench.data.audio import SAMPLE_RATE, Audio
    from vpbench.data.utterance import Utterance
    from vpbench.plugins.contracts import (
        Analysis,
        Anonymizer,
        Attacker,
        AttributeAttacker,
        Encoder,
        Fusion,
        Measures,
        Metric,
        Missing,
        Prediction,
        Purifier,
        Ratio,
        UtilityMetric,
        with_revision,
    )
    from vpbench.plugins.cost_hint import CostHint
    from vpbench.plugins.hub import Hub
    from vpbench.plugins.inputs import Clip, Data, Target, Training
    from vpbench.plugins.options import CommandLine, PathPattern
    from vpbench.problems import InputError
    from vpbench.report.results import Results, load_results
    from vpbench.scoring import score
    from vpbench.testing.contract import check_plugin
    from vpbench.training.encoder import NeuralEncoder
    from vpbench.training.recipe import Recipe
else:
    __getattr__ = lazy_getattr(__name__, __file__)

__version__ = "0.1.0"

#: Part of the cache key of each plugin that uses this module. Raise it when results change.
REVISION = 1

__all__ = [
    "SAMPLE_RATE",
    "Analysis",
    "Anonymizer",
    "Array",
    "Attacker",
    "AttributeAttacker",
    "Audio",
    "Clip",
    "CommandLine",
    "CostHint",
    "Data",
    "Encoder",
    "Fusion",
    "Hub",
    "InputError",
    "Measures",
    "Metric",
    "Missing",
    "NeuralEncoder",
    "PathPattern",
    "Prediction",
    "Purifier",
    "Ratio",
    "Recipe",
    "Results",
    "Target",
    "Training",
    "UtilityMetric",
    "Utterance",
    "anonymize",
    "check",
    "check_plugin",
    "load_results",
    "run",
    "score",
    "with_revision",
]
