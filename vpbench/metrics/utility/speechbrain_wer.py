"""Word error rate by a recogniser in SpeechBrain's format, as the challenge's own is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from vpbench import SAMPLE_RATE, Audio, Data, Hub
from vpbench.metrics.utility.error_rate import ErrorRate, TextHandling

SHORTEST = SAMPLE_RATE // 10


@dataclass
class SpeechBrainWER(ErrorRate):
    """Word error rate in percent, by a SpeechBrain `EncoderASR`, which hears each utterance whole.

    Its hyperparams.yaml can run any code when it loads, so use only models that you trust.

    model: a hub id, or a folder with hyperparams.yaml, or with CKPT* that has it.
    language: decides how the texts are normalised, and whether words or characters count.
    text: "normalised", or as the challenge compares texts in "vpc2024" and in track 2 of "vpc2026".
    """

    model: Annotated[Path, Hub(("*.yaml", "*.ckpt", "*.txt", "*.json"))]
    language: str = "en"
    text: TextHandling = "normalised"

    revision = 1

    @property
    def folder(self) -> Path:
        return max(self.model.glob("CKPT*"), default=self.model)

    def check(self, data: Data) -> Sequence[str]:
        if not (self.folder / "hyperparams.yaml").is_file():
            return [f"{self.folder} holds no hyperparams.yaml"]
        return []

    @cached_property
    def recogniser(self) -> Any:
        from speechbrain.inference import EncoderASR

        return EncoderASR.from_hparams(source=str(self.folder), run_opts={"device": self.device})

    @torch.no_grad()
    def transcribe(self, recordings: Sequence[Audio]) -> list[str]:
        """One at a time, since padding in a batch changes what these models hear."""
        texts = []
        for audio in recordings:
            padded = torch.from_numpy(np.pad(audio, (0, max(0, SHORTEST - len(audio)))))
            texts.append(str(self.recogniser.transcribe_batch(padded[None], torch.ones(1))[0][0]))
        return texts
