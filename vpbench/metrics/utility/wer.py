"""Word error rate, by a Whisper recogniser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import whisper
from numpy.lib.stride_tricks import sliding_window_view
from whisper.tokenizer import LANGUAGES

from vpbench import SAMPLE_RATE, Audio, CostHint, Data
from vpbench.metrics.utility.error_rate import BATCH, ErrorRate, TextHandling, is_silent, windows
from vpbench.models import (
    Padding,
    WhisperModel,
    WindowEncoder,
    check_whisper,
    dimensions,
    load_whisper,
    transcribe,
)

ENGLISH_ONLY_TOKENS, TOKENS_BESIDE_LANGUAGES = 51864, 51766  # in a model's vocabulary
FRAME = 2048
BAND_EDGES = np.array([200, 700, 1500, 4000]) * FRAME // SAMPLE_RATE
# Steady noise stays below this ratio of a band's loudest frame to its quiet ones.
LEAST_SWING = 2.5


@dataclass
class WER(ErrorRate):
    """Word error rate in percent, by greedy Whisper decoding.

    An utterance with no transcript is compared with what the recogniser hears in the original,
    and counts towards wer_vs_original instead.

    model: a hub id, an official name such as small.en, a Hugging Face folder or an OpenAI .pt file.
    language: Whisper's code for the language spoken. Chinese, Japanese, Thai, Lao, Burmese and
        Khmer give a character error rate, cer. Traditional Chinese counts as simplified.
    padding: of the 30 s window: zeros as in `whisper.transcribe`, or silence as in transformers.
    text: "normalised", or as the challenge compares texts in "vpc2024" and in track 2 of "vpc2026".
    """

    model: WhisperModel = Path("openai/whisper-small")
    language: str = "en"
    padding: Padding = "zeros"
    text: TextHandling = "normalised"

    revision = 2

    def check(self, data: Data) -> Sequence[str]:
        if problems := check_whisper(self.model):
            return problems
        tokens = dimensions(self.model).n_vocab
        count = 1 if tokens <= ENGLISH_ONLY_TOKENS else tokens - TOKENS_BESIDE_LANGUAGES
        if self.language not in list(LANGUAGES)[:count]:
            name = f"{self.language!r} ({LANGUAGES[self.language].title()})"
            return [f"this model lacks the language {name}; large-v3 and turbo have them all"]
        return []

    def cost_hint(self) -> CostHint:
        """Each utterance fills a whole window, and the time is mostly the encoder's."""
        sizes = dimensions(self.model)
        frames, width = sizes.n_audio_ctx, sizes.n_audio_state
        operations = sizes.n_audio_layer * frames * (24 * width**2 + 4 * frames * width)
        return CostHint(per_second=0, per_utterance=operations / 65e9)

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
                if not (is_silent(piece) or is_steady(piece)):  # Whisper would make words up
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


def is_steady(audio: Audio) -> bool:
    """Whether it is a hiss, hum or tone with no rise and fall of syllables, at any level."""
    if len(audio) < 4 * FRAME:
        return False
    frames = sliding_window_view(audio, FRAME)[:: FRAME // 2] * np.hanning(FRAME)
    power = np.abs(np.fft.rfft(frames)) ** 2
    bands = np.add.reduceat(power, BAND_EDGES, axis=1)[:, :-1]
    bands += 1e-6 * bands.max()  # or rounding would decide in the bands that a tone leaves empty
    return bool(np.all(bands.max(axis=0) <= LEAST_SWING * np.percentile(bands, 20, axis=0)))
