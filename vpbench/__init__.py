"""vpbench measures how private a voice anonymizer really is.

The names below are the public interface. Everything in the submodules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vpbench.api import anonymize, check, run
    from vpbench.data.audio import SAMPLE_RATE, Audio
    from vpbench.data.utterance import Utterance
    from vpbench.kit.contract import check_plugin
    from vpbench.plugins.contracts import (
        Analysis,
        Anonymizer,
        Attacker,
        Encoder,
        Fusion,
        Missing,
        Purifier,
        Ratio,
        UtilityMetric,
    )
    from vpbench.plugins.hub import Hub
    from vpbench.plugins.inputs import Clip, Data, Target, Training
    from vpbench.problems import InputError
    from vpbench.report.results import Results, load_results
    from vpbench.scoring import score
    from vpbench.training.encoder import NeuralEncoder
    from vpbench.training.recipe import Recipe

__version__ = "0.1.0"

__all__ = [
    "SAMPLE_RATE",
    "Analysis",
    "Anonymizer",
    "Attacker",
    "Audio",
    "Clip",
    "Data",
    "Encoder",
    "Fusion",
    "Hub",
    "InputError",
    "Missing",
    "NeuralEncoder",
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
]

# Imported on first use, so that the command line starts quickly and without torch.
_HOMES = {
    "api": ("anonymize", "check", "run"),
    "data.audio": ("SAMPLE_RATE", "Audio"),
    "data.utterance": ("Utterance",),
    "kit.contract": ("check_plugin",),
    "plugins.hub": ("Hub",),
    "plugins.inputs": ("Clip", "Data", "Target", "Training"),
    "problems": ("InputError",),
    "report.results": ("Results", "load_results"),
    "scoring": ("score",),
    "training.encoder": ("NeuralEncoder",),
    "training.recipe": ("Recipe",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'vpbench' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), "plugins.contracts")
        return getattr(import_module(f"vpbench.{home}"), name)
