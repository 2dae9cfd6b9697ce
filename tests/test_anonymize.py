"""`vpbench anonymize` on real recordings: channels, rates, targets, secret seeds and resuming."""

import numpy as np
import pytest
import soundfile
import soxr

import vpbench
from conftest import DEMO


@pytest.fixture
def anonymize(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def call(system, *arguments, **options):
        system = f"quick.py:{system}" if isinstance(system, str) else system
        return vpbench.anonymize(system, *arguments, cache=project.cache, quiet=True, **options)

    return call


def test_channels_are_kept_apart_or_mixed_on_request(anonymize, speech, caplog):
    stereo = np.column_stack([speech, speech[::-1]])
    soundfile.write("call.wav", stereo, 16000, "FLOAT")
    anonymize("halve", "call.wav", "apart.wav")
    assert soundfile.read("apart.wav")[0] == pytest.approx(stereo / 2, abs=1e-4)
    assert "--channels mix" in caplog.text
    anonymize("halve", "call.wav", "mixed.wav", channels="mix")
    assert soundfile.read("mixed.wav")[0] == pytest.approx(stereo.mean(axis=1) / 2, abs=1e-4)
    left, right = anonymize("hiss", np.stack([speech, speech]))
    assert np.array_equal(left, right), "mono speech in a stereo file gets one draw"


def test_arrays_and_files_keep_their_rate(anonymize, speech):
    high = soxr.resample(speech, 16000, 44100)
    returned = anonymize(lambda audio: audio / 2, high, rate=44100)
    assert returned.dtype == np.float32 and abs(len(returned) - len(high)) <= 2
    assert returned[:-9] == pytest.approx(high[: len(returned) - 9] / 2, abs=0.02)
    soundfile.write("high.wav", high, 44100)
    for keep_rate, rate in ((True, 44100), (False, 16000)):
        anonymize("halve", "high.wav", "out.flac", keep_rate=keep_rate)
        assert soundfile.info("out.flac").samplerate == rate
    for bad in (np.zeros(0), np.full(9, np.nan), np.ones((99, 99)), [1, 2]):
        with pytest.raises(vpbench.InputError, match="audio"):
            anonymize("halve", bad)


def test_the_seed_is_secret_unless_it_is_given(anonymize, speech):
    secret = [anonymize("hiss", speech) for _ in range(2)]
    assert not np.array_equal(*secret)
    assert np.array_equal(
        anonymize("hiss", speech, seed=7), anonymize("hiss", speech, set="seed=7")
    )


def test_a_folder_resumes_with_its_secret(anonymize, project, speech):
    def states():
        return [(file.stat().st_mtime_ns, file.read_bytes()) for file in files]

    (project.folder / "in").mkdir()
    for name in "abc":
        soundfile.write(f"in/{name}.wav", speech, 16000)
    files = anonymize("hiss", "in", "out")
    before = states()
    files[1].unlink()
    soundfile.write("in/c.wav", speech[::-1], 16000)
    assert anonymize("hiss", "in", "out") == files
    after = states()
    assert after[0] == before[0] and after[1][1] == before[1][1] and after[2][1] != before[2][1]
    assert sorted(file.name for file in project.out.iterdir()) == ["a.wav", "b.wav", "c.wav"]
    anonymize("halve", "in", "out")
    assert soundfile.read(files[0])[0] == pytest.approx(speech / 2, abs=1e-4)


def test_a_converter_takes_its_targets_from_a_folder(anonymize, project, speech):
    with pytest.raises(vpbench.InputError, match=r"--targets FOLDER.*data fetch libri-mini"):
        anonymize("Mix", speech)
    (project.folder / "voices").mkdir()
    (project.folder / "voices" / "one").symlink_to(DEMO / "target-f00")
    target = np.resize(soundfile.read(DEMO / "target-f00" / "00.ogg")[0], len(speech))
    for folder in ("voices", "voices/one"):
        mixed = anonymize("Mix", speech, targets=folder)
        assert mixed == pytest.approx((speech + 2 * target) / 3, abs=1e-4)
    with pytest.raises(vpbench.InputError, match="--targets has no effect"):
        anonymize("halve", speech, targets="voices")
