"""What makes a plugin run again, and what keeps two runs from being ranked together."""

import json
import shutil

import pytest
from test_revisions import PINS, pin_of

import vpbench
from conftest import ROOT
from vpbench.engine import device
from vpbench.pipeline.plan.system_plan import plan_run
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.protocol import resolve_protocol
from vpbench.plugins.fingerprints import setup_fingerprints
from vpbench.plugins.source import read_source
from vpbench.problems import Problems
from vpbench.protocol.loading import Changes, load_protocol

ATTACKER = '''\
"""An attacker."""
from dataclasses import dataclass
import vpbench

@dataclass
class Mine(vpbench.Attacker):
    """The cosine."""
    encoder: vpbench.Encoder
    # options

    def embed(self, clip):
        return self.encoder.embed(clip) * 2
'''
NEURAL = """\
import torch
import vpbench

class Tiny(getattr(vpbench, "Neural" + "Encoder")):
    recipe = vpbench.Recipe(epochs=1, batch=8, chunk_seconds=0.5)

    def network(self):
        layers = torch.nn.Unflatten(1, (1, -1)), torch.nn.Conv1d(1, 8, 64, stride=64)
        return torch.nn.Sequential(*layers, torch.nn.AdaptiveMaxPool1d(1), torch.nn.Flatten())
"""


def source_of(folder, code):
    (folder / "plugin.py").write_text(code)
    return read_source(folder / "plugin.py", None, folder)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (
            "def f(x): return x",
            '"""New."""\n\n\ndef f( x ):\n    "Doc."\n    return (x)  # so',
            True,
        ),
        ("x = 'a'", 'x = "a"', True),
        ("x = 1", "x = 1.0", False),
        ("x = 1", "x = True", False),
        ("x = 'a'", "x = b'a'", False),
        ("x = a - b", "x = b - a", False),
        ("x = [[a], b]", "x = [[a, b]]", False),
        ("x = {**a, b: c}", "x = {a: b, **c}", False),
        ("x = a[b:]", "x = a[:b]", False),
        ("if a:\n    b()\nc()", "if a:\n    b()\n    c()", False),
        ("f = lambda: 'a'", "f = lambda: 'b'", False),
        ("def f(*, a=1, b): pass", "def f(*, a, b=1): pass", False),
    ],
)
def test_code_is_known_by_what_it_does(tmp_path, first, second, same):
    assert (source_of(tmp_path, first) == source_of(tmp_path, second)) == same


@pytest.mark.parametrize(
    "code",
    [
        "from vpbench import NeuralEncoder",
        "from vpbench import *",
        "import vpbench\nvpbench.NeuralEncoder",
        "import vpbench as vb\nvb.NeuralEncoder",
        "import vpbench\nvpbench.training.NeuralEncoder",
        "from vpbench import training as t\nt.NeuralEncoder",
        "from vpbench.training import NeuralEncoder",
        "from vpbench.training.encoder import NeuralEncoder",
        "def f():\n    import vpbench.training.encoder",
    ],
)
def test_the_training_loop_counts_under_any_spelling(tmp_path, code):
    source = source_of(tmp_path, code)
    assert any(file.endswith("training/loop.py") for file in source.core_files)
    assert "vpbench.training" in source.modules and "torch" in source.libraries


def test_a_plugin_depends_on_no_more_than_it_uses(tmp_path):
    source = source_of(
        tmp_path, "import vpbench\nvpbench.Anonymizer, vpbench.run, vpbench.dsp.unit"
    )
    assert set(source.modules) == {"vpbench", "vpbench.dsp"} and "torch" not in source.libraries


def test_a_comment_recomputes_nothing_and_the_runs_join(project):
    project.write("mine.py", ATTACKER)
    project.extend(attackers={"lazy": {"use": "mine.py:Mine"}}).run(out=project.folder / "a")
    project.write("mine.py", ATTACKER.replace("The cosine", "Ours").replace("# options", "\n# No."))
    assert project.todo() == {"original": 0}
    assert vpbench.load_results(project.folder / "a", project.run().folder)


@pytest.mark.parametrize(
    ("before", "after", "given", "differs"),
    [
        ("", "", {}, "code"),
        ("revision = 1", "revision = 1", {}, ""),
        ("revision = 1", "revision = 2", {}, "code"),
        ("revision = 1", "revision = 1; gain: float = 1.0", {}, ""),
        ("revision = 1", "revision = 1; gain: float = 1.0", {"gain": 2.0}, "options"),
        ("revision: int = 1", "revision: int = 1", {}, "code"),  # an option, such as a model's
    ],
)
def test_edited_code_runs_again_and_joins_by_its_revision(project, before, after, given, differs):
    project.write("mine.py", ATTACKER.replace("# options", before))
    first = project.extend(attackers={"lazy": {"use": "mine.py:Mine"}}).run(
        out=project.folder / "a"
    )
    project.write("mine.py", ATTACKER.replace("# options", after).replace("* 2", "+ 0"))
    project.extend(attackers={"lazy": {"use": "mine.py:Mine", **given}})
    assert project.todo()["original"] > 0
    folders = first.folder, project.run().folder
    for order in (folders, folders[::-1]):
        if differs:
            with pytest.raises(vpbench.InputError, match=f"differ in their {differs}"):
                vpbench.load_results(*order)
        else:
            assert list(vpbench.load_results(*order).leaderboard.system) == ["original"]


def test_a_subclass_does_not_inherit_a_revision_and_a_function_may_declare_one(project):
    project.write(
        "mine.py",
        ATTACKER.replace("# options", "revision = 4")
        + "class Changed(Mine): pass\n"
        + "@vpbench.with_revision(7)\ndef f(audio, original): return 1.0",
    )
    project.extend(attackers={"lazy": {"use": "mine.py:Changed"}}, utility={"f": "mine.py:f"}).run()
    run = json.loads((project.out / "run.json").read_text())
    assert run["attackers"]["lazy"]["plugin"]["revision"] is None
    assert run["utility"]["f"]["revision"] == 7


def test_an_edited_loop_fails_its_pin_and_a_raised_revision_retrains_and_parts_the_runs(project):
    copy = shutil.copytree(ROOT / "vpbench", project.folder / "upgrade" / "vpbench")
    project.write("tiny.py", NEURAL)
    project.extend(encoders={"spectrum": {"use": "tiny.py:Tiny"}})

    def edit(name, old, new):
        text = (copy / name).read_text()
        assert old in text
        (copy / name).write_text(text.replace(old, new, 1))

    def run(out):
        done = project.cli("run", "protocol.yaml", "--out", out, PYTHONPATH=str(copy.parent))
        assert done.returncode == 0, done.stderr
        return len(list(project.cache.rglob("network.safetensors")))

    pinned = json.loads(PINS.read_text())["vpbench.training"]
    assert run("first") == 1
    edit("training/loop.py", "\nclass ", "\n# A comment.\nclass ")
    assert run("commented") == 1 and pin_of("vpbench.training", copy) == pinned
    edit("training/__init__.py", "REVISION = ", "REVISION = 1 + ")
    assert run("raised") == 2
    edit("training/loop.py", "LARGEST_GRADIENT = ", "LARGEST_GRADIENT = 2 * ")
    assert run("edited") == 3 and pin_of("vpbench.training", copy) != pinned
    assert vpbench.load_results(project.folder / "first", project.folder / "commented")
    with pytest.raises(vpbench.InputError, match="differ in their code"):
        vpbench.load_results(project.folder / "first", project.folder / "raised")


def test_an_encoder_with_a_new_option_keeps_its_fingerprint_while_that_is_at_its_default():
    def fingerprints(at_default, **options):
        return set(setup_fingerprints("Encoder", options, at_default, [], []))

    (old,) = fingerprints([], layer=2)
    assert old in fingerprints(["new"], layer=2, new=False)
    assert old not in fingerprints([], layer=2, new=True)
    assert fingerprints(["new"], layer=2, new=False).isdisjoint(
        fingerprints(["layer", "new"], layer=0, new=False)
    )


ON_GPU = """\
from dataclasses import dataclass
import vpbench

def plain(audio): return audio

@dataclass
class Onnx(vpbench.Analysis):
    uses_gpu = True

@dataclass
class Declares(vpbench.Anonymizer):
    uses_gpu: bool | None = None
    source_analyses = [Onnx()]
"""


def test_a_gpu_goes_to_the_plugins_that_declare_it_and_else_to_those_that_import_torch(
    project, monkeypatch
):
    monkeypatch.setattr(device, "count_gpus", lambda: 1)
    monkeypatch.setattr(device, "TRY_GPUS", "")
    project.write("gpu.py", ON_GPU)
    project.write("torched.py", ON_GPU + "def later(): import torch")
    command = {"use": "command", "args": ["cp", "{input}", "{output}"]}
    systems = {
        "plain": ("gpu.py:plain", False),
        "torch": ("torched.py:plain", True),
        "yes": ({"use": "gpu.py:Declares", "uses_gpu": True}, True),
        "no": ({"use": "torched.py:Declares", "uses_gpu": False}, False),
        "command": (command, True),
        "command-cpu": (command | {"uses_gpu": False}, False),
    }
    project.extend(anonymizers={name: entry for name, (entry, _) in systems.items()})
    problems = Problems()
    with Machine(project.cache, "cuda", 1, True, problems) as machine:
        loaded = load_protocol(project.protocol, Changes(), project.cache, problems)
        plan_run(resolve_protocol(loaded, (), machine, problems), machine)
    gpu = {task.resources.label: task.resources.gpu for task in machine.graph.tasks.values()}
    assert {name: gpu[f"anonymizing with {name}"] for name in systems} == {
        name: expected for name, (_, expected) in systems.items()
    }
    assert gpu["analysis 1 of no"] and not gpu["attacking with lazy"]
