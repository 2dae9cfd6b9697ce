"""Tasks spread over GPUs, and one training over processes. Neither test needs a GPU."""

import shutil

import numpy as np
import pytest
from rich.console import Console

from conftest import DEMO, ROOT, read_rows
from vpbench import InputError
from vpbench.arrays import load_state
from vpbench.engine import device
from vpbench.engine.graph import Graph
from vpbench.engine.pool import LocalPool
from vpbench.engine.progress import Progress
from vpbench.engine.scheduler import execute
from vpbench.engine.store import Store

SEES = """\
import os, time
from dataclasses import dataclass
from vpbench.engine.task import Resources
from vpbench.engine.task import Task

@dataclass(frozen=True)
class Sees(Task):
    name: int
    ranks: int
    stage = "test"

    @property
    def resources(self):
        return Resources(gpu=True, ranks=self.ranks)

    def run(self, job):
        start = time.time()
        time.sleep(0.5)
        seen = os.environ["CUDA_VISIBLE_DEVICES"]
        (job.folder / "seen").write_text(f"{seen} {start} {time.time()}")
"""


def test_tasks_spread_over_the_visible_gpus_and_never_share_one(project, monkeypatch):
    monkeypatch.syspath_prepend(project.write("sees.py", SEES).parent)
    monkeypatch.setattr(device, "count_gpus", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert device.gpus_of("cuda:1") == ["5"]
    graph = Graph(Store(project.cache))
    kind = __import__("sees").Sees
    outputs = [graph.add(kind(i, ranks)) for i, ranks in enumerate([1, 1, 1, 2, 1])]
    pool = LocalPool(graph.store, 4, "cuda", project.folder / "log")
    try:
        assert not execute(graph, outputs, pool, Progress(Console(quiet=True)))
    finally:
        pool.stop()
    seen = [(output.folder / "seen").read_text().split() for output in outputs]
    assert {seen[0][0], seen[1][0]} == {"3", "5"} == set(seen[3][0].split(","))
    for gpu in "35":
        spans = sorted((float(start), float(end)) for names, start, end in seen if gpu in names)
        assert np.all(np.diff(np.ravel(spans)) > 0)


FAILS = """\
import os
from dataclasses import dataclass
from vpbench.engine.task import Resources, Task

@dataclass(frozen=True)
class Step(Task):
    name: str
    gpu: bool
    stage = "test"

    @property
    def resources(self):
        return Resources(self.name, gpu=self.gpu)

    def run(self, job):
        seen = os.environ["CUDA_VISIBLE_DEVICES"]
        print(f"{self.name}|{seen}|{os.getpid()}")
        if self.name == "broken":
            raise RuntimeError("CUDA error: device-side assert triggered")
        if self.name == "undeclared" and not seen:
            raise RuntimeError("No CUDA GPUs are available")
"""


def test_cpu_workers_see_no_gpu_and_a_gpu_worker_that_failed_is_replaced(project, monkeypatch):
    """A plugin that uses a GPU without saying so is given another try, and so keeps working."""
    monkeypatch.syspath_prepend(project.write("fails.py", FAILS).parent)
    monkeypatch.setattr(device, "count_gpus", lambda: 1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    graph, log = Graph(Store(project.cache)), project.folder / "log"
    steps = {"first": True, "broken": True, "later": True, "undeclared": False, "cpu": False}
    outputs = [graph.add(__import__("fails").Step(*step)) for step in steps.items()]
    pool = LocalPool(graph.store, 1, "cuda", log)
    try:
        assert list(execute(graph, outputs, pool, Progress(Console(quiet=True)))) == [
            outputs[1].key
        ]
    finally:
        pool.stop()
    lines = [line.split("|") for line in log.read_text().splitlines() if line.count("|") == 2]
    assert [seen for _, seen, _ in lines] == ["3", "3", "3", "", "3", ""]
    assert lines[0][2] == lines[1][2] != lines[2][2]


@pytest.mark.skipif(device.count_gpus() > 0, reason="needs a torch that has no GPU")
def test_a_gpu_that_the_driver_lists_and_torch_cannot_use(monkeypatch, caplog):
    monkeypatch.setattr(device, "count_gpus", lambda: 1)
    assert device.choose_device("auto") == "cpu"
    assert "running on the CPU" in caplog.text
    assert "NVIDIA driver" in caplog.text or "not compiled with CUDA" in caplog.text
    with pytest.raises(InputError, match="--device cuda: torch cannot use it"):
        device.choose_device("cuda")


HUNGRY = """\
import torch, vpbench

class Hungry(vpbench.Anonymizer):
    batch_size = 8

    def __init__(self, room: int):
        self.room = room

    def anonymize_batch(self, clips):
        outputs = [clip.audio + clip.rng.normal(0, 0.05, len(clip.audio)) for clip in clips]
        if len(clips) > self.room:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return outputs
"""


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same(project):
    project.write("hungry.py", HUNGRY)
    project.extend(anonymizers={"hungry": {"use": "hungry.py:Hungry", "room": 8}})
    roomy = project.run().metrics
    assert project.run(set="anonymizers.hungry.room=3").metrics.equals(roomy)
    assert "out of memory" in project.run(set="anonymizers.hungry.room=0").failures["hungry"][0]


def test_two_processes_train_as_one_does(project):
    """The batches are odd, so the shares differ. grl reverses from the second epoch on."""
    shutil.copy(ROOT / "tests" / "sample_plugins" / "steady.py", project.folder)
    generator = {"use": "steady.py:Steady", "encoder": "small", "blocks": 1, "hidden": 16}
    generator |= {"dropout": 0, "chunk_seconds": 0.5, "train": {"steps": 5, "batch": 5}}
    project.extend(
        encoders={"small": "steady.py:Small"},
        anonymizers={"mix": "quick.py:Mix", "generator": generator},
        attackers={"grl": {"use": "grl", "encoder": "small", "start_epoch": 2}},
    )
    logs, weights = [], []
    for ranks in (1, 2):
        batches = project.write("batches", "")
        known = set(project.cache.glob("tasks/*/*/state/network.safetensors"))
        assert not project.run(ranks=ranks).failures
        sizes = {line.split()[1] for line in batches.read_text().splitlines()}
        assert sizes == ({"9"} if ranks == 1 else {"4", "5"})
        training = project.out / "training"
        logs.append([read_rows(training / name) for name in ("mix/grl.csv", "generator.csv")])
        files = set(project.cache.glob("tasks/*/*/state/network.safetensors")) - known
        (grl,) = (
            file for file in files if "reversal" in (file.parents[1] / "log.json").read_text()
        )
        weights.append([load_state(grl), load_state(training / "generator.safetensors")])
    for one, two in zip(*logs, strict=True):
        assert len(one) >= 3
        for name in {"loss", "batch_mean", "perceptual"} & set(one[0]):
            ours, theirs = ([float(row[name]) for row in log if row[name]] for log in (one, two))
            assert theirs == pytest.approx(ours, rel=1e-4)
    for one, two in zip(*weights, strict=True):
        ours, theirs = (np.concatenate([a[name].ravel() for name in one]) for a in (one, two))
        assert np.linalg.norm(ours - theirs) < 1e-4 * np.linalg.norm(ours)


@pytest.mark.long
def test_two_processes_train_v_cloak_and_asr_bn_as_one_does(project):
    """With two codes, none falls out of use and starts again at random."""
    shutil.copy(ROOT / "tests" / "sample_plugins" / "steady.py", project.folder)
    train = {"steps": 4, "batch": 5}
    cloak = {"use": "v-cloak", "encoder": "ge2e", "width": 8, "recogniser": "tiny", "layer": 0}
    codes = {"use": "steady.py:SteadyCodes", "model": "tiny", "layers": [1], "codes": 2}
    project.with_few_utterances().extend(
        data={"targets": {"manifest": str(DEMO / "manifest.csv"), "split": "target", "first": 5}},
        encoders={"ge2e": "ge2e"},
        anonymizers={"cloak": cloak | {"train": train}, "codes": codes | {"train": train}},
    )
    losses = []
    for ranks in (1, 2):
        assert not project.run(ranks=ranks).failures
        assert len(list(project.cache.glob("tasks/*/*/state/generator.safetensors"))) == ranks
        assert len(list(project.cache.glob("tasks/*/*/state/network.safetensors"))) == ranks
        logs = [read_rows(project.out / "training" / f"{name}.csv") for name in ("cloak", "codes")]
        losses.append([float(row["loss"]) for log in logs for row in log])
    assert len(losses[0]) == 8 and losses[1] == pytest.approx(losses[0], rel=1e-3)
