import numpy as np
import pytest
import soundfile
import soxr

from vpbench.data.audio import AudioError, read_audio, verify_audio, write_audio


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
