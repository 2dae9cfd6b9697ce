"""The first release's libri-mini with two systems, from an empty cache, by its code and by ours.

It needs the git history, and takes about an hour for each turn of both sides.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import alternate

import vpbench
from stages import Bench, Row, faster, peaks

RELEASE = "6c244b9"
ROOT = Path(__file__).parents[2]
SYSTEMS = ("--only", "mcadams", "--only", "knn-vc")


def install_release(folder: Path) -> Path:
    """Returns a folder that holds the release's packages, to put first on Python's path."""
    source, site = folder / "source", folder / "site"
    subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)
    subprocess.run(["git", "-C", source, "switch", "--quiet", "--detach", RELEASE], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", str(site), str(source)], check=True)
    return site


def eers(run: Path) -> dict[tuple[str, ...], float]:
    figures = vpbench.load_results(run).figures
    pooled = figures.query("group == 'all' and metric in ('deid_eer', 'unlink_eer')")
    return dict(pooled.set_index(["system", "attacker", "metric"])["value"])


def rows(bench: Bench) -> Iterator[Row]:
    site = install_release(bench.folder)
    protocol = site / "vpbench" / "protocols" / "libri-mini.yaml"
    ours, theirs = alternate(
        bench.rounds,
        lambda: bench.cold_run(protocol, flags=SYSTEMS),
        lambda: bench.cold_run(protocol, flags=SYSTEMS, code=site),
    )
    now, then = (eers(cost.answer / "run") for cost in (ours, theirs))
    gaps = {names: abs(now[names] - eer) for names, eer in then.items()}
    widest = max(gaps, key=gaps.__getitem__)
    within = sum(gap <= 1 for gap in gaps.values())
    yield Row(
        f"{RELEASE}'s `libri-mini`, for `mcadams` and `knn-vc`",
        f"{ours.seconds:.0f} s",
        f"{RELEASE}: {theirs.seconds:.0f} s",
        faster(ours, theirs),
        peaks(ours, theirs),
        f"{within} of {len(gaps)} EERs within 1; furthest, {' '.join(widest)}: "
        f"{now[widest]:.2f} / {then[widest]:.2f}",
        within == len(gaps),
    )
