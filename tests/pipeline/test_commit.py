"""The commit that a run records."""

import subprocess

from conftest import ROOT
from vpbench.export.commit import commit_of


def git(folder, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *author, *arguments], cwd=folder, text=True).strip()


def test_only_a_checkout_has_one_and_only_changed_code_marks_it(tmp_path):
    (tmp_path / "vpbench").mkdir()
    (tmp_path / "vpbench" / "__init__.py").touch()
    (tmp_path / "notes.txt").touch()
    assert commit_of(tmp_path) == ""
    git(tmp_path, "init")
    git(tmp_path, "add", "notes.txt")
    git(tmp_path, "commit", "-m", "Somebody else's project")
    assert commit_of(tmp_path) == ""
    git(tmp_path, "add", "vpbench")
    git(tmp_path, "commit", "-m", "Ours")
    (tmp_path / "notes.txt").write_text("edited")
    head = git(tmp_path, "rev-parse", "HEAD")
    assert commit_of(tmp_path) == head
    (tmp_path / "vpbench" / "new.py").touch()
    assert commit_of(tmp_path) == f"{head}+changes"


def test_a_run_records_it(project):
    versions = project.with_few_utterances().run()._metadata.versions
    assert versions.get("commit", "") == commit_of()
    if (ROOT / ".git").exists():
        assert versions["commit"].startswith(git(ROOT, "rev-parse", "HEAD"))
