"""What a run that is stopped leaves behind, and a second run into its folder."""

import os
import signal
import time

import pytest

# Writes its process group, which is its worker's, and waits until the test lets it go on.
WAIT = """\
cut -d ' ' -f 5 /proc/$$/stat > group; mv group started
while [ ! -e go ]; do sleep 0.05; done
cp -r "$1"/. "$2"
"""


def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_recordings(folder):
    """By os.walk, which goes on if an idle worker removes its own folder meanwhile."""
    return any(name.endswith(".wav") for _, _, names in os.walk(folder) for name in names)


@pytest.fixture
def waiting(project, tmp_path_factory):
    """A run in the middle of a command, and its folder for temporary files."""
    temporary = tmp_path_factory.mktemp("t")
    project.with_few_utterances().write("wait.sh", WAIT)
    args = ["sh", "wait.sh", "{input}", "{output}"]
    project.extend(anonymizers={"waits": {"use": "command", "args": args}})
    # If the tests were started in the background, the run would inherit that they ignore Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    run = project.start("run", "protocol.yaml", "--out", "out", "--jobs", 1, TMPDIR=str(temporary))
    signal.signal(signal.SIGINT, before)
    try:
        assert comes_true((project.folder / "started").exists, 120)
        assert has_recordings(temporary)
        yield run, temporary
    finally:
        run.kill()
        run.communicate()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_clear_recordings(waiting, stop):
    run, temporary = waiting
    run.send_signal(stop)
    run.communicate(timeout=60)
    assert comes_true(lambda: not os.listdir(temporary), 10)


def test_the_next_command_clears_up_after_a_run_that_died_with_its_workers(project, waiting):
    run, temporary = waiting
    assert project.cli("check", "protocol.yaml", TMPDIR=str(temporary)).returncode == 0
    assert has_recordings(temporary), "the files of a living run were taken"
    run.send_signal(signal.SIGSTOP)  # so that neither can clear up for the other
    os.killpg(int((project.folder / "started").read_text()), signal.SIGKILL)
    run.kill()
    run.communicate(timeout=60)
    assert has_recordings(temporary)
    assert project.cli("check", "protocol.yaml", TMPDIR=str(temporary)).returncode == 0
    assert not has_recordings(temporary)


def test_a_second_run_into_the_same_folder_is_refused_until_the_first_ends(project, waiting):
    run, _ = waiting
    project.write("other.yaml", "extends: base.yaml\nanonymizers: {half: 'quick.py:halve'}")
    second = project.cli("run", "other.yaml", "--out", "out")
    assert second.returncode == 2 and "another run is writing to out" in second.stderr
    project.write("go", "")
    run.communicate(timeout=120)
    assert run.returncode == 0
    assert set(os.listdir(project.out / "scores")) == {"original", "waits"}
    assert project.cli("run", "other.yaml", "--out", "out").returncode == 0
    assert set(os.listdir(project.out / "scores")) == {"original", "half"}
