"""`command` for one file at a time, and for a program that stays running."""

import sys

import pytest

from conftest import figure

HISS = """
import json, os, sys
import numpy as np, soundfile

def hiss(source, output, seed):
    audio, rate = soundfile.read(source)
    noise = np.random.default_rng(int(seed)).normal(0, 0.01, len(audio))
    soundfile.write(output, audio + noise, rate)

if len(sys.argv) == 4:
    hiss(*sys.argv[1:])
elif len(sys.argv) == 2:
    for row in map(json.loads, open(sys.argv[1])):
        hiss(row["input"], row["output"], row["seed"])
else:
    print("started", os.getpid(), file=open(os.environ["STARTS"] + "/starts", "a"))
    for row in map(json.loads, sys.stdin):
        print("some chatter", end="")
        hiss(row["input"], row["output"], row["seed"])
        print(row["output"])
"""


def command(*args, **options):
    return {"h": {"use": "command", "args": [sys.executable, "hiss.py", *args], **options}}


def test_all_modes_agree_and_a_stream_starts_once(project, monkeypatch):
    monkeypatch.setenv("STARTS", str(project.folder))
    project.with_few_utterances().write("hiss.py", HISS)
    found = []
    for system in (
        command("{manifest}"),
        command("{input}", "{output}", "{seed}", mode="file"),
        command(mode="stream"),
    ):
        results = project.extend(anonymizers=system, utility={"snr": "quick.py:snr"}).run(jobs=1)
        assert not results.failures
        found.append(figure(results, "h", "snr"))
    assert len(set(found)) == 1
    attackers = {
        "lazy": {"enrol_copies": 3},
        "c": {"use": "quick.py:Centred", "encoder": "spectrum"},
    }
    (project.folder / "starts").unlink()
    assert not project.extend(anonymizers=system, attackers=attackers).run(jobs=1).failures
    (line,) = (project.folder / "starts").read_text().splitlines()
    with pytest.raises(FileNotFoundError):  # or it is a zombie, with no program
        open(f"/proc/{line.split()[1]}/exe").close()


@pytest.mark.parametrize(
    ("code", "system", "message"),
    [
        ("import sys; open(sys.argv[1])", command("{input}", "{output}"), "set `mode: file`"),
        ("raise SystemExit('no model')", command(mode="stream"), "status 1 before it had answered"),
        ("import time; time.sleep(60)", command(mode="stream", timeout=1), "within 1 s"),
        (
            "print(__import__('json').loads(input())['output'])",
            command(mode="stream"),
            "wrote no file",
        ),
    ],
)
def test_a_program_that_fails(project, code, system, message):
    project.with_few_utterances().write("hiss.py", code)
    (failure,) = project.extend(anonymizers=system).run().failures["h"]
    assert message in failure
