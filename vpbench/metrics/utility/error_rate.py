"""The scoring that the word error rates share, whichever recogniser transcribes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, cast

import jiwer
import numpy as np
from whisper.normalizers import EnglishTextNormalizer
from whisper.tokenizer import LANGUAGES

from vpbench import SAMPLE_RATE, Audio, Clip, Measures, Missing, Ratio, UtilityMetric
from vpbench.metrics.utility.english_numbers import SeparateNumbers, regrouped
from vpbench.metrics.utility.normalisers import CHALLENGE_WORDS, CharacterNormaliser, WordNormaliser

WINDOW = 30 * SAMPLE_RATE
BATCH = 32
#: Written without spaces between words, and so scored by characters.
UNSPACED = ("zh", "yue", "ja", "th", "lo", "my", "km")
SMALLEST_STEP = 2**-15  # of 16-bit audio

TextHandling = Literal["normalised", "vpc2024", "vpc2026"]


class ErrorRate(UtilityMetric):
    """A recogniser's word or character error rate. Subclass it as a dataclass with `transcribe`.

    Attributes:
        language: Whisper's code for the language, which decides how texts are normalised.
        text: whether they are, or are compared as the VoicePrivacy Challenge does it.
    """

    language: str
    text: TextHandling = "normalised"

    batch_size = BATCH
    uses_gpu = True

    def __post_init__(self) -> None:
        if self.language not in LANGUAGES:
            raise ValueError(
                f"language {self.language!r} is not one of Whisper's codes, such as en"
            )

    def transcribe(self, recordings: Sequence[Audio]) -> list[str]:
        """Returns the text of each recording, which may have any length."""
        raise NotImplementedError(f"{type(self).__name__} must define transcribe")

    @cached_property
    def normalise(self) -> Callable[[str], str]:
        if self.language in UNSPACED:
            return CharacterNormaliser(simplify=self.language in ("zh", "yue"))
        if self.language != "en":
            return WordNormaliser(self.language)
        english = EnglishTextNormalizer()
        english.standardize_numbers = SeparateNumbers()
        return cast(Callable[[str], str], english)

    def measure_batch(self, clips: Sequence[Clip], originals: Sequence[Clip]) -> Sequence[Measures]:
        hypotheses = self.transcribe([clip.audio for clip in clips])
        untranscribed = [clip.audio for clip in originals if clip.utterance.text is None]
        stand_ins = iter(self.transcribe(untranscribed))
        metric = "cer" if self.language in UNSPACED else "wer"
        measures = []
        for clip, hypothesis in zip(clips, hypotheses, strict=True):
            if clip.utterance.text is None:
                measures.append(self.compare(f"{metric}_vs_original", next(stand_ins), hypothesis))
            else:
                measures.append(self.compare(metric, clip.utterance.text, hypothesis))
        return measures

    def compare(self, metric: str, reference: str, hypothesis: str) -> Measures:
        """Returns one utterance's errors as `metric`, with the counts and the normalised texts."""
        raw = reference, hypothesis
        reference, hypothesis = self._clean(reference), self._clean(hypothesis)
        is_ours = self.text == "normalised"
        if self.language == "en" and is_ours:
            hypothesis = regrouped(reference, hypothesis, *raw)
        texts = {"reference": reference, "hypothesis": hypothesis}
        if is_ours and not any(character.isalnum() for character in reference):
            return {metric: Missing("the reference has no words"), **texts}
        # The same first word on both sides changes no count, and spares jiwer an empty text.
        edits = jiwer.process_words(f"start {reference}", f"start {hypothesis}")
        errors = edits.substitutions + edits.deletions + edits.insertions
        words = len(reference.split())
        return {
            metric: Ratio(100 * errors, words),
            # As strings, so that they are kept for each utterance and not averaged.
            "words": str(words),
            "substitutions": str(edits.substitutions),
            "deletions": str(edits.deletions),
            "insertions": str(edits.insertions),
            **texts,
            "normaliser": type(self.normalise).__name__ if is_ours else self.text,
        }

    def _clean(self, text: str) -> str:
        if self.text != "normalised":
            return " ".join(CHALLENGE_WORDS[self.text](text))
        return " ".join(self.normalise(text.replace("\u2019", "'")).split())


def is_silent(audio: Audio) -> bool:
    """Whether there is nothing to hear, at any volume. A recogniser may write words even so."""
    return bool(audio.std(dtype=np.float64) < SMALLEST_STEP)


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
