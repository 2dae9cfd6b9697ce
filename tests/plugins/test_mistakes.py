"""What the author of a broken plugin is told, and `--debug`."""

import os
import subprocess
import sys

import pytest

import vpbench
from conftest import figure

RAISES = "def helper(audio):\n    return 1 / 0\n\ndef f(audio):\n    return helper(audio)\n"
CLASS = "import vpbench\nclass f(vpbench.Anonymizer):\n    def anonymize({}):\n        return {}"
SAMPLES = "f (bad.py:1) must return the samples alone"
MISTAKES = {
    "def f(): pass": "write `def f(audio, option=default)`",
    "def f(*, audio): pass": "write `def f(audio, option=default)`",
    "def f(rng, audio): pass": "write `def f(audio, option=default)`",
    "def f(audio, sr): pass": "'sr' is required. Give it in the protocol, or write `def f(audio",
    "def f(audio): return audio, 16000": f"returned a tuple instead of audio. {SAMPLES}",
    "def f(audio): return {'audio': audio}": f"a dict instead of audio. {SAMPLES}",
    "def f(audio): return audio[None]": SAMPLES,
    "def f(audio): pass": SAMPLES,
    CLASS.format("self, audio, sr", "audio"): "must have the form `def anonymize(self, clip)`",
    CLASS.format("clip", "clip.audio"): "must have the form `def anonymize(self, clip)`",
    CLASS.format("self, audio", "audio / 2"): "whose samples are `clip.audio`",
}


@pytest.mark.parametrize("code", MISTAKES)
def test_run_and_plugin_check_give_the_expected_form(project, monkeypatch, code):
    def from_run():
        return project.run(system="bad.py:f", jobs=1).failures["f"]

    monkeypatch.chdir(project.folder)
    project.with_few_utterances().extend(attackers=None, utility={"snr": "quick.py:snr"})
    project.write("bad.py", code)
    for attempt in (from_run, lambda: vpbench.check_plugin("bad.py:f", device="cpu")):
        try:
            said = "\n".join(attempt())
        except vpbench.InputError as error:
            said = str(error)
        assert MISTAKES[code] in said


def test_an_unknown_option_gets_the_plugins_own(project):
    found = project.extend(anonymizers={"h": {"use": "quick.py:hiss", "snr": 3}}).problems()
    assert "The options of hiss itself: level." in found


def test_a_failure_is_shown_once_with_its_line_and_utterance(project):
    project.write("bad.py", RAISES)
    centred = {"centred": {"use": "quick.py:Centred", "encoder": "spectrum"}}
    project.extend(anonymizers={"bad": "bad.py:f"}, attackers=centred, utility={"snr": "snr"})
    done = project.cli("run", "protocol.yaml")
    said = done.stdout + done.stderr
    assert done.returncode == 1 and said.count("ZeroDivisionError") == 1
    assert "bad.py:2: ZeroDivisionError" in said and "utterance eval-" in said


def test_debug_stops_at_the_first_failure_with_the_plugins_traceback(project):
    project.write("bad.py", RAISES)
    done = project.cli("run", "protocol.yaml", "--system", "bad.py:f", "--debug", "--limit", 2)
    lines = done.stderr[done.stderr.index("Traceback") :].splitlines()
    assert done.returncode == 1 and lines[1].endswith('bad.py", line 5, in f')
    assert lines[-1].startswith("While anonymizing with f: utterance eval-")


def test_debug_gives_a_breakpoint_the_terminal(project):
    project.write("bad.py", "def f(audio):\n    breakpoint()\n    return audio")
    words = [sys.executable, "-m", "vpbench", "run", "protocol.yaml", "--system", "bad.py:f"]
    words += ["--cache", project.cache, "--limit", "2"]
    typed = "p audio.dtype\nq\n"
    options = {"cwd": project.folder, "input": typed, "capture_output": True, "text": True}
    assert "dtype('float32')" in subprocess.run([*words, "--debug"], **options).stdout
    assert "needs --debug" in subprocess.run(words, **options).stderr


def test_debug_is_one_process_and_runs_each_edit(project, monkeypatch):
    project.write("levels.py", "LEVEL = 0.01")
    project.write(
        "mine.py",
        f"import os, levels\ndef f(audio, rng):\n    assert os.getpid() == {os.getpid()}\n"
        "    return audio + rng.normal(0, levels.LEVEL, len(audio))",
    )
    monkeypatch.syspath_prepend(project.folder)
    held = __import__("levels")  # as a notebook might
    project.with_few_utterances().extend(
        anonymizers={"s": "mine.py:f"}, utility={"snr": "quick.py:snr"}
    )
    first = figure(project.run(debug=True), "s", "snr")
    project.write("levels.py", "LEVEL = 1e-3")
    assert figure(project.run(debug=True), "s", "snr") == pytest.approx(first + 20, abs=0.1)
    assert sys.modules.pop("levels") is held
    project.write("mine.py", RAISES)
    with pytest.raises(ZeroDivisionError):
        project.run(debug=True)


@pytest.mark.parametrize("command", ["run", "init", "anonymize", "report", "cache prune"])
def test_help_shows_no_type_for_a_switch(project, command):
    shown = project.cli(*command.split(), "--help").stdout
    assert "--help" in shown and "bool" not in shown.lower()
