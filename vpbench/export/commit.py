"""The git commit of vpbench's own code, where it runs from a checkout."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
#: What a run's results can depend on. An edit elsewhere, as under results/, does not count.
CODE = ("vpbench", "anonymizers", "attackers", "protocols", "pyproject.toml")


def commit_of(root: Path = ROOT) -> str:
    """Returns the commit, with "+changes" if the code differs from it, or "" if none is known.

    An installed copy has none, even if it lies within somebody else's repository.
    """
    if not ((root / ".git").exists() and shutil.which("git")):
        return ""
    if not _git(root, "ls-files", "vpbench/__init__.py"):  # a mere copy, or git refuses the folder
        return ""
    changes = _git(root, "status", "--porcelain", "--", *CODE)
    return _git(root, "rev-parse", "HEAD") + ("+changes" if changes else "")


def _git(root: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
