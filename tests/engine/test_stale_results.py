"""An edit between two runs recomputes, by whatever way a plugin or a command reaches the file."""

import os
import py_compile
import sys

import pytest

from conftest import Project, figure

# The signal-to-noise ratios of the gains 0.5 and 0.9.
BEFORE, AFTER = pytest.approx(6.02, abs=0.01), pytest.approx(20, abs=0.01)
GAIN = "GAIN = 0.5\n"
START = "import importlib.util, sys\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
APPLY = "def f(audio): return audio * GAIN\n"
PROGRAM = """\
import pathlib, sys, wave
import numpy as np

for file in pathlib.Path(sys.argv[1]).iterdir():
    with wave.open(str(file)) as old, wave.open(f"{sys.argv[2]}/{file.name}", "wb") as new:
        samples = np.frombuffer(old.readframes(-1), "int16")
        new.setparams(old.getparams())
        new.writeframes((samples * GAIN).round().astype("int16").tobytes())
"""
PYTHON, FOLDERS = sys.executable, ("{input}", "{output}")


def command(*args, **options):
    return {"use": "command", "args": args, **options}


#: For each system, its entry and its files. The last file has the gain.
SYSTEMS = {
    "sys-path": (
        "a.py:f",
        {
            "a.py": f"{START}sys.path.insert(0, str(HERE / 'a'))\nfrom a1 import GAIN\n{APPLY}",
            "a/a1.py": "from a2 import GAIN\n",
            "a/a2.py": GAIN,
        },
    ),
    "sys-path-on-first-use": (
        "b.py:f",
        {
            "b.py": f"{START}def f(audio):\n    sys.path.append(str(HERE / 'b'))\n"
            "    return audio * importlib.import_module('b1').GAIN\n",
            "b/b1.py": GAIN,
        },
    ),
    "loaded-by-path": (
        "c.py:f",
        {
            "c.py": f"{START}spec = importlib.util.spec_from_file_location('m', HERE / 'c/c1.py')\n"
            "module = importlib.util.module_from_spec(spec)\nspec.loader.exec_module(module)\n"
            f"GAIN = module.GAIN\n{APPLY}",
            "c/c1.py": GAIN,
        },
    ),
    "bytecode-of-a-helper": ("d.py:f", {"d.py": f"from d1 import GAIN\n{APPLY}", "d1.py": GAIN}),
    "bytecode-of-a-module": ("e.gain:f", {"e/__init__.py": "", "e/gain.py": GAIN + APPLY}),
    "text-names-a-file": (
        {"use": "f.py:f", "weights": "f.bin"},
        {
            "f.py": f"{START}def f(audio, weights: str):\n"
            "    return audio * float((HERE / weights).read_text())\n",
            "f.bin": "0.5",
        },
    ),
    "default-text-names-a-folder": (
        "g.py:f",
        {
            "g.py": f"{START}def f(audio, models: list[str] = ['g']):\n"
            "    return audio * float((HERE / models[0] / 'gain').read_text())\n",
            "g/gain": "0.5",
        },
    ),
    "python-m": (
        command(PYTHON, "-m", "h.main", *FOLDERS),
        {"h/main.py": f"from .gain import GAIN\n{PROGRAM}", "h/gain.py": GAIN},
    ),
    "bash-c": (
        command("bash", "-c", f"'{PYTHON}' i.py {{input}} {{output}}"),
        {"i.py": GAIN + PROGRAM},
    ),
    "folder": (command(PYTHON, "j", *FOLDERS), {"j/__main__.py": GAIN + PROGRAM}),
    "helper-of-a-script": (
        command(PYTHON, "k/main.py", *FOLDERS),
        {"k/main.py": f"from gain import GAIN\n{PROGRAM}", "k/gain.py": GAIN},
    ),
    "shell-script": (
        command("bash", "l/run.sh", *FOLDERS),
        {"l/run.sh": f"'{PYTHON}' $(dirname $0)/main.py $1 $2\n", "l/main.py": GAIN + PROGRAM},
    ),
    "python-path": (
        command(PYTHON, "-m", "main", *FOLDERS, env={"PYTHONPATH": "m"}),
        {"m/main.py": GAIN + PROGRAM},
    ),
}


def edit_within_the_second(file, old, new):
    """Leaves bytecode of the old content that Python takes for current."""
    if file.suffix == ".py":
        py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """The results before and after an edit, and the tasks to do in between and after undoing it."""
    project = Project(tmp_path_factory.mktemp("edited")).with_few_utterances()
    gains = []
    for _, files in SYSTEMS.values():
        written = [project.write(name, text) for name, text in files.items()]
        gains.append(written[-1])
    systems = {name: entry for name, (entry, _) in SYSTEMS.items()}
    project.extend(anonymizers=systems, utility={"snr": "quick.py:snr"})
    before = project.run(out=project.folder / "before")
    untouched = project.todo()
    for file in gains:
        edit_within_the_second(file, "0.5", "0.9")
    after = project.run()
    for file in gains:
        edit_within_the_second(file, "0.9", "0.5")
    return before, after, untouched, project.todo()


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_edit_recomputes_and_nothing_else_does(edited, system):
    before, after, untouched, undone = edited
    assert (figure(before, system, "snr"), figure(after, system, "snr")) == (BEFORE, AFTER)
    assert untouched[system] == undone[system] == 0


def test_code_that_cannot_be_followed_gets_a_warning_that_names_the_option(project):
    project.write("checkpoints/model.pt", "")
    project.write("plain.py", GAIN + PROGRAM)
    project.write("starter.py", "import subprocess")
    project.write("here.py", "def f(audio, root: str = '.'): return audio")
    inline = ("bash", "-c", "convert {input} {output}")
    doubtful = {
        "inline": command(*inline),
        "installed": command(PYTHON, "-m", "elsewhere", *FOLDERS),
        "starter": command(PYTHON, "starter.py", *FOLDERS),
    }
    known = {
        "declared": command(*inline, depends_on=["checkpoints"]),
        "plain": command(PYTHON, "plain.py", *FOLDERS),
    }
    project.extend(anonymizers=doubtful | known | {"root": "here.py:f"})
    done = project.cli("check", "protocol.yaml")
    warnings = [line for line in done.stderr.splitlines() if line.startswith("warning: ")]
    options = {line.split(": ")[2]: line.split()[-1] for line in warnings}
    assert options == dict.fromkeys(doubtful, "`depends_on`") | {"root": "`files()`"}
    assert done.returncode == 0


def test_a_copy_of_a_plugin_does_not_take_the_results_of_the_other_folders_helper(project):
    _, files = SYSTEMS["sys-path"]
    project.with_few_utterances()
    for folder, gain, expected in (("one", "0.5", BEFORE), ("two", "0.9", AFTER)):
        for name, text in files.items():
            project.write(f"{folder}/{name}", text.replace("0.5", gain))
        project.extend(anonymizers={"a": f"{folder}/a.py:f"}, utility={"snr": "quick.py:snr"})
        assert figure(project.run(), "a", "snr") == expected
