"""`trial_seconds`, which cuts the trial utterances of an evaluation set."""

import numpy as np
import soundfile

import vpbench
from conftest import figure
from vpbench.data.audio import Part, read_audio
from vpbench.data.inventory import take_inventory
from vpbench.data.short_trials import with_short_trials
from vpbench.data.trials import Trials
from vpbench.data.utterance import Listed

TIMED = """
import vpbench

class Half(vpbench.Anonymizer):
    def anonymize(self, clip):
        assert (len(clip.audio) == 8000) == (clip.role == "trial")
        return clip.audio / 2
"""


def test_it_keeps_the_middle_of_a_file_or_a_segment_and_all_of_a_short_one(tmp_path):
    ramp = np.arange(5 * 16000, dtype=np.float32) / 1e5
    soundfile.write(tmp_path / "ramp.wav", ramp, 16000, "FLOAT")
    parts = {"a": None, "a-1": Part(1, 4), "a-10": Part(4.5)}
    listed = [
        Listed(vpbench.Utterance(name, "s", tmp_path / "ramp.wav", text="words", part=part))
        for name, part in parts.items()
    ]
    whole = Trials((), take_inventory(listed, tmp_path), "none")
    short = with_short_trials(whole, 1, tmp_path).trial
    assert [each.id for each in short] == ["a+1s", "a-1+1s", "a-10+1s"]
    for utterance, (start, end) in zip(short, [(2, 3), (2, 3), (4.5, 5)], strict=True):
        assert (utterance.seconds, utterance.text) == (end - start, None)
        expected = ramp[int(start * 16000) : end * 16000]
        assert np.array_equal(vpbench.Clip(utterance).audio, expected)


def test_a_run_anonymizes_and_scores_the_cut_clips_on_the_same_trials(project):
    whole = project.run()
    project.write("timed.py", TIMED)
    project.extend(
        anonymizers={"half": "timed.py:Half"},
        data={"eval": {"small": {"trial_seconds": 0.5, "pool": [2]}}},
    )
    short = project.run(out=project.folder / "short")
    assert not short.failures
    before, after = (run._metadata.evals["small"] for run in (whole, short))
    assert after.trial.minutes == round(after.trial.utterances * 0.5 / 60, 2)
    assert (after.enrol, after.target_trials) == (before.enrol, before.target_trials)
    assert figure(short, "half", "unlink_eer", "lazy", "pool-2") < 50


def test_audio_that_was_made_from_whole_utterances_is_refused(project):
    for row in project.rows:
        file = project.write(f"made/{row['utterance']}.wav", "")
        soundfile.write(file, read_audio(row["path"]), 16000)
    project.extend(
        anonymizers={"theirs": {"use": "precomputed", "folder": "made"}},
        data={"eval": {"small": {"trial_seconds": 1}}},
    )
    assert "has no file for the trial utterance" in project.problems()
