"""Word error rate, by a Whisper recogniser."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jiwer
import numpy as np
import opencc
import whisper
from whisper.normalizers import BasicTextNormalizer, EnglishTextNormalizer
from whisper.tokenizer import LANGUAGES

from vpbench import SAMPLE_RATE, Audio, Clip, Data, Measures, Missing, Ratio, UtilityMetric
from vpbench.models import (
    Padding,
    WhisperModel,
    WindowEncoder,
    check_whisper,
    load_whisper,
    transcribe,
)

WINDOW = 30 * SAMPLE_RATE
BATCH = 32
#: Written without spaces between words, and so scored by characters, as Whisper's paper does.
UNSPACED = ("zh", "yue", "ja", "th", "lo", "my")


class CharacterNormaliser:
    """Makes a word of each letter and digit. Whisper writes Chinese in either script, at will."""

    def __init__(self, simplify: bool) -> None:
        self.simplified = opencc.OpenCC("t2s").convert if simplify else str

    def __call__(self, text: str) -> str:
        characters = self.simplified(unicodedata.normalize("NFKC", text)).lower()
        return " ".join(c for c in characters if unicodedata.category(c)[0] in "LMN")


@dataclass
class WER(UtilityMetric):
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

    batch_size = BATCH
    revision = 1

    def __post_init__(self) -> None:
        if self.language not in LANGUAGES:
            raise ValueError(
                f"language {self.language!r} is not one of Whisper's codes, such as en"
            )

    def check(self, data: Data) -> Sequence[str]:
        return check_whisper(self.model)

    @cached_property
    def recogniser(self) -> whisper.Whisper:
        return load_whisper(self.model).to(self.device)

    @cached_property
    def encoder(self) -> WindowEncoder:
        return WindowEncoder(self.recogniser, self.padding)

    @cached_property
    def normalise(self) -> Callable[[str], str]:
        normaliser: Callable[[str], str]
        if self.language in UNSPACED:
            return CharacterNormaliser(simplify=self.language in ("zh", "yue"))
        normaliser = EnglishTextNormalizer() if self.language == "en" else BasicTextNormalizer()
        return normaliser

    def measure_batch(self, clips: Sequence[Clip], originals: Sequence[Clip]) -> Sequence[Measures]:
        heard = self.transcribe([clip.audio for clip in clips])
        untranscribed = [clip.audio for clip in originals if clip.utterance.text is None]
        stand_ins = iter(self.transcribe(untranscribed))
        metric = "cer" if self.language in UNSPACED else "wer"
        return [
            self.compare(f"{metric}_vs_original", next(stand_ins), hypothesis)
            if clip.utterance.text is None
            else self.compare(metric, clip.utterance.text, hypothesis)
            for clip, hypothesis in zip(clips, heard, strict=True)
        ]

    def compare(self, metric: str, reference: str, hypothesis: str) -> Measures:
        reference, hypothesis = (
            " ".join(self.normalise(text.replace("\u2019", "'")).split())
            for text in (reference, hypothesis)
        )
        record = {"reference": reference, "hypothesis": hypothesis}
        if not any(map(str.isalnum, reference)):
            return {metric: Missing("the reference has no words"), **record}
        edits = jiwer.process_words(reference, hypothesis)
        counts = {n: getattr(edits, n) for n in ("substitutions", "deletions", "insertions")}
        words = len(reference.split())
        return {
            metric: Ratio(100 * sum(counts.values()), words),
            **{name: str(count) for name, count in {"words": words, **counts}.items()},
            **record,
            "normaliser": type(self.normalise).__name__,
        }

    def transcribe(self, recordings: Sequence[Audio]) -> list[str]:
        pieces = [(i, piece) for i, audio in enumerate(recordings) for piece in windows(audio)]
        texts: list[list[str]] = [[] for _ in recordings]
        for start in range(0, len(pieces), BATCH):
            owners, batch = zip(*pieces[start : start + BATCH], strict=True)
            for owner, text in zip(owners, self._decode(batch), strict=True):
                texts[owner].append(text)
        return [" ".join(parts) for parts in texts]

    def _decode(self, pieces: Sequence[Audio]) -> list[str]:
        # Whisper loops on bad audio. Each piece has its own bound, whatever its batch mates.
        pace = 8 if self.language == "en" else 30  # tokens a second; other scripts take more
        bounds = [min(224, 12 + pace * len(piece) // SAMPLE_RATE) for piece in pieces]
        return transcribe(self.encoder, pieces, self.language, bounds)


def windows(audio: Audio) -> list[Audio]:
    """Pieces of at most 30 s, each cut at the quietest tenth of a second in its last ten."""
    pieces = []
    tenth = SAMPLE_RATE // 10
    while len(audio) > WINDOW:
        energy = np.square(audio[WINDOW - 100 * tenth : WINDOW]).reshape(100, tenth).sum(axis=1)
        cut = WINDOW - (100 - int(energy.argmin())) * tenth + tenth // 2
        pieces.append(audio[:cut])
        audio = audio[cut:]
    return [*pieces, audio]
