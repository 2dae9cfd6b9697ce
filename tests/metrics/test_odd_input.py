"""Utility metrics on other scripts, on numbers, on audio without speech, and on delayed audio."""

import json

import numpy as np
import pesq
import pytest
import soxr
from whisper.normalizers import BasicTextNormalizer, EnglishTextNormalizer

from conftest import DEMO, read_rows
from vpbench import Missing, Ratio
from vpbench.io import read_audio
from vpbench.metrics.utility.alignment import without_delay
from vpbench.metrics.utility.ctc_wer import CTCWER
from vpbench.metrics.utility.pesq import pesq_scores
from vpbench.metrics.utility.pitch import pitch_correlation
from vpbench.metrics.utility.stoi import stoi
from vpbench.metrics.utility.wer import WER, is_steady


def noise(samples, level):
    return np.random.default_rng(0).normal(0, level, samples).astype(np.float32)


@pytest.fixture(scope="module")
def long_speech():
    files = sorted((DEMO / "eval-f00").glob("*.ogg")) + sorted((DEMO / "eval-m00").glob("*.ogg"))
    return np.concatenate(list(map(read_audio, files)))[: 20 * 16000]


@pytest.mark.parametrize(
    ("language", "reference", "heard", "errors", "words"),
    [
        ("hi", "बड़ी लड़की घर गई।", "बड़ा लड़का घर गई", 2, 4),
        ("ta", "நான் பாடம் படித்தேன்", "நான் படம் படித்தேன்.", 1, 3),
        ("bn", "আমি ভাত খাই", "আমি ভিত খাই", 1, 3),
        ("hi", "कमरा ४७", "कमरा 47", 0, 2),
        ("si", "ශ්\u200dරී ලංකා", "ශ්රී ලංකා", 0, 2),
        ("ar", "ذَهَبَ الوَلَدُ", "ذهب الولد", 0, 2),
        ("he", "שָׁלוֹם עוֹלָם", "שלום עולם", 0, 2),
        ("ru", "замо\u0301к дома", "Замок дома", 0, 2),
        ("tr", "İyi IŞIK", "iyi \u0131ş\u0131k", 0, 2),
        ("yo", "ọ\u0300rọ\u0300 mi", "ọ\u0301rọ\u0300 mi", 1, 2),
        ("en", "NINE TWO FIVE", "9, 2, 5.", 0, 3),
        ("en", "NINE TWO FIVE", "925", 0, 3),
        ("en", "NINE TWO FIVE", "9-2-6", 1, 3),
        ("en", "NINE TWO FIVE", "935", 1, 3),
        ("en", "NINE TWO FIVE", "nine five", 1, 3),
        ("en", "NINE TWO FIVE", "", 3, 3),
        ("en", "ONE TWO THREE FOUR", "1,234", 0, 4),
        ("en", "ZERO ZERO ONE", "001", 0, 3),
        ("en", "DOUBLE SEVEN ONE", "7 7 1", 0, 3),
        ("en", "TEN ELEVEN TWELVE", "10, 11, 13", 1, 3),
        ("en", "TWENTY THIRTY", "20, 30", 0, 1),
        ("en", "FORTY SEVEN", "47", 0, 1),
        ("en", "FORTY SEVEN", "four seven", 2, 1),
        ("en", "FOUR SEVEN", "forty seven", 2, 2),
        ("en", "call 5551", "call five five five one", 0, 2),
        ("en", "IN NINETEEN EIGHTY FOUR", "in 1984", 0, 2),
        ("en", "IN NINETEEN OH FIVE", "in 1905", 0, 2),
        ("en", "THREE POINT ONE FOUR", "3.14", 0, 1),
    ],
)
def test_errors_are_those_that_a_listener_would_count(language, reference, heard, errors, words):
    record = WER(language=language).compare("wer", reference, heard)
    assert record["wer"] == Ratio(100 * errors, words)


def test_ordinary_text_is_normalised_as_whisper_does():
    english, whispers = WER().normalise, EnglishTextNormalizer()
    texts = [row["text"] for row in read_rows(DEMO / "manifest.csv")]
    texts += ["Mr. Li paid $2.05 for one hundred and twenty-one, in eighteen twelve."]
    for text in [*texts, "ONE SIXTY FOURTH OF IT AT SIX O'CLOCK"]:
        assert english(text).split() == whispers(text).split()
    for text in ("Grüße, sagt's Mädchen [Lärm] (leise)!", "¿Qué pasó? Ça va, 3 €."):
        assert WER(language="de").normalise(text).split() == BasicTextNormalizer()(text).split()


def test_no_words_are_heard_where_there_is_no_speech(whisper_tiny, speech):
    tone = np.sin(np.arange(48000, dtype=np.float32) / 5) / 3
    empty = [0 * tone, 0 * tone[:100], 0 * tone + 0.1, noise(48000, 1e-4), noise(480000, 0.2), tone]
    *nothing, quiet = WER(whisper_tiny).transcribe([*empty, speech / 300])
    assert nothing == [""] * len(empty) and len(quiet.split()) > 3
    assert CTCWER().transcribe([0 * tone]) == [""]
    assert not is_steady(speech + noise(len(speech), 3 * speech.std()))


@pytest.mark.parametrize(
    ("tokens", "language", "refused"),
    [(51865, "yue", True), (51866, "yue", False), (51865, "su", False), (51864, "de", True)],
)
def test_a_language_that_the_model_lacks_is_refused(
    whisper_tiny, tmp_path, tokens, language, refused
):
    config = json.loads((whisper_tiny / "config.json").read_text()) | {"vocab_size": tokens}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").touch()
    problems = WER(tmp_path, language).check(None)
    assert [repr(language) in problem for problem in problems] == ([True] if refused else [])


@pytest.mark.parametrize("samples", [85, 320, 4800, -320, -3000])
@pytest.mark.parametrize("keeps_length", [True, False])
def test_a_delay_costs_no_intelligibility_or_intonation(long_speech, samples, keeps_length):
    original = long_speech[: 4 * 16000]
    audio = np.pad(original, (max(0, samples), 0))[max(0, -samples) :]
    if keeps_length:
        audio = np.pad(audio, (0, 16000))[: len(original)]
    assert stoi(audio, original)["stoi"] > 0.99
    assert pitch_correlation(audio, original)["pitch_correlation"] > 0.95


def test_what_is_not_delayed_is_not_moved(speech):
    for audio in (speech + noise(len(speech), 0.2), noise(len(speech), 0.1), 0 * speech):
        assert [len(each) for each in without_delay(audio, speech)] == [len(speech)] * 2
    slower = soxr.resample(speech, 16000, 20000)
    assert stoi(slower, speech)["stoi"] == Missing("the length has changed")


@pytest.mark.parametrize("padding", [(1600, 0), (24000, 0), (0, 32000)])
def test_long_audio_is_cut_at_the_same_words_for_pesq(long_speech, padding):
    audio = np.pad(long_speech, padding)
    whole = pesq.pesq(16000, long_speech, audio, "wb")
    assert pesq_scores(audio, long_speech)["pesq_wb"] == pytest.approx(whole, abs=0.06)
