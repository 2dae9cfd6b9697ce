from pathlib import Path

import numpy as np
import pesq
import pystoi
import pytest
import torch
import whisper
from huggingface_hub import snapshot_download
from torch.nn.functional import gelu
from transformers import WhisperForConditionalGeneration

from conftest import figure
from vpbench import Clip, Missing, Ratio, Utterance
from vpbench.data.audio import write_audio
from vpbench.metrics.utility.ctc_wer import CTCWER
from vpbench.metrics.utility.error_rate import windows
from vpbench.metrics.utility.pesq import pesq_scores
from vpbench.metrics.utility.pitch import pitch_correlation
from vpbench.metrics.utility.snr import snr
from vpbench.metrics.utility.stoi import stoi
from vpbench.metrics.utility.wer import WER
from vpbench.models.whisper import check_whisper, load_whisper
from vpbench.models.whisper_decoding import transcribe
from vpbench.models.whisper_encoding import WindowEncoder


@pytest.fixture(scope="module")
def wer(whisper_tiny):
    return WER(whisper_tiny)


def test_pesq_is_the_packages_and_the_raw_scale_inverts_its_mapping(speech):
    noisy = speech + np.random.default_rng(0).normal(0, 0.005, len(speech)).astype(np.float32)
    scores = pesq_scores(noisy, speech)
    assert [scores["pesq_wb"], scores["pesq_nb"]] == [
        pesq.pesq(16000, speech, noisy, m) for m in ("wb", "nb")
    ]
    mapped = 0.999 + 4 / (1 + np.exp(-1.4945 * scores["pesq_raw"] + 4.6607))
    assert mapped == pytest.approx(scores["pesq_nb"])
    assert pesq_scores(speech, speech)["pesq_raw"] == pytest.approx(4.5, abs=1e-3)


def test_pesq_is_missing_with_a_reason_and_never_zero(speech):
    assert pesq_scores(speech * 0, speech) == Missing("the output is silent")
    assert pesq_scores(speech, speech * 0) == Missing("no speech in the original")
    assert "quarter of a second" in pesq_scores(speech[9000:11000], speech[9000:11000]).reason


def test_pesq_survives_more_bursts_than_its_c_code_has_room_for(speech):
    bursts = np.tile(np.r_[speech[8000:14400], np.zeros(6400, np.float32)], 70)
    assert pesq_scores(bursts, bursts)["pesq_wb"] > 4.5


def test_whisper_weights_give_the_logits_that_transformers_gives(
    whisper_tiny, wer, speech, tmp_path
):
    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(speech))[None]
    tokens = torch.tensor([[50258, 50259, 50359, 50363]])
    theirs = WhisperForConditionalGeneration.from_pretrained(whisper_tiny)
    with torch.no_grad():
        expected = theirs(mel, decoder_input_ids=tokens).logits
    ours = wer.recogniser
    assert torch.allclose(ours(mel, tokens), expected, atol=1e-2)
    torch.save({"dims": vars(ours.dims), "model_state_dict": ours.state_dict()}, tmp_path / "m.pt")
    assert torch.equal(load_whisper(tmp_path / "m.pt").decoder.ln.weight, ours.decoder.ln.weight)
    assert "is not a Whisper model" in check_whisper(tmp_path)[0]


def test_word_errors_are_counted_after_normalising(wer):
    assert wer.compare("wer", "Hello, world. Don\u2019t!", "HELLO WORLD DON'T")["wer"].count == 0
    record = wer.compare("wer", "red green blue", "red grey blue and more and more")
    assert record["wer"] == Ratio(500, 3) and record["insertions"] == "4"
    assert wer.compare("wer", "red green", "")["wer"] == Ratio(200, 2)
    assert isinstance(wer.compare("wer", "...", "")["wer"], Missing)


def test_speech_beyond_30_seconds_is_heard_to_its_end(wer, real_speech):
    parts = real_speech * 2
    audio, text = np.concatenate([a for a, _ in parts]), " ".join(t for _, t in parts)
    pieces = windows(audio)
    assert len(pieces) > 1 and max(map(len, pieces)) <= 30 * 16000
    assert np.array_equal(np.concatenate(pieces), audio)
    errors = wer.compare("wer", text, wer.transcribe([audio])[0])["wer"]
    assert errors.count / errors.total < 30


def test_we_hear_what_whisper_transcribe_hears_whatever_the_batch(wer, real_speech):
    """They end at different steps: by themselves, at their limits, and one has a full window."""
    long = np.concatenate([audio for audio, _ in real_speech] * 3)
    pieces, limits = [real_speech[0][0], long[: 30 * 16000], real_speech[1][0][:16000]], [60, 9, 12]
    options = {"temperature": 0, "language": "en", "without_timestamps": True, "fp16": False}
    expected = [
        wer.recogniser.transcribe(piece, sample_len=limit, **options)["text"]
        for piece, limit in zip(pieces, limits, strict=True)
    ]
    assert transcribe(wer.encoder, pieces, "en", limits) == expected and all(expected)


@pytest.mark.parametrize("padding", ["zeros", "silence"])
def test_the_encoders_short_cuts_change_nothing(wer, speech, padding):
    theirs, ours = wer.recogniser.encoder, WindowEncoder(wer.recogniser, padding)
    for samples in (1, 30_199, 30_840, 30_841, 478_521, 478_841, 480_000):
        piece = np.resize(speech[8000:12000], samples)
        mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(piece))[None]
        if padding == "zeros":
            mel = whisper.log_mel_spectrogram(piece, padding=480_000)[None, :, : samples // 160]
            mel = whisper.pad_or_trim(mel, 3000)
        stem = gelu(theirs.conv2(gelu(theirs.conv1(mel)))).mT + theirs.positional_embedding
        assert torch.allclose(ours.stem(piece), stem, atol=1e-4)
        if samples == 30_840:  # the longest whose padding starts at frame 100
            assert torch.allclose(ours([piece])[0], theirs(mel), atol=5e-3)


def test_without_a_transcript_the_metric_has_another_name(wer, speech, tmp_path):
    write_audio(tmp_path / "a.wav", speech)
    clip = Clip(Utterance("a", "s", tmp_path / "a.wav"))
    (record,) = wer.measure_batch([clip], [clip])
    assert "wer" not in record and record["wer_vs_original"].count == 0 and record["reference"]


def test_chinese_is_scored_by_characters_in_either_script(whisper_tiny, speech, tmp_path):
    chinese = WER(whisper_tiny, "zh")
    reference = "甚至 出现 交易 几乎 停滞 的 情况"
    assert chinese.compare("cer", reference, "甚至出現交易幾乎停滯的情況。")["cer"] == Ratio(0, 13)
    assert chinese.compare("cer", reference, "甚至出现交易, 几乎停止情况")["cer"] == Ratio(200, 13)
    write_audio(tmp_path / "a.wav", speech[:8000])
    clip = Clip(Utterance("a", "s", tmp_path / "a.wav", text=reference))
    (record,) = chinese.measure_batch([clip], [clip])
    assert "wer" not in record and record["cer"].total == 13


def test_snr():
    original = np.float32([3, 4])
    assert snr(original + np.float32([0.5, 0]), original) == {"snr": pytest.approx(20)}
    assert snr(original, original) == {"snr": "inf"}
    assert snr(original[:1], original) == {"snr": Missing("the length has changed")}
    assert snr(original, 0 * original) == {"snr": Missing("the original is silent")}


def test_ctc_wer_hears_real_speech(real_speech):
    patterns = ["*.json", "model.safetensors"]
    ctc = CTCWER(Path(snapshot_download("facebook/wav2vec2-base-960h", allow_patterns=patterns)))
    (audio, text), silence = real_speech[1], np.zeros(10, np.float32)
    heard, nothing = ctc.transcribe([audio, silence])
    errors = ctc.compare("wer", text, heard)["wer"]
    assert errors.count / errors.total < 20 and len(nothing) < 3 and not ctc.check(None)


def test_stoi_is_the_packages_or_missing(speech):
    noisy = speech + np.random.default_rng(0).normal(0, 0.05, len(speech)).astype(np.float32)
    assert stoi(noisy, speech)["stoi"] == pytest.approx(pystoi.stoi(speech, noisy, 16000), abs=1e-4)
    assert stoi(speech[:-300], speech)["stoi"] == pytest.approx(1)
    click = np.r_[speech[9000:10000], np.zeros(16000, np.float32)]
    for pair in ((speech[:-4000], speech), (speech, 0 * speech), (click, click)):
        assert isinstance(stoi(*pair)["stoi"], Missing)


def test_pitch_correlation_follows_the_contour_and_not_its_height_or_pace():
    def tone(low, high, seconds):
        time = np.linspace(0, 1, 16000 * seconds)
        phase = np.cumsum(low + (high - low) * np.sin(np.pi * time) ** 2) * 2 * np.pi / 16000
        return sum(0.1 * np.sin(k * phase) / k for k in range(1, 9)).astype(np.float32)

    def correlation(audio):
        return pitch_correlation(audio, tone(100, 140, 2))["pitch_correlation"]

    assert correlation(tone(200, 300, 3)) > 0.98 and correlation(tone(140, 100, 2)) < -0.8
    assert all(isinstance(correlation(np.zeros(n, np.float32)), Missing) for n in (1, 16000))


def test_voice_distinctiveness_falls_when_voices_merge(project):
    project.write("noise.py", "def noise(audio, rng): return rng.normal(0, 0.1, len(audio))")
    results = project.extend(
        anonymizers={"half": "quick.py:halve", "noise": "noise.py:noise"},
        utility={"gvd": {"use": "gvd", "encoder": "spectrum"}},
    ).run()
    assert figure(results, "original", "gvd") == 0 == figure(results, "original", "gvd", group="f")
    assert abs(figure(results, "half", "gvd")) < 0.2 and figure(results, "noise", "gvd") < -6


def test_a_25_minute_file_gets_a_pesq(speech):
    """Mostly silent, which is skipped, so that the test is quick."""
    long = np.r_[speech, np.zeros(25 * 60 * 16000, np.float32), speech]
    assert pesq_scores(long, long)["pesq_wb"] > 4.5
