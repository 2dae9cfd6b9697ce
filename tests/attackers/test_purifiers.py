from functools import partial

import numpy as np
import pytest
import torch
from scipy.signal import correlate, lfilter, welch

from conftest import demo_clips, training_in
from vpbench import Clip
from vpbench.data.audio import write_audio
from vpbench_attackers.purifiers import codecs, filters
from vpbench_attackers.purifiers.restore import Restore

RNG = np.random.default_rng(0)
NOISE = RNG.normal(0, 0.1, 48000).astype(np.float32)
PURIFIERS = {
    **{n: getattr(filters, n) for n in ("quantize", "median", "average", "resample", "lowpass")},
    **{name: getattr(codecs, name) for name in ("mp3", "aac", "opus")},
    "noise": partial(filters.noise, rng=RNG),
    "bandpass": partial(filters.Bandpass().purify, rng=RNG),
}


def band_level(audio, low, high):
    hertz, density = welch(audio, 16000, nperseg=1024)
    return 10 * np.log10(density[(hertz >= low) & (hertz <= high)].mean())


@pytest.mark.parametrize("name", PURIFIERS)
def test_each_changes_the_audio_but_keeps_length_and_alignment(name, speech):
    output = PURIFIERS[name](speech)
    assert output.shape == speech.shape and output.dtype == np.float32
    assert not np.array_equal(output, speech)
    assert abs(correlate(output, speech).argmax() - (len(speech) - 1)) <= 1
    for length in (1, 100, 1601):
        short = PURIFIERS[name](np.zeros(length, np.float32))
        assert short.shape == (length,) and np.isfinite(short).all()


def test_the_simple_ones_by_hand():
    samples = np.array([0, 127, 129, 900, -300], np.float32)
    assert (filters.quantize(samples / 32768) * 32768).tolist() == [0, 0, 256, 1024, -256]
    assert filters.median(samples)[1:4].tolist() == [127, 129, 129]
    assert filters.average(samples)[3] == pytest.approx(243)
    added = filters.noise(NOISE, RNG) - NOISE
    assert 20 * np.log10(NOISE.std() / added.std()) == pytest.approx(25, abs=0.2)


@pytest.mark.parametrize("name", ["resample", "lowpass", "bandpass"])
def test_filters_pass_and_stop_their_bands(name):
    def gain(low, high):
        return band_level(PURIFIERS[name](NOISE), low, high) - band_level(NOISE, low, high)

    assert abs(gain(800, 2500)) < 0.5 and gain(5500, 8000) < -40
    assert (gain(30, 120) < -20) == (name == "bandpass")


def test_restore_learns_to_undo_a_filter(tmp_path):
    def muffle(audio):
        return lfilter([0.05], [1, -0.95], audio).astype(np.float32)

    originals, clips = demo_clips("train")[::8], []
    for i, clip in enumerate(originals):
        write_audio(tmp_path / f"{i}.wav", muffle(clip.audio)[: -800 * (i == 0) or None])
        clips.append(Clip(clip.utterance, _path=tmp_path / f"{i}.wav"))
    restore, training = (
        Restore(steps=150, width=32),
        training_in(tmp_path, clips, originals=originals),
    )
    restore.fit(training)
    restore.load(training.folder)

    def tilt(audio):
        return band_level(audio, 2000, 4000) - band_level(audio, 100, 500)

    unseen = demo_clips("trial")[0].audio
    assert tilt(muffle(unseen)) < tilt(unseen) - 15
    assert tilt(restore.purify(muffle(unseen), RNG)) == pytest.approx(tilt(unseen), abs=5)
    for length in (1, 1600):
        output = restore.purify(np.zeros(length, np.float32), RNG)
        assert output.shape == (length,) and np.isfinite(output).all()


class Killed(Exception):
    pass


def test_restore_resumes_from_a_checkpoint_as_the_first_release_wrote_it(tmp_path, monkeypatch):
    def kill_in_the_fourth_step(share):
        if share > 0.5:
            raise Killed

    def fit(name, progress):
        Restore(steps=6, width=8).fit(
            training_in(tmp_path / name, clips, originals=clips, progress=progress)
        )
        return (tmp_path / name / "state" / "network.safetensors").read_bytes()

    monkeypatch.setattr("vpbench.training.checkpoint.SECONDS_BETWEEN", 0)
    clips = demo_clips("train")[:2]
    with pytest.raises(Killed):
        fit("cut", kill_in_the_fourth_step)
    file = tmp_path / "cut" / "scratch" / "checkpoint.pt"
    state = torch.load(file)
    assert set(state["parts"]) == {"network", "muon", "adam"}
    torch.save(state | {"position": {"step": state["position"]["step"]}}, file)
    resumed = []
    assert fit("cut", resumed.append) == fit("whole", lambda share: None)
    assert resumed == [5 / 6, 1]


def test_mp3_says_when_it_rounds_the_bit_rate(project, caplog, speech):
    project.extend(attackers={"lazy": {"purify": ["mp3", {"use": "mp3", "kbps": 27}]}}).check()
    (warning,) = caplog.messages
    assert "no bit rate of 27, so `kbps` is rounded to 24" in warning
    assert np.array_equal(codecs.mp3(speech, 27), codecs.mp3(speech, 24))
