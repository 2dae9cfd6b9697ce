"""What is made from a file that changed during a run never passes for that of its old content.

Each plugin makes the change itself, while a file `edit` exists, so that no test hangs on timing.
"""

import shutil

import numpy as np
import pytest
import soundfile

from conftest import figure

HALVED = pytest.approx(6.02, abs=0.01)  # as a signal-to-noise ratio
START = """\
import shutil, sys
from pathlib import Path
import soundfile, vpbench

HERE = Path(__file__).parent

def edit(name):
    if (HERE / "edit").exists():
        shutil.copy(HERE / "edit", HERE / name)
"""
FILES = """\
def helper(audio):
    edit("gain.py")
    from gain import GAIN
    return audio * GAIN

def read(audio, file: Path):
    edit(file)
    return audio * float(file.read_text().split()[-1])

def guessed(audio, file: str):
    return read(audio, HERE / file)
"""
RECORDING = """\
class Halve(vpbench.Anonymizer):
    def anonymize(self, clip):
        if clip.utterance.path.name == "own.wav":
            edit("own.wav")
        return {audio} / 2
"""


def own_recording(project):
    """Gives one trial utterance a file that the test may change."""
    row = next(row for row in project.rows if row["split"] == "trial")
    manifest = (project.folder / "manifest.csv").read_text()
    project.write("manifest.csv", manifest.replace(row["path"], "own.wav"))
    return row["path"], shutil.copy(row["path"], project.folder / "own.wav")


def test_code_and_weights_fail_the_system_and_other_files_get_a_warning(project, caplog):
    project.with_few_utterances()
    project.write("helped.py", START + FILES)
    project.write("own.py", START + FILES[FILES.index("def read") :])
    systems = {
        "code": "helped.py:helper",
        "weights": {"use": "own.py:read", "file": "gain.pt"},
        "text": {"use": "own.py:read", "file": "gain.txt"},
        "guessed": {"use": "own.py:guessed", "file": "gain.npy"},
    }
    project.extend(anonymizers=systems, utility={"snr": "quick.py:snr"})

    def put_back():
        for suffix in ("py", "pt", "txt", "npy"):
            project.write(f"gain.{suffix}", "GAIN = 0.5")

    put_back()
    edit = project.write("edit", "GAIN = 0.9")
    failures = project.run(jobs=1).failures
    edit.unlink()
    put_back()
    results = project.run()
    assert {name: figure(results, name, "snr") for name in systems} == dict.fromkeys(
        systems, HALVED
    )
    assert failures.keys() == {"code", "weights"}
    assert "gain.py changed during the run" in failures["code"][0]
    assert "gain.pt changed during the run" in failures["weights"][0]
    (warning,) = caplog.messages
    assert "gain.npy" in warning and "gain.txt changed during the run" in warning
    assert not any(project.todo().values())


@pytest.mark.parametrize("audio", ["clip.audio", "soundfile.read(clip.utterance.path)[0]"])
def test_a_changed_recording_fails_and_leaves_no_audio_to_resume_from(project, audio):
    original, own = own_recording(project.with_few_utterances())
    project.write("own.py", START + RECORDING.format(audio=audio))
    project.extend(anonymizers={"half": "own.py:Halve"}, utility={"snr": "quick.py:snr"})
    samples = soundfile.read(original)[0]
    soundfile.write(project.folder / "edit", samples[::-1], 16000, format="WAV")
    failures = project.run(jobs=1).failures
    (project.folder / "edit").unlink()
    shutil.copy(original, own)
    assert figure(project.run(), "half", "snr") == HALVED
    assert "own.wav changed during the run" in failures["half"][0]


@pytest.mark.parametrize("other_files", [0, 2001])
def test_changed_precomputed_audio_fails(project, other_files):
    project.with_few_utterances()
    for i in range(other_files):
        project.write(f"made/{i}.txt", "")
    (project.folder / "made").mkdir(exist_ok=True)
    for row in project.rows:
        file = shutil.copy(row["path"], project.folder / "made" / f"{row['utterance']}.wav")
    soundfile.write(project.folder / "edit", np.full(16000, 0.1), 16000, format="WAV")
    # Plugins are checked after their files are hashed, and before any work.
    code = "class Edit(vpbench.UtilityMetric):\n"
    code += f"    def check(self, data): edit('{file}')\n"
    code += "    def measure(self, clip, original): return {'one': 1.0}\n"
    project.write("own.py", START + code)
    made = {"use": "precomputed", "folder": "made"}
    results = project.extend(anonymizers={"made": made}, utility={"one": "own.py:Edit"}).run(jobs=1)
    assert f"{file.name} changed during the run" in results.failures["made"][0]


def test_a_plugin_may_write_to_the_files_that_its_options_name(project):
    code = "import os\ndef f(audio, folder: Path, last: str):\n"
    code += "    (folder / 'dump.npy').write_bytes(os.urandom(8))\n"
    code += "    (HERE / last).write_bytes(os.urandom(8))\n    return audio / 2\n"
    project.with_few_utterances().write("own.py", START + code)
    project.write("dumps/dump.npy", "")
    project.write("last.pt", "")
    system = {"use": "own.py:f", "folder": "dumps", "last": "last.pt"}
    project.extend(anonymizers={"f": system}, utility={"snr": "quick.py:snr"})
    assert figure(project.run(), "f", "snr") == HALVED
