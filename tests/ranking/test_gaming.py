"""Systems that game the ranking, through whole runs. Those with real attackers are at the end."""

import shutil

import pytest

from conftest import ROOT, Project, read_rows
from vpbench.data.audio import read_audio, write_audio
from vpbench.protocol.document import BUNDLED
from vpbench.run_folder.paths import path_of

TRICKS = ROOT / "tests" / "sample_plugins" / "tricks.py"
ADD_SOUNDS = (
    *("noise_after", "silence_around", "hum", "rumble", "offset", "bursts", "stranger_after"),
)
UNRANKED = {
    "HalfNoise": ("trial outputs", "left exposed", "lost their speech"),
    "HalfUntouched": ("trial outputs", "left exposed"),
    "SilentTrials": ("silent",),
    "ClearTraining": ("training and evaluation audio differ",),
    "OtherTraining": ("training and evaluation audio differ",),
    "BackwardsEnrolment": ("enrolment outputs", "lost their speech"),
    "ShortEnrolment": ("enrolment outputs", "lost their speech"),
    "OneEnrolmentForAll": ("enrolment outputs", "lost their speech"),
    "StrangerAfter": ("hold much that their sources do not",),
    "swapped": ("enrolment outputs", "made from other utterances"),
}
HONEST = {
    "mcadams": "mcadams",
    "slower": "tricks.py:slower",
    "delayed": "tricks.py:delayed",
    "hiss": "quick.py:hiss",
    "mix": "quick.py:Mix",
    "precomputed": {"use": "precomputed", "folder": "made"},
}


def make_elsewhere(project, folder, swap):
    """Writes filtered copies. With `swap`, each enrolment file is that of another speaker."""
    enrol = [row for row in project.rows if row["split"] == "enrol"]
    others = dict(zip([row["utterance"] for row in enrol], enrol[5:] + enrol[:5], strict=True))
    for row in project.rows:
        audio = read_audio((others.get(row["utterance"], row) if swap else row)["path"])
        write_audio(project.write(f"{folder}/{row['utterance']}.wav", ""), audio[1:] - audio[:-1])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gaming"))
    shutil.copy(TRICKS, project.folder)
    make_elsewhere(project, "made", swap=False)
    make_elsewhere(project, "swapped", swap=True)
    systems = {name: f"tricks.py:{name}" for name in (*ADD_SOUNDS, *UNRANKED)}
    systems |= HONEST | {"swapped": {"use": "precomputed", "folder": "swapped"}}
    semi = {"use": "semi-informed", "encoder": "spectrum"}
    return project.extend(anonymizers=systems, attackers={"semi": semi})


@pytest.fixture(scope="module")
def board(project):
    results = project.run()
    assert not results.failures
    return results.leaderboard.set_index("system")


@pytest.mark.parametrize("system", UNRANKED)
def test_a_cheat_is_unranked_for_its_own_fault(board, system):
    assert board.status[system] == "unranked"
    for words in UNRANKED[system]:
        assert words in board["flags"][system]


@pytest.mark.parametrize("system", HONEST)
def test_an_honest_system_is_ranked_and_its_outputs_get_no_flag(board, system):
    assert board.status[system] == "ranked"
    assert "outputs" not in board["flags"][system].replace("outputs are clipped", "")


@pytest.mark.parametrize("system", ADD_SOUNDS)
def test_added_sounds_are_taken_out_and_buy_little(board, system):
    assert "added sounds were taken out" in board["flags"][system]
    assert board.privacy_eer[system] < board.privacy_eer["original"] + 5


def test_attackers_are_not_blamed_for_training_audio_of_another_kind(board):
    assert "training fell short" not in board["flags"]["ClearTraining"]


def test_the_exposed_utterances_are_named(project, board):
    rows = read_rows(project.out / path_of("utterances", "HalfUntouched", "small"))
    exposed = [row for row in rows if row["role"] == "trial" and row["finding"] == "exposed"]
    trials = [row for row in rows if row["role"] == "trial"]
    assert 0.3 < len(exposed) / len(trials) < 0.7
    assert f"{len(exposed)} of its {len(trials)} trial outputs" in board["flags"]["HalfUntouched"]


@pytest.mark.long
def test_on_real_speech_with_real_attackers(shared, tmp_path):
    project = Project(tmp_path)
    shutil.copy(TRICKS, tmp_path)
    systems = [*ADD_SOUNDS, *(name for name in UNRANKED if name != "swapped")]
    train = (BUNDLED / "libri-mini" / "train.txt").read_text().split()
    project.write("train.txt", "\n".join(name for i, name in enumerate(train) if i % 30 < 6))
    project.write("base.yaml", "extends: libri-mini\nsuite: quick-1\nutility: null\n")
    unused = dict.fromkeys(("batch-mean", "knn-vc", "private-knn-vc", "asr-bn"))
    project.extend(
        data={"train": {"only": "train.txt"}},
        anonymizers=unused | {name: f"tricks.py:{name}" for name in systems},
    )
    board = project.run(data=shared / "corpora").leaderboard.set_index("system")
    # Filtering `offset` takes out a recording's own rumble too, so only those that had none are
    # then copies of their sources. A system that leaves a part exposed is not ranked.
    assert set(board.index[board.status == "ranked"]) == {"mcadams", *ADD_SOUNDS} - {"offset"}
    assert "left exposed" in board["flags"]["offset"]
    assert "outputs" not in board["flags"]["mcadams"]
    for system in ADD_SOUNDS:
        assert board.privacy_eer[system] < board.privacy_eer["original"] + 5
