"""The attacks on what voice conversion leaves alone: prosody and the words."""

from dataclasses import replace

import numpy as np
import pytest

from conftest import demo_clips, figure, training_in
from vpbench import Clip
from vpbench.dsp import unit
from vpbench_anonymizers.mcadams import mcadams
from vpbench_attackers.encoders.prosody import Prosody
from vpbench_attackers.text import Text


def test_prosody_follows_an_utterance_through_a_change_of_timbre_and_level():
    audios = [clip.audio for clip in demo_clips("trial")[:20]]
    before = np.stack([Prosody().features(audio) for audio in audios])
    after = np.stack([Prosody().features(mcadams(audio, 0.8) / 8) for audio in audios])
    before, after = (unit((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6)) for x in (before, after))
    assert np.mean((after @ before.T).argmax(axis=1) == np.arange(20)) >= 0.8


@pytest.mark.parametrize("samples", [1, 1600, 30 * 16000 + 160])
def test_prosody_of_silence_and_of_noise_is_finite_and_of_one_size(samples, speech):
    noise = np.random.default_rng(0).normal(size=samples).astype(np.float32)
    for audio in (noise, 0 * noise):
        features = Prosody().features(audio)
        assert np.isfinite(features).all() and features.shape == Prosody().features(speech).shape


def test_a_rare_word_links_more_than_common_ones(tmp_path):
    train = demo_clips("train")
    attacker, training = Text(), training_in(tmp_path, train)
    attacker.fit(training)
    attacker.load(training.folder)

    def said(text):
        return unit(attacker.embed(Clip(replace(train[0].utterance, text=text))))

    assert said("the Nautilus sank") @ said("THE NAUTILUS, SANK.") == pytest.approx(1)
    assert said("the nautilus") @ said("a nautilus") > 0.5 > said("the nautilus") @ said("the moon")
    assert np.isfinite(said("")).all()


def test_the_words_are_a_floor_that_no_system_moves_and_that_ranks_none(project):
    project.extend(anonymizers={"hiss": "quick.py:hiss"}, attackers={"text": "text"})
    results = project.run()
    floors = [figure(results, system, "unlink_eer", "text") for system in ("original", "hiss")]
    assert floors[0] == floors[1]
    without = project.run(set="attackers.text=null", out=project.folder / "without")
    assert list(results.leaderboard.privacy_eer) == list(without.leaderboard.privacy_eer)


def test_without_transcripts_there_is_no_floor_and_no_error(project):
    manifest = (project.folder / "manifest.csv").read_text()
    project.write("manifest.csv", manifest.replace(",text", ",remark", 1))
    project.extend(anonymizers={"hiss": "quick.py:hiss"}, attackers={"text": "text"})
    results = project.run()
    assert "text" not in set(results.metrics.attacker) and results.leaderboard["rank"][0] == 1
    assert "draws no targets" not in results.text("markdown")
