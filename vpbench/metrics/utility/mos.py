"""Naturalness as a mean opinion score (MOS) that a model predicts. No listener rated it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec

import numpy as np
import torch

from vpbench import SAMPLE_RATE, Clip, Data, Measures, Metric, Missing, UtilityMetric
from vpbench.metrics.utility.error_rate import is_silent

#: The model hears overlapping windows of 7.7 s all at once, so its memory grows with the length.
LONGEST = 40 * SAMPLE_RATE
OUTPUTS = {"predicted_mos": Metric("Predicted MOS", higher_is_better=True)}


@dataclass
class PredictedMOS(UtilityMetric):
    """The mean opinion score, from 1 to 5, that Distill-MOS predicts (Stahl and Gamper 2025).

    It needs no original, so unlike PESQ it does not punish another voice. It needs the extra `mos`.
    """

    revision = 1
    outputs = OUTPUTS

    def check(self, data: Data) -> Sequence[str]:
        if find_spec("distillmos") is None:
            return ['it needs the package distillmos: pip install "vpbench[mos]"']
        return ()

    @cached_property
    def network(self) -> torch.nn.Module:
        from distillmos import ConvTransformerSQAModel

        network: torch.nn.Module = ConvTransformerSQAModel()
        return network.eval().to(self.device)

    @torch.no_grad()
    def measure(self, clip: Clip, original: Clip) -> Measures:
        if is_silent(original.audio):
            return {"predicted_mos": Missing("the original is silent")}
        audio = clip.audio
        scores = []
        for piece in np.array_split(audio, math.ceil(len(audio) / LONGEST)):
            scores.append(float(self.network(torch.from_numpy(piece)[None].to(self.device))))
        return {"predicted_mos": float(np.mean(scores))}
