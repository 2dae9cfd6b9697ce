"""ECAPA-TDNN (Desplanques et al. 2020) in SpeechBrain's implementation, trained from scratch."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from speechbrain.lobes.features import Fbank
from speechbrain.processing.features import InputNormalization
from torch import nn

from vpbench import CostHint, NeuralEncoder, Recipe
from vpbench_attackers.encoders.ecapa_tdnn import EcapaTdnn
from vpbench_attackers.encoders.pretrained_speechbrain import Network

BANDS, EMBEDDING = 80, 192
# The published schedules climb for 65,000 steps, and their training ends after about 15,000. The
# rates here are those reached by then, as the peak of a schedule that fits any length of run.
# Each preset is a width and a recipe.
PRESETS = {
    "vpc2024": (512, Recipe(batch=256, rate=2.3e-3, keep="best")),
    "spane": (1024, Recipe(batch=256, rate=2.3e-4, lowest_rate=1e-6)),
    "small": (128, Recipe(epochs=12, batch=32, chunk_seconds=2.0, rate=4e-3)),
}


@dataclass
class ECAPA(NeuralEncoder):
    """ECAPA-TDNN, trained from scratch on 80 log-mel bands with the mean removed.

    preset: the width and recipe of VoicePrivacy 2024 or of SpAnE, or a small one for a CPU.
    width: of the four blocks, if not the preset's; a multiple of 8.
    train: keys of the recipe that differ from the preset's.
    """

    preset: Literal["vpc2024", "spane", "small"] = "vpc2024"
    width: Annotated[int, Field(ge=8, multiple_of=8)] | None = None
    train: Recipe = Recipe()

    revision = 1
    knows = ()

    def __post_init__(self) -> None:
        if self.preset != "small" and not self.recipe.half_cycle:
            self.variant = f"the {self.preset} recipe, with its schedule scaled to the run"

    @property
    def recipe(self) -> Recipe:
        return self.train.over(PRESETS[self.preset][1])

    def cost_hint(self) -> CostHint:
        width = self.width or PRESETS[self.preset][0]
        forward = 0.003 + 0.013 * (width / 512) ** 2
        return CostHint(embed_per_second=forward, fit_per_second=3 * forward * self.recipe.epochs)

    def network(self) -> nn.Module:
        width = self.width or PRESETS[self.preset][0]
        return Network(
            Fbank(n_mels=BANDS),
            InputNormalization(norm_type="sentence", std_norm=False),
            EcapaTdnn(BANDS, channels=[width] * 4 + [3 * width], lin_neurons=EMBEDDING),
        )
