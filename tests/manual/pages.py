"""Reads the manual's pages, and runs what they show."""

import os
import re
import subprocess
import sys
from pathlib import Path

from conftest import ROOT
from vpbench.protocol.document import BUNDLED

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(project, commands):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "VPBENCH_CACHE": str(project.cache)}
    done = subprocess.run(
        ["bash", "-e", "-c", commands],
        cwd=project.folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-500:] + done.stderr
    return done.stdout


def write_files(project, page):
    """Each example of a file starts with a comment that names it."""
    for code in blocks(page, "python") + blocks(page, "yaml"):
        project.write(code.split()[1], code)


def shrink_the_demo(project):
    """A file named `demo` stands in for the bundled protocol, with a part of its speech."""
    project.write("few.txt", "\n".join(f"eval-{g}0{i}-05" for g in "fm" for i in range(3)))
    project.write("errors.py", "def wer(audio, original): return len(audio) % 7")
    project.write(
        "demo",
        f"""
        extends: {BUNDLED / "demo.yaml"}
        data: {{eval: {{synthetic: {{trial: {{only: few.txt}}}}}}, train: {{first: 3}}}}
        utility: {{pesq: null, wer: {{use: errors.py:wer, model: null}}}}
        """,
    )
