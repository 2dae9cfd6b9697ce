"""Python without files: dictionaries, functions and instances, arrays, and the notebook."""

import functools
import subprocess
import sys
import threading
from dataclasses import dataclass

import nbclient
import nbformat
import numpy as np
import pytest

import vpbench
from conftest import ROOT, figure
from manual.pages import shrink_the_demo
from vpbench.plugins.in_memory import fingerprint
from vpbench_anonymizers.mcadams import McAdams
from vpbench_attackers.lazy_informed import LazyInformed


def cell(code, **names):
    """Runs code as a notebook does: with no file, in a module that workers cannot import."""
    names |= {"__name__": "__main__", "np": np, "vpbench": vpbench, "dataclass": dataclass}
    exec(compile(code, "<cell>", "exec"), names)
    return names


def run(project, **protocol):
    protocol = {"extends": project.folder / "base.yaml", "utility": {"snr": "snr"}} | protocol
    return vpbench.run(protocol, cache=project.cache, out=project.out, quiet=True, jobs=2)


def test_a_changed_function_never_gets_an_old_result(project):
    def snr():
        results = run(project, attackers=None, anonymizers={"s": names["hiss"]})
        return figure(results, "s", "snr")

    project.with_few_utterances()
    names = cell(
        "LEVEL = 0.01\n"
        "def noise(rng, n): return rng.normal(0, LEVEL, n)\n"
        "def hiss(audio, rng): return audio + noise(rng, len(audio))"
    )
    first = snr()
    names["LEVEL"] = 0.001
    assert snr() == pytest.approx(first + 20, abs=0.1)
    exec("def noise(rng, n): return rng.normal(0, 10 * LEVEL, n)", names)
    assert snr() == pytest.approx(first, abs=0.1)
    assert str(project.folder) not in (project.out / "run.json").read_text()


def test_a_module_counts_as_the_notebook_holds_it_or_else_as_it_is_on_disk(project, monkeypatch):
    def snr(function):
        return figure(run(project, attackers=None, anonymizers={"s": function}), "s", "snr")

    project.with_few_utterances().write("lib/lab_level.py", "LEVEL = 0.01")
    monkeypatch.syspath_prepend(project.folder / "lib")
    body = "return audio + rng.normal(0, lab_level.LEVEL, len(audio))"
    names = cell(
        f"import lab_level\ndef held(audio, rng): {body}\n"
        f"def late(audio, rng):\n    import lab_level\n    {body}"
    )
    first = snr(names["late"])
    names["lab_level"].LEVEL = 0.001
    assert snr(names["held"]) == pytest.approx(first + 20, abs=0.1)
    project.write("lib/lab_level.py", "LEVEL = 0.0001")
    assert snr(names["late"]) == pytest.approx(first + 40, abs=0.5)
    del sys.modules["lab_level"]


CLASS = """
@dataclass
class Scale(vpbench.Anonymizer):
    gain: float = {gain}
    def anonymize(self, clip):
        return np.clip(self.gain * clip.audio, -{edge}, {edge})
"""


def test_the_fingerprint_sees_each_change_and_no_restart():
    def of(gain=2, edge=1, above=""):
        return fingerprint(cell(above + CLASS.format(gain=gain, edge=edge))["Scale"])

    assert of() == of(above="\n\n# a comment") and len({of(), of(gain=3), of(edge=0.5)}) == 3
    closures = [(lambda gain: lambda audio: gain * audio)(np.full(9999, 1.0)) for _ in range(2)]
    assert fingerprint(closures[0]) == fingerprint(closures[1])
    closures[1].__closure__[0].cell_contents[5000] = 2
    assert fingerprint(closures[0]) != fingerprint(closures[1])
    script = "import numpy as np, vpbench; from dataclasses import dataclass\n"
    script += CLASS.format(gain=2, edge=1)
    script += "from vpbench.plugins.in_memory import fingerprint; print(fingerprint(Scale(3)))"
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


def test_instances_classes_and_partials_are_plugins(project):
    names = cell(
        CLASS.format(gain=2, edge=0.01) + "@dataclass\n"
        "class Peak(vpbench.Analysis):\n"
        "    def features(self, audio): return np.abs(audio).max(keepdims=True)\n"
        "class Kept(vpbench.Anonymizer):\n"
        "    source_analyses = [Peak()]\n"
        "    def __init__(self, edge): self.edge = edge\n"
        "    def anonymize(self, clip):\n"
        "        assert clip.features(self.source_analyses[0]) > 0\n"
        "        return np.clip(2 * clip.audio, -self.edge, self.edge)\n"
        "def clipped(audio, edges): return np.clip(2 * audio, *edges)\n"
        "def levels(audio): return np.log(np.abs(np.fft.rfft(audio, 64)) + 1e-6)"
    )
    changed = names["Scale"](5.0)
    changed.anonymize = lambda clip: clip.audio
    systems = {
        "class": names["Scale"],
        "state": names["Kept"](0.01),
        "partial": functools.partial(names["clipped"], edges=np.array([-0.01, 0.01])),
        "fields": {"use": names["Scale"](5.0), "gain": {"sweep": np.array([2.0])}},
        "changed": changed,
        "built-in": McAdams(alpha=0.8),
    }
    attackers = {"own": {"use": LazyInformed, "encoder": names["levels"]}}
    results = run(project.with_few_utterances(), anonymizers=systems, attackers=attackers)
    assert not results.failures
    same = [
        figure(results, name, "snr") for name in ("class", "state", "partial", "fields gain=2.0")
    ]
    assert same == pytest.approx([same[0]] * 4) and figure(results, "changed", "snr") > 50
    written = results._metadata.protocol
    assert written["anonymizers"]["built-in"] == {"use": "mcadams", "alpha": 0.8}
    assert written["attackers"]["own"] == {"use": "lazy-informed", "encoder": "own-encoder"}


def test_what_cannot_be_sent_is_named(project):
    locked = cell("def f(audio): return lock and audio", lock=threading.Lock())["f"]
    with pytest.raises(vpbench.InputError, match=r"anonymizers\.s\.use: f cannot be sent"):
        run(project, anonymizers={"s": locked})
    with pytest.raises(vpbench.InputError, match=r"anonymizers\.s\.alpha: this is a set"):
        run(project, anonymizers={"s": {"use": "mcadams", "alpha": {1}}})
    with pytest.raises(vpbench.InputError, match="Did you mean 'anonymizers'"):
        run(project, anonymisers={})


def test_a_clip_of_an_array(speech):
    clip = vpbench.Clip(audio=speech)
    assert clip.utterance.seconds == len(speech) / 16000
    clip.audio[:] = 0
    assert np.array_equal(clip.excerpt(5, 900), speech[5:900])
    assert len(McAdams().anonymize(clip)) == len(speech)
    assert vpbench.Clip(audio=np.array([-32768, 16384], np.int16)).audio.tolist() == [-1, 0.5]
    with pytest.raises(ValueError, match="one axis"):
        vpbench.Clip(audio=np.ones((2, 9)))


def test_scores_as_arrays_are_scores_as_files(shared):
    file = min((shared / "scores").rglob("*.npy"))
    rows, expected = np.load(file), vpbench.score(file)
    assert vpbench.score(rows) == expected
    is_target = rows[:, 0] == rows[:, 1]
    for labels in (
        is_target,
        is_target.astype(int).tolist(),
        np.where(is_target, "target", "nontarget"),
    ):
        assert vpbench.score(rows[:, 2], labels=labels)["eer"] == expected["eer"]
    for labels, message in ((None, "need `labels`"), ([1], "shape"), ([1, -1], "a label is")):
        with pytest.raises(vpbench.InputError, match=message):
            vpbench.score([0.5, 0.1], labels=labels)


def test_the_notebook(project, monkeypatch):
    monkeypatch.setenv("VPBENCH_CACHE", str(project.cache))
    notebook = nbformat.read(ROOT / "examples" / "sweep.ipynb", 4)
    shrink_the_demo(project)
    nbclient.execute(notebook, cwd=project.folder, kernel_name="python3", timeout=900)
    outputs = [output for each in notebook.cells for output in each.get("outputs", ())]
    shown = next(o.data["text/html"] for o in outputs if "text/html" in o.get("data", ()))
    assert "speed most=0.15" in shown and "Privacy EER" in shown and "the sweep speed" in shown
    assert not vpbench.load_results(project.folder / "runs" / "speed").failures
