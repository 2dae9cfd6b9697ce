"""The ASR-BN models of SA-toolkit (Champion), which are baselines B5 and B6 of VoicePrivacy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from vpbench import SAMPLE_RATE, Anonymizer, Audio, Clip, Data
from vpbench.io import join_names


@dataclass
class PublishedASRBN(Anonymizer):
    """A TorchScript model of SA-toolkit. It converts only to the speakers that it was trained on.

    weights: its final.jit file. TorchScript is a program, so use only a file that you trust.
    """

    weights: Path

    revision = 1
    converts = True

    @cached_property
    def network(self) -> Any:
        """The TorchScript model, which lists its speakers in `spk`."""
        return torch.jit.load(self.weights, map_location=self.device).eval()

    def check(self, data: Data) -> Sequence[str]:
        try:
            known = [str(speaker) for speaker in self.network.spk]
            _ = self.network.convert  # raises if it has no such method
        except (RuntimeError, ValueError, AttributeError, TypeError) as error:
            reason = " ".join(str(error).split())[:200]
            return [f"{self.weights} is no TorchScript model with `spk` and `convert` ({reason})"]
        speakers = {utterance.speaker for utterance in data.targets}
        if unknown := sorted(speakers.difference(known)):
            return [
                f"the model has no voice for {join_names(unknown, 5)} of `data.targets`; "
                f"it has {join_names(known, 5)}"
            ]
        return []

    @torch.no_grad()
    def anonymize(self, clip: Clip) -> Audio:
        assert clip.target
        audio = torch.from_numpy(clip.audio).to(self.device)
        # Its pitch tracker and its convolutions need some length.
        padded = torch.nn.functional.pad(audio, (0, max(0, SAMPLE_RATE - len(audio))))
        output: torch.Tensor = self.network.convert(padded[None], target=clip.target.speaker)
        return output.flatten()[: len(audio)].float().cpu().numpy()
