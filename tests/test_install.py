"""The demo from a wheel that is unpacked outside the checkout, and the oldest Typer."""

import os
import shutil
import subprocess
import sys

import vpbench
from conftest import DEMO, ROOT, figure


def test_the_demo_corpus_is_small():
    assert sum(file.stat().st_size for file in DEMO.rglob("*") if file.is_file()) <= 4_000_000


def install(source, site):
    words = ["install", "-q", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *words], check=True)
    return {path.relative_to(site) for path in site.rglob("*") if "-info" not in str(path)}


def test_the_demo_runs_from_a_wheel_and_a_git_url_installs_the_same(project):
    site, clone = project.folder / "site-packages", project.folder / "clone"
    # A repository of the files as they are now, since the checkout's own may lag behind them.
    for name in ("vpbench", "anonymizers", "attackers", "protocols"):
        shutil.copytree(ROOT / name, clone / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm a"
    subprocess.run(commit, shell=True, cwd=clone, check=True)
    assert install(f"git+{clone.as_uri()}", site) == install(ROOT, project.folder / "from-wheel")
    where = [
        sys.executable,
        "-P",
        "-c",
        "from vpbench.protocol.document import BUNDLED as b; print(b)",
    ]
    found = subprocess.check_output(where, env={"PYTHONPATH": str(site)}, text=True)
    assert found.strip() == str(site / "vpbench" / "protocols")

    # A part of the speech will do, since the recogniser and wav2vec 2.0 are slow.
    few = project.write("few.txt", "\n".join(f"eval-{g}0{i}-05" for g in "fm" for i in range(3)))
    targets = "\n".join(f"target-{g}00-0{i}" for g in "fm" for i in range(6))
    settings = [f"data.targets.only={project.write('targets.txt', targets)}"]
    settings += [f"data.eval.synthetic={{trial: {{only: {few}}}, enrol: {{first: 1}}}}"]
    settings += ["data.train.first=2"]
    flags = (word for setting in settings for word in ("--set", setting))
    done = project.cli("run", "demo", *flags, PYTHONPATH=str(site))
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stdout and "no measure of privacy" in " ".join(done.stdout.split())
    results = vpbench.load_results(project.folder / "runs" / "demo")
    assert figure(results, "original", "wer") < 35
    assert figure(results, "mcadams", "pesq_wb") < 3 < figure(results, "original", "pesq_wb")
    assert figure(results, "knn-vc", "wer") < 75
    assert results.leaderboard.trained_unlink_eer.notna().all()


def test_the_command_line_works_with_the_oldest_typer_and_the_newest_click(project):
    lowest = subprocess.check_output(
        [sys.executable, ROOT / "scripts/lowest_versions.py"], text=True
    )
    (typer,) = (line for line in lowest.split() if line.startswith("typer=="))
    site = project.folder / "old"
    install = ["install", "-q", "--no-deps", "--target", site, typer, "click"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    assert "--device" in project.cli("run", "--help", PYTHONPATH=path).stdout
    assert "Missing argument" in project.cli("run", PYTHONPATH=path).stderr
