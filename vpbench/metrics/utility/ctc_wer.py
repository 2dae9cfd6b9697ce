"""Word error rate by connectionist temporal classification (CTC), as in the challenge."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from vpbench import SAMPLE_RATE, Audio, CostHint, Data, Hub
from vpbench.metrics.utility.error_rate import ErrorRate, TextHandling, is_silent, windows
from vpbench.models import frames_cost

NEEDED = ("config.json", "preprocessor_config.json", "vocab.json")
OTHERS = ("tokenizer_config.json", "special_tokens_map.json", "*.safetensors", "pytorch_model.bin")
SHORTEST = SAMPLE_RATE // 10


@dataclass
class CTCWER(ErrorRate):
    """Word error rate in percent, by greedy CTC decoding with no language model.

    It gives the same metrics as `wer`. Unlike Whisper, it cannot guess words from their context.

    model: wav2vec 2.0, WavLM or HuBERT with a CTC head, by hub id or folder.
    language: decides how the texts are normalised, and whether words or characters count.
    text: "normalised", or as the challenge compares texts in "vpc2024" and in track 2 of "vpc2026".
    """

    model: Annotated[Path, Hub(NEEDED + OTHERS)] = Path("facebook/wav2vec2-base-960h")
    language: str = "en"
    text: TextHandling = "normalised"

    revision = 2

    def check(self, data: Data) -> Sequence[str]:
        for name in NEEDED:
            if not (self.model / name).is_file():
                return [f"{self.model} holds no {name}"]
        config = json.loads((self.model / "config.json").read_bytes())
        architectures = config.get("architectures") or ()
        if not any(name.endswith("ForCTC") for name in architectures):
            return [f"{self.model} has no CTC head"]
        return []

    def cost_hint(self) -> CostHint:
        blocks = json.loads((self.model / "config.json").read_bytes())["num_hidden_layers"]
        return CostHint(per_second=frames_cost(self.model, [blocks]).per_second)

    @cached_property
    def parts(self) -> tuple[Any, Any]:
        """The network, and the processor that prepares its input and decodes its output."""
        from transformers import AutoModelForCTC, Wav2Vec2Processor

        network = AutoModelForCTC.from_pretrained(self.model, dtype=torch.float32)
        return network.eval().to(self.device), Wav2Vec2Processor.from_pretrained(self.model)

    def transcribe(self, recordings: Sequence[Audio]) -> list[str]:
        return [" ".join(map(self._greedy, windows(audio))) for audio in recordings]

    @torch.no_grad()
    def _greedy(self, piece: Audio) -> str:
        """Transcribes one piece alone, since padding in a batch changes what these models hear."""
        if is_silent(piece):
            return ""
        network, processor = self.parts
        padded = np.pad(piece, (0, max(0, SHORTEST - len(piece))))
        inputs = processor.feature_extractor(padded, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        best = network(inputs.input_values.to(self.device)).logits[0].argmax(dim=1)
        return str(processor.tokenizer.decode(best.tolist()))
