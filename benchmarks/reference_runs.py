"""Rebuilds results/ from one commit, and records what each protocol took. Linux only.

    python benchmarks/reference_runs.py DATA

`make results DATA=...` calls it; docs/development/index.md lists what DATA must hold. Start it
again after a stop: it leaves out what this commit has finished, and the rest resumes.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from measure import resident

from vpbench.csvfile import read_csv, write_csv
from vpbench.export.commit import ROOT, commit_of
from vpbench.files import read_json, write_json

#: In this order, each finds in the cache what it shares with those before it. The two that
#: users start with come first, so that their costs are those of an empty cache.
PROTOCOLS = (
    *("demo", "libri-mini", "libri-mini-gender", "ravdess", "vpc2024-mini"),
    *("target-robustness-mini", "common-voice-zh", "any-to-any-mini", "any-to-any-stability"),
    "batch-mean-long",
)
VPBENCH = (sys.executable, "-m", "vpbench")
SAMPLE_SECONDS = 0.2


def rebuild(protocols: Sequence[str], data: Path, results: Path, work: Path, commit: str) -> None:
    """Replaces each protocol's folder under `results`, unless `commit` made it.

    `work` keeps the cache, the unfinished runs, and their costs so far.
    """
    to_run = [name for name in protocols if commit_of_run(results / name) != commit]
    options = ["--data", str(data), "--cache", str(work / "cache"), "--device", "cpu"]
    for name in to_run:  # a missing corpus should show now, and not after hours
        if subprocess.run([*VPBENCH, "check", name, *options]).returncode:
            raise SystemExit(f"{name} cannot run, so nothing was started")
    for name in to_run:
        run, cost = work / name, work / f"{name}.json"
        shutil.rmtree(run, ignore_errors=True)  # a run never deletes an earlier one's weights
        if run_measured([*VPBENCH, "run", name, *options, "--out", str(run)], cost):
            raise SystemExit(f"{name} failed; see {run / 'log.txt'}")
        if commit_of_run(run) != commit:
            raise SystemExit(f"the code is no longer that of {commit}; start again")
        record_cost(results / "costs.csv", name, cost)
        shutil.rmtree(results / name, ignore_errors=True)
        shutil.move(run, results / name)


def commit_of_run(folder: Path) -> str | None:
    if not (folder / "run.json").exists():
        return None
    versions: dict[str, str] = read_json(folder / "run.json")["versions"]
    return versions.get("commit")


def run_measured(command: Sequence[str], file: Path) -> int:
    """Runs a command and returns its exit status. Its time and peak memory join those in `file`.

    The file is kept current, so the part of a run before a kill counts too.
    """
    cost = read_json(file) if file.exists() else {"seconds": 0, "bytes": 0}
    file.parent.mkdir(parents=True, exist_ok=True)
    start = time.monotonic() - cost["seconds"]
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            cost["bytes"] = max(cost["bytes"], resident(process.pid))
            time.sleep(SAMPLE_SECONDS)
            cost["seconds"] = time.monotonic() - start
            write_json(file, cost)
    return process.returncode


def record_cost(table: Path, name: str, file: Path) -> None:
    """Puts the cost in `file` into the protocol's row of `table`."""
    rows = {}
    if table.exists():
        rows = {row["protocol"]: list(row.values()) for row in read_csv(table)}
    cost = read_json(file)
    minutes, gigabytes = cost["seconds"] / 60, cost["bytes"] / 1e9
    rows[name] = [name, f"{minutes:.1f}", f"{gigabytes:.2f}"]
    write_csv(table, ("protocol", "minutes", "peak_gb"), rows.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    commit = commit_of()
    if not commit or commit.endswith("+changes"):
        parser.error("the results must name a commit: use a git checkout, and commit the code")
    rebuild(PROTOCOLS, data, ROOT / "results", ROOT / "runs" / "results", commit)


if __name__ == "__main__":
    main()
