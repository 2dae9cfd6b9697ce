from collections import Counter

import numpy as np
import pytest

from vpbench.testing import demo_clips, make_clip, make_training


@pytest.mark.parametrize(
    ("split", "speakers", "each"),
    [("train", 24, 8), ("target", 6, 10), ("enrol", 12, 3), ("trial", 12, 5)],
)
def test_the_demo_has_the_documented_sizes(split, speakers, each):
    clips = demo_clips(split)
    assert list(Counter(clip.utterance.speaker for clip in clips).values()) == [each] * speakers
    assert clips[0].role == split
    assert clips[0].utterance.seconds == pytest.approx(len(clips[0].audio) / 16000)


def test_a_misspelt_split_is_an_error_and_not_an_empty_list():
    with pytest.raises(ValueError, match="no split 'enroll'"):
        demo_clips("enroll")


def test_clips_in_one_folder_keep_their_own_audio(tmp_path):
    audio = np.full(8000, 0.25, np.float32)
    first, second = make_clip(audio, tmp_path), make_clip(-audio, tmp_path, name="other")
    assert np.array_equal(first.audio, audio) and np.array_equal(second.audio, -audio)
    assert first.utterance.seconds == 0.5


def test_a_second_training_in_a_folder_finds_the_checkpoints_of_the_first(tmp_path):
    (make_training([], tmp_path / "new").scratch / "checkpoint").touch()
    training = make_training([], tmp_path / "new", seed=3)
    assert (training.scratch / "checkpoint").exists() and training.seed == 3
    assert list(training.folder.iterdir()) == []
