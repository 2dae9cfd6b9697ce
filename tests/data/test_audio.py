import io
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import soxr

from vpbench.data.audio import AudioError, read_audio, verify_audio, write_audio
from vpbench.data.folder import audio_files


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "least_snr"),
    [
        ("a.WAV", 16000, "PCM_U8", 20),
        ("a.wav", 8000, "PCM_16", 5),
        ("a.wav", 44100, "PCM_24", 25),
        ("a.wav", 96000, "FLOAT", 25),
        ("é b.flac", 48000, "PCM_16", 25),
        ("a.mp3", 44100, None, 15),
        ("a.ogg", 22050, None, 15),
    ],
)
def test_any_format_reads_as_mono_at_16_khz(tmp_path, speech, name, rate, subtype, least_snr):
    resampled = soxr.resample(speech, 16000, rate)
    soundfile.write(tmp_path / name, np.c_[resampled * 1.2, resampled * 0.8], rate, subtype)
    audio = read_audio(tmp_path / name)
    assert audio.dtype == np.float32 and abs(len(audio) - len(speech)) <= 1
    error = audio[: len(speech) - 1] - speech[:-1]
    assert 10 * np.log10(np.sum(speech**2) / np.sum(error**2)) > least_snr
    assert verify_audio(tmp_path / name) == pytest.approx(len(speech) / 16000, abs=0.001)
    assert np.array_equal(read_audio(tmp_path / name, 100, 900), audio[100:900])


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", None), ("a.flac", None), ("a.mp3", None), ("a.ogg", "VORBIS"), ("a.ogg", "OPUS")],
)
@pytest.mark.parametrize("kept", [0.01, 0.6, 0.95])
def test_a_truncated_file_is_noticed(tmp_path, speech, name, subtype, kept):
    file = tmp_path / name
    soundfile.write(file, np.tile(speech, 3), 16000, subtype)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    with pytest.raises(AudioError, match="truncated"):
        verify_audio(file)


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path, speech):
    file = tmp_path / "a.wav"
    soundfile.write(file, speech, 16000)
    header = bytearray(file.read_bytes())
    header[4:8] = header[40:44] = b"\xff" * 4
    file.write_bytes(header)
    assert verify_audio(file) == len(speech) / 16000


@pytest.mark.parametrize(
    ("samples", "rate", "fault"),
    [([], 16000, "no audio"), ([0, np.nan], 16000, "NaN"), ([0.0] * 3601, 1, "60 minutes")],
)
def test_unusable_audio_is_named(tmp_path, samples, rate, fault):
    soundfile.write(tmp_path / "a.wav", np.array(samples), rate, "FLOAT")
    with pytest.raises(AudioError, match=fault):
        verify_audio(tmp_path / "a.wav")


def test_16_bit_audio_is_stored_exactly_and_loud_audio_is_not_clipped(tmp_path):
    samples = (np.arange(-32768, 32768) / 32768).astype(np.float32)
    for gain in (1, 1000):
        write_audio(tmp_path / "a.flac", samples * gain)
        assert np.array_equal(read_audio(tmp_path / "a.flac"), samples)


def encoded(audio, container, codec, rate=16000, seekable=True, **options):
    """The bytes that FFmpeg writes. A stream that cannot seek gets no length in its header."""
    buffer = io.BytesIO()
    stream_only = SimpleNamespace(write=buffer.write)
    with av.open(buffer if seekable else stream_only, "w", container, options) as file:
        stream = file.add_stream(codec, rate, layout="mono")
        if codec == "libmp3lame":
            stream.codec_context.options = {"abr": "1", "b": "48000"}
        frame = av.AudioFrame.from_ndarray(soxr.resample(audio, 16000, rate)[None], "flt", "mono")
        frame.sample_rate = rate
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "container", "codec", "options"),
    [
        ("a.m4a", "ipod", "aac", {}),
        ("a.aac", "adts", "aac", {}),
        ("a.webm", "webm", "libopus", {"rate": 48000}),
        ("a.aiff", "aiff", "pcm_s16be", {}),
        ("a.flac", "flac", "flac", {"seekable": False}),
        ("a.wav", "wav", "pcm_s16le", {"seekable": False}),
        ("a.mp3", "mp3", "libmp3lame", {"write_xing": "0"}),
    ],
)
def test_a_file_is_found_and_read_to_its_end(tmp_path, speech, name, container, codec, options):
    # A loud start makes a decoder that guesses the length from the first frame stop early.
    start = np.random.default_rng(0).uniform(-0.5, 0.5, 8000).astype(np.float32)
    audio = np.concatenate([start, np.zeros(32000, np.float32), speech])
    (tmp_path / name).write_bytes(encoded(audio, container, codec, **options))
    assert [str(file) for file in audio_files(tmp_path)] == [name]
    assert verify_audio(tmp_path / name) == pytest.approx(len(audio) / 16000, abs=0.15)
    end = read_audio(tmp_path / name)[40000:]
    assert np.sum(end**2) == pytest.approx(np.sum(speech**2), rel=0.15)


def test_a_truncated_m4a_file_is_noticed(tmp_path, speech):
    whole = encoded(speech, "ipod", "aac")
    (tmp_path / "a.m4a").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(AudioError, match="truncated"):
        verify_audio(tmp_path / "a.m4a")


@pytest.mark.parametrize("gain", [-1, -0.9])
def test_channels_that_cancel_are_refused(tmp_path, speech, gain):
    soundfile.write(tmp_path / "a.wav", np.c_[speech, gain * speech], 16000)
    with pytest.raises(AudioError, match="opposite phase"):
        verify_audio(tmp_path / "a.wav")
