"""The ASR-BN models of SA-toolkit (Champion), which are baselines B5 and B6 of VoicePrivacy."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from vpbench import SAMPLE_RATE, Anonymizer, Audio, Clip, Data
from vpbench.io import join_names


@dataclass
class PublishedASRBN(Anonymizer):
    """A model of SA-toolkit. It converts only to the speakers that it was trained on.

    weights: its final.jit, or its final.pt, which needs SA-toolkit's package satools. Both are
        programs, so use only a file that you trust.
    """

    weights: Path

    revision = 1
    converts = True

    @cached_property
    def network(self) -> Any:
        """The model, which lists its speakers in `spk`."""
        if self.needs_toolkit:
            from satools.infer_helper import load_model

            return load_model(str(self.weights)).to(self.device).eval()
        return torch.jit.load(self.weights, map_location=self.device).eval()

    @property
    def needs_toolkit(self) -> bool:
        """Whether the file holds weights alone. One of TorchScript also has constants and code."""
        if not zipfile.is_zipfile(self.weights):
            return False
        with zipfile.ZipFile(self.weights) as archive:
            return not any(name.endswith("constants.pkl") for name in archive.namelist())

    def check(self, data: Data) -> Sequence[str]:
        if self.needs_toolkit and find_spec("satools") is None:
            return [f"{self.weights} needs the package satools, of deep-privacy/SA-toolkit"]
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
