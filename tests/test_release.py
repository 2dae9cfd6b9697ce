"""What was written against release 6c244b9, or stored by it, keeps working.

That release made the files in formats/1/release/, and they never change.
"""

import gzip
import runpy
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest

import vpbench
from conftest import DEMO, ROOT, figure
from vpbench_attackers.encoders.ecapa import ECAPA
from vpbench_attackers.encoders.harmonics import Harmonics
from vpbench_attackers.semi_informed import SemiInformed

RELEASE = ROOT / "tests" / "formats" / "1" / "release"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    with tarfile.open(RELEASE / "run.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_program_that_uses_each_public_name_and_flag(folder):
    done = subprocess.run([sys.executable, "program.py"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_its_run_opens_whole(folder):
    results = vpbench.load_results(folder / "run")
    assert len(results.figures) == len((folder / "run/results.csv").read_text().splitlines()) - 1
    assert list(results.leaderboard.system) == ["mcadams", "original"]
    assert results.compare("mcadams", "original").p.notna().any()
    assert "mcadams" in results.html()


def test_its_run_joins_a_new_one_in_which_its_generator_knows_the_white_boxes(folder):
    weights = gzip.decompress((folder / "generator.safetensors.gz").read_bytes())
    (folder / "generator.safetensors").write_bytes(weights)
    (folder / "new.yaml").write_text(
        "extends: joined.yaml\n"
        "anonymizers: {mcadams: null, new: {use: batch-mean, weights: generator.safetensors}}"
    )
    new = vpbench.run(folder / "new.yaml", out=folder / "new", cache=folder / "cache", device="cpu")
    old, joined = (
        vpbench.load_results(folder / "run"),
        vpbench.load_results(folder / "run", new.folder),
    )
    assert set(joined.leaderboard.system) == {"mcadams", "new", "original"}
    rows = [line.split(",") for line in joined.text("csv", "attacks").splitlines()]
    assert [row[1:3] for row in rows if "white box" in row[3]] == [["new", "lazy"], ["new", "stem"]]
    for attacker in ("lazy", "stem", "semi", "own"):
        before, now = (figure(run, "original", "deid_min_cllr", attacker) for run in (old, new))
        assert now == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("name", ["semi", "ecapa", "pooled"])
def test_its_fitted_weights_give_the_embeddings_that_they_gave(name):
    plugin = {
        "semi": SemiInformed(Harmonics()),
        "ecapa": ECAPA("small", width=8),
        "pooled": runpy.run_path(str(RELEASE / "network.py"))["Pooled"](),
    }[name]
    plugin.load(RELEASE / "fitted" / name)
    embedding = plugin.embed(vpbench.Clip(vpbench.Utterance("u", "s", DEMO / "eval-f00/00.ogg")))
    expected = np.load(RELEASE / "fitted" / f"{name}.npy")
    assert np.linalg.norm(embedding - expected) < 1e-3 * np.linalg.norm(expected)
