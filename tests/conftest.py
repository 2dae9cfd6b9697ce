import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

import vpbench
from vpbench.data.audio import read_audio
from vpbench.protocol.document import BUNDLED
from vpbench.testing import demo_clips as demo_clips
from vpbench.testing import make_clip, make_training

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["COLUMNS"] = "80"  # or tables would wrap by how pytest was started
os.environ.setdefault("OMP_NUM_THREADS", "1")  # two test processes share the machine
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # so a training's threads must not spin

ROOT = Path(__file__).parent.parent
DEMO = BUNDLED / "demo"
DECODED = tempfile.TemporaryDirectory()

PROTOCOL = """\
data:
  train: {manifest: manifest.csv, split: train}
  targets: {manifest: manifest.csv, split: target}
  eval:
    small:
      enrol: {manifest: manifest.csv, split: enrol}
      trial: {manifest: manifest.csv, split: trial}
encoders:
  spectrum: {use: quick.py:spectrum}
attackers:
  lazy: {use: quick.py:Cosine, encoder: spectrum}
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems():
    """Hypothesis looks into every module, which makes SpeechBrain's lazy ones fail."""
    for name, module in list(sys.modules.items()):
        if type(module).__module__ == "speechbrain.utils.importutils":
            del sys.modules[name]


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("VPBENCH_SHARED", ROOT.parent / "shared"))
    if not (folder / "corpora").is_dir():
        pytest.skip("needs real speech and reference scores: set VPBENCH_SHARED to their folder")
    return folder


@pytest.fixture(scope="session")
def real_speech(shared):
    """Four LibriSpeech utterances of training speakers, as (audio, text)."""
    found = []
    for name in (BUNDLED / "libri-mini" / "train.txt").read_text().split()[::320]:
        (file,) = shared.glob(f"corpora/LibriSpeech/*/{name.split('-')[0]}/*/{name}.flac")
        lines = next(file.parent.glob("*.trans.txt")).read_text().splitlines()
        found.append((read_audio(file), dict(line.split(" ", 1) for line in lines)[name]))
    return found


@pytest.fixture(scope="session")
def speech():
    return read_audio(DEMO / "eval-f00" / "00.ogg")


@pytest.fixture(scope="session")
def whisper_tiny():
    from huggingface_hub import snapshot_download

    patterns = ["config.json", "model.safetensors"]
    return Path(snapshot_download("openai/whisper-tiny", allow_patterns=patterns))


def read_rows(file):
    with open(file, newline="", encoding="utf-8") as opened:
        return list(csv.DictReader(opened))


clip_of = make_clip


def training_in(folder, clips, **fields):
    return make_training(clips, folder, **fields)


@cache
def decoded(name):
    """A file of the demo as WAV with the same samples. Opus takes a quarter of a small run."""
    file = Path(DECODED.name, name.replace("/", "-")).with_suffix(".wav")
    soundfile.write(file, read_audio(DEMO / name), 16000, "FLOAT")
    return str(file)


class Project:
    """A researcher's folder: part of the demo corpus, quick plugins, and base.yaml over them."""

    def __init__(self, folder):
        self.folder, self.cache, self.out = folder, folder / "cache", folder / "out"
        self.protocol = folder / "protocol.yaml"
        self.rows = [
            row | {"path": decoded(row["path"])}
            for row in read_rows(DEMO / "manifest.csv")
            if int(row["speaker"][-2:]) < {"train": 8, "target": 2}.get(row["split"], 3)
            and (row["split"] in ("enrol", "trial") or int(row["utterance"][-2:]) < 4)
        ]
        self._write_manifest()
        shutil.copy(ROOT / "tests" / "sample_plugins" / "quick.py", folder)
        self.write("base.yaml", PROTOCOL)
        self.extend()

    def _write_manifest(self):
        with open(self.folder / "manifest.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, self.rows[0])
            writer.writeheader()
            writer.writerows(self.rows)

    def with_few_utterances(self):
        """Keeps one for each speaker and split, for tests that need many systems or runs."""
        self.rows = list({(row["speaker"], row["split"]): row for row in self.rows}.values())
        self._write_manifest()
        return self

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def extend(self, text="", **sections):
        lines = [
            f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in sections.items()
        ]
        self.write("protocol.yaml", "\n".join(["extends: base.yaml", *lines, text]))
        return self

    def run(self, **options):
        options = {"out": self.out, "cache": self.cache, "device": "cpu"} | options
        return vpbench.run(self.protocol, quiet=True, **options)

    def check(self, **options):
        return vpbench.check(self.protocol, cache=self.cache, device="cpu", quiet=True, **options)

    def todo(self):
        return {name: sum(n for _, n in stages.values()) for name, stages in self.check().items()}

    def problems(self, **options):
        with pytest.raises(vpbench.InputError) as caught:
            self.check(**options)
        return str(caught.value)

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "vpbench", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, "VPBENCH_CACHE": str(self.cache), **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def cli(self, *arguments, **environment):
        process = self.start(*arguments, **environment)
        output = process.communicate(timeout=600)
        return subprocess.CompletedProcess(arguments, process.returncode, *output)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def figure(results, system, metric, attacker="", group="all"):
    table = results.figures.set_index(["system", "metric", "attacker", "group"]).sort_index()
    return float(table.loc[[(system, metric, attacker, group)], "value"].item())
