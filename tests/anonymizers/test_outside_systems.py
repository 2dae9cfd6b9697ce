"""`command`, and the targets of `precomputed`."""

import os
import shutil
import sys

import pytest

from conftest import Project, figure, read_rows

PROGRAM = """\
import json, os, shutil, sys, time

mode, manifest = sys.argv[1:3]
assert "PYTHONPATH" not in os.environ and os.path.isfile("base.yaml")
print("x" * 5000, os.environ.get("LAST"), sys.argv[3:], file=sys.stderr, flush=True)
rows = [json.loads(line) for line in open(manifest)]
if mode == "hang":
    time.sleep(600)
for row in rows[mode == "skip" :]:
    shutil.copy(row["target_files"][0] if row["target"] else row["input"], row["output"])
if mode == "spoil":
    open(rows[0]["output"], "w").close()
sys.exit(3 * (mode == "fail"))
"""


def system(mode, *more, **options):
    args = [sys.executable, "program.py", mode, "{manifest}", *more]
    return {"use": "command", "args": args, **options}


@pytest.fixture(scope="module")
def commanded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("a folder; $HOME"))
    project.write("program.py", PROGRAM)
    project.extend(
        anonymizers={
            "folders": {"use": "command", "args": ["cp", "-r", "{input}/.", "{output}"]},
            "swap": system("copy", targeted=True, targets="same-gender"),
            "fail": system("fail", "$(id); *", 0.5, env={"LAST": "words"}),
            "hang": system("hang", timeout=2, env={"LAST": "breath"}),
            "skip": system("skip"),
            "spoil": system("spoil"),
        }
    )
    return project, project.run()


def test_a_program_gets_the_audio_and_the_targets(commanded):
    project, results = commanded
    clear, copied = (figure(results, s, "deid_eer", "lazy") for s in ("original", "folders"))
    assert copied == pytest.approx(clear, abs=1)
    rows = read_rows(project.out / "utterances" / "swap" / "small.csv")
    assert all(row["target"].startswith(f"target-{row['gender']}") for row in rows)
    assert len({(row["target"], row["seconds"]) for row in rows}) == 4


def test_one_that_fails_hangs_or_skips_fails_alone_with_its_last_words(commanded):
    failures = {name: texts[0] for name, texts in commanded[1].failures.items()}
    assert failures.keys() == {"fail", "hang", "skip", "spoil"}
    assert "status 3" in failures["fail"] and failures["fail"].endswith("words ['$(id); *', '0.5']")
    assert "stopped after 2 s" in failures["hang"] and failures["hang"].endswith("breath []")
    assert "wrote no file for eval-f00-0" in failures["skip"]
    assert "cannot be decoded" in failures["spoil"]


def test_an_edit_to_its_script_recomputes_it(commanded):
    project, _ = commanded
    assert project.todo()["swap"] == 0
    project.write("program.py", PROGRAM + "# edited\n")
    todo = project.todo()
    assert todo["swap"] > 0 and todo["folders"] == 0


def test_a_wrong_command_is_refused_before_any_work(project):
    problems = project.extend(
        anonymizers={
            "a": {"use": "command", "args": ["cp -r {input}/. {output}"]},
            "b": {"use": "command", "args": ["cp", "{input}"]},
            "c": {"use": "command", "args": [f".{os.sep}base.yaml", "{manifest}"]},
            "d": {"use": "command", "args": "cp {manifest}"},
        }
    ).problems()
    assert "no program 'cp -r {input}/. {output}'" in problems
    assert "b: args must hold {manifest}, or" in problems
    assert "no program './base.yaml' that can be run" in problems and "should be a list" in problems


def test_precomputed_audio_with_its_targets_faces_the_target_attackers(project):
    rows = [row for row in project.rows if row["split"] != "target"]
    (project.folder / "theirs").mkdir()
    for row in rows:
        shutil.copy(row["path"], project.folder / "theirs" / f"{row['utterance']}.wav")
    lines = [f"{row['utterance']}\t00{i % 2}" for i, row in enumerate(rows)]
    project.write("targets", "\r\n".join([*lines, "enrol/eval-f00-00 other"]))
    head = {"use": "target-classifier", "encoder": "spectrum", "train": {"batch": 8, "epochs": 1}}
    results = project.extend(
        data={"targets": None},
        anonymizers={"theirs": {"use": "precomputed", "folder": "theirs", "targets": "targets"}},
        attackers={"head": head},
    ).run()
    assert figure(results, "theirs", "target_ver_chance", "head") == 50
    found = read_rows(project.out / "utterances" / "theirs" / "small.csv")
    assert {row["target"] for row in found} == {"000", "001", "other"}
    project.write("targets", "\n".join(lines[1:]))
    assert f"no target for the {rows[0]['split']} utterance" in project.problems()
    project.write("targets", "a b\na c\n")
    assert "targets:2: theirs: 'a' is already on line 1" in project.problems()
    project.write("targets", "a b\nd\n")
    assert "targets:2: theirs: expected" in project.problems()


def test_another_speakers_file_never_stands_in_for_a_missing_one(project):
    for number, row in enumerate(project.rows[:6]):
        for folder in ("corpus", "copy"):
            shutil.copy(row["path"], project.write(f"{folder}/s{number // 3}/{number % 3}.wav", ""))
    (project.folder / "copy/s0/1.wav").unlink()
    source = {"folder": "corpus", "only": project.write("used", "s0/0\ns0/1\ns1/0\ns1/2").name}
    sides = {"enrol": source | {"first": 1}, "trial": source | {"skip": 1}}
    project.extend(
        data={"train": None, "targets": None, "eval": {"small": None, "own": sides}},
        anonymizers={"copy": {"use": "precomputed", "folder": "copy"}},
    )
    assert "has no file for the trial utterance s0/1" in project.problems().replace("'", "")
