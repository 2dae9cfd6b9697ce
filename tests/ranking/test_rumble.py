"""What attackers hear of an output with an offset or a rumble below the voice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vpbench.pipeline.audio_checks.frames import Frames
from vpbench.pipeline.audio_checks.padding import find_speech


def heard(output, source):
    return find_speech(Frames(output.astype(np.float32)), Frames(source)).speech.audio


def wave(hertz, length, phase=0.0):
    return np.cos(2 * np.pi * hertz * np.arange(length) / 16000 + phase)


@settings(max_examples=25)
@given(
    sound=st.one_of(
        st.tuples(st.floats(0, 45), st.floats(0.3, 20)),
        st.tuples(st.floats(45, 80), st.floats(1.5, 20)),
    ),
    phase=st.floats(-1, 1),
    samples=st.integers(8000, 40000),
)
def test_the_speech_comes_back_from_under_a_swelling_rumble(speech, sound, phase, samples):
    hertz, gain = sound
    source = speech[:samples]
    swell = np.linspace(0.2, 1, len(source)) ** 2
    rumble = swell * wave(hertz, len(source), phase)
    rumble *= gain * source.std() / np.sqrt(np.mean(rumble**2))
    error = heard(source + rumble, source) - source
    # Half a second of 80 Hz leaks 3% past the filter's edge. The faintest rumble is 8%.
    assert np.mean(error**2) < 0.04 * (np.mean(source**2) + np.mean(rumble**2))


def test_a_rumble_of_the_recording_itself_stays(speech):
    source = (speech + speech.std() * wave(30, len(speech))).astype(np.float32)
    assert np.array_equal(heard(source / 2, source), source / 2)


def test_white_noise_and_a_deep_voice_are_no_rumble(speech):
    noise = np.random.default_rng(0).normal(0, 3 * speech.std(), len(speech))
    deep = np.abs(speech) * wave(70, len(speech))
    for added in (noise, deep):
        output = (speech + added).astype(np.float32)
        assert np.array_equal(heard(output, speech), output)


@pytest.mark.parametrize("samples", [1, 100, 16000])
@pytest.mark.parametrize("level", [0, 0.5])
def test_silence_and_a_bare_offset_are_heard_as_silence(speech, samples, level):
    assert np.abs(heard(np.full(samples, level), speech)).max() < 1e-6
