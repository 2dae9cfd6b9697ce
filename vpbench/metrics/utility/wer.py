"""Word error rate, by a Whisper recogniser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import whisper

from vpbench import SAMPLE_RATE, Audio, Data
from vpbench.metrics.utility.error_rate import BATCH, ErrorRate, windows
from vpbench.models import (
    Padding,
    WhisperModel,
    WindowEncoder,
    check_whisper,
    load_whisper,
    transcribe,
)


@dataclass
class WER(ErrorRate):
    """Word error rate in percent, by greedy Whisper decoding.

    An utterance with no transcript is compared with what the recogniser hears in the original,
    and counts towards wer_vs_original instead.

    model: a hub id, an official name such as small.en, a Hugging Face folder or an OpenAI .pt file.
    language: Whisper's code for the language spoken. Chinese, Japanese, Thai, Lao and Burmese
        give a character error rate, cer. Traditional Chinese characters count as simplified ones.
    padding: of the 30 s window: zeros as in `whisper.transcribe`, or silence as in transformers.
    """

    model: WhisperModel = Path("openai/whisper-small")
    language: str = "en"
    padding: Padding = "zeros"

    revision = 1

    def check(self, data: Data) -> Sequence[str]:
        return check_whisper(self.model)

    @cached_property
    def recogniser(self) -> whisper.Whisper:
        return load_whisper(self.model).to(self.device)

    @cached_property
    def encoder(self) -> WindowEncoder:
        return WindowEncoder(self.recogniser, self.padding)

    def transcribe(self, recordings: Sequence[Audio]) -> list[str]:
        pieces: list[Audio] = []
        owners = []  # the recording that each piece is from
        for index, audio in enumerate(recordings):
            for piece in windows(audio):
                pieces.append(piece)
                owners.append(index)
        decoded = []
        for start in range(0, len(pieces), BATCH):
            decoded += self._decode(pieces[start : start + BATCH])
        texts: list[list[str]] = [[] for _ in recordings]
        for owner, text in zip(owners, decoded, strict=True):
            texts[owner].append(text)
        return [" ".join(parts) for parts in texts]

    def _decode(self, pieces: Sequence[Audio]) -> list[str]:
        # Whisper loops on bad audio. Each piece has its own bound, whatever its batch mates.
        pace = 8 if self.language == "en" else 30  # tokens a second; other scripts take more
        bounds = [min(224, 12 + pace * len(piece) // SAMPLE_RATE) for piece in pieces]
        return transcribe(self.encoder, pieces, self.language, bounds)
