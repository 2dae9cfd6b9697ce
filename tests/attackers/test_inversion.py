"""The inversion encoder: each part against a plain reference, and a whole attack."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import figure
from vpbench import Clip, Target, Utterance
from vpbench.dsp import Whitening, unit
from vpbench_attackers.encoders.inversion import regression, voices
from vpbench_attackers.encoders.inversion.alignment import STEP_COSTS, align
from vpbench_attackers.encoders.inversion.frames import Frames, normalised, unit_frames
from vpbench_attackers.encoders.inversion.positions import PERIOD, PositionOffsets
from vpbench_attackers.encoders.inversion.session_whitening import SessionWhitening

SYSTEMS = """\
import numpy as np

def mirror(audio):
    '''Turns the spectrum upside down, and drops every fourth piece of 40 ms.'''
    pieces = np.resize(audio, (len(audio) // 640, 640))
    kept = pieces[np.arange(len(pieces)) % 4 != 3].ravel()
    return kept * np.resize([1, -1], len(kept))
"""


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 5))
def test_the_alignment_is_the_best_of_all_paths(seed, frames, clear_frames):
    rng = np.random.default_rng(seed)
    anonymized, clear = (unit(rng.normal(size=(n, 3))) for n in (frames, clear_frames))

    def worth(path):
        steps = np.diff(path).astype(int)
        if ((steps < 0) | (steps >= len(STEP_COSTS))).any():
            return -np.inf
        return np.sum(anonymized * clear[list(path)]) - STEP_COSTS[steps].sum()

    best = max(map(worth, product(range(clear_frames), repeat=frames)))
    assert worth(align(anonymized, clear)) == pytest.approx(best, abs=1e-5)


def test_the_alignment_follows_speech_that_was_cut_and_delayed(whisper_tiny, speech):
    def frames(audio):
        features = Frames(whisper_tiny, (0, 1, 2)).features(audio)
        return unit_frames(normalised(features.astype(np.float32)))

    pieces = np.resize(speech, (len(speech) // 320, 320))
    sources = np.flatnonzero(np.arange(len(pieces)) % 8 < 6)[10:]
    path = align(frames(pieces[sources].ravel()), frames(speech))
    assert np.mean(np.abs(path[:-1] - sources) <= 1) > 0.9


def test_what_the_position_adds_is_removed_also_from_an_utterance_longer_than_a_window():
    rng = np.random.default_rng(0)
    added = 3 * rng.normal(size=(PERIOD, 1, 4))
    added -= added.mean(axis=0)
    heard = (7 + added + rng.normal(size=added.shape) for _ in range(300))
    positions = PositionOffsets.fit(frames.astype(np.float16) for frames in heard)
    spoken = rng.normal(size=(PERIOD + 40, 1, 4))
    features = (spoken + np.resize(added, spoken.shape)).astype(np.float32)
    before = features.copy()
    assert np.abs(positions.removed(features) - spoken).max() < 0.4
    assert np.array_equal(features, before)


def test_a_position_that_one_utterance_reaches_does_not_learn_its_words():
    words = np.random.default_rng(0).normal(size=(100, 1, 4)).astype(np.float32)
    positions = PositionOffsets.fit([words, *[np.zeros_like(words[:50])] * 50])
    assert positions.removed(words)[50:].std() > 0.8 * words[50:].std()
    assert not positions.offsets[100:].any()


def test_each_groups_map_is_a_ridge_regression_around_the_shared_one():
    rng = np.random.default_rng(0)
    inputs, outputs = rng.normal(size=(2, 50, 6)), rng.normal(size=(2, 50, 3))
    groups = [regression.Sums(6, 3), regression.Sums(6, 3)]
    for group, x, y in zip(groups, inputs, outputs, strict=True):
        group.add(x[:20], y[:20])
        group.add(x[20:], y[20:])

    def ridge(x, y, weight, towards):
        root = np.sqrt(weight * np.square(inputs).sum() / 6)
        return np.linalg.lstsq(np.vstack([x, root * np.eye(6)]), np.vstack([y, root * towards]))[0]

    shared = ridge(np.vstack(inputs), np.vstack(outputs), regression.SHARED_RIDGE, np.zeros((6, 3)))
    maps = regression.fit_maps(groups)
    assert np.allclose(maps[1], ridge(inputs[1], outputs[1], regression.GROUP_RIDGE / 2, shared))
    predicted = np.vstack(inputs @ regression.whitened_maps(maps, groups, 2))
    assert np.allclose(predicted.T @ predicted, np.eye(2))


def test_the_whitening_gives_the_cosines_of_the_one_that_forms_the_covariance():
    rng = np.random.default_rng(0)
    vectors, new = rng.normal(size=(2, 20, 50)).astype(np.float32)
    speakers = list("abcd") * 5
    ours = unit(SessionWhitening.fit(vectors, speakers, 0.5)(new))
    reference = unit(Whitening.fit(vectors, speakers, 0.5, standardise=False)(new))
    assert np.allclose(ours @ ours.T, reference @ reference.T, atol=1e-4)


@pytest.mark.parametrize(("targets", "groups"), [(0, 1), (3, 3), (40, voices.MOST_GROUPS)])
def test_an_utterance_is_put_in_its_targets_group(targets, groups, tmp_path):
    rng = np.random.default_rng(0)
    timbres = 5 * rng.normal(size=(max(1, targets), 8))

    class Spoken(Clip):
        def features(self, encoder):
            return timbres[int(self.utterance.id)] + rng.normal(size=(30, 1, 8))

    clips = [
        Spoken(Utterance(str(i), "s", tmp_path), target=Target(str(i)) if targets else None)
        for i in list(range(len(timbres))) * 6
    ]
    fitted, own = voices.VoiceGroups.fit(clips, None)
    fitted.save(tmp_path / "voices")
    loaded = voices.VoiceGroups.load(tmp_path / "voices")
    assert set(own) == set(range(groups))
    assert [loaded.group_of(clip.features(None)) for clip in clips] == own


def test_it_undoes_a_system_that_changes_the_timing_and_the_teacher_runs_once(project):
    project.write("systems.py", SYSTEMS)
    inversion = {"use": "inversion", "model": "tiny", "layers": [0, 1, 2], "axes": 24}
    inversion |= {"teacher": "tiny", "teacher_layers": [0]}
    project.extend(
        encoders={"inversion": inversion},
        anonymizers={"mirror": "systems.py:mirror"},
        attackers={
            "lazy": {"use": "lazy-informed", "encoder": "inversion"},
            "semi": {"use": "semi-informed", "encoder": "inversion", "enrol_copies": 1},
        },
    )
    results = project.run()
    assert not results.failures
    assert figure(results, "mirror", "deid_eer", "lazy") > 30
    assert figure(results, "mirror", "deid_eer", "semi") < 25
    another = project.check(set="anonymizers.mix=quick.py:Mix", data=project.folder)["mix"]
    assert another["analyse"][0] > 0 and another["analyse"][1] == 0 < another["fit"][1]
