"""The time and memory of a vpbench command, with its start-up and all of its workers."""

import os
import subprocess
import sys
import time
from pathlib import Path


def measure(cache: Path, *arguments: object) -> tuple[float, float]:
    """Its seconds on the CPU, and the peak in GB of all its processes together."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        [sys.executable, "-m", "vpbench", *map(str, arguments), "--device", "cpu"],
        env={**os.environ, "VPBENCH_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
    )
    while process.poll() is None:
        peak = max(peak, _resident(process.pid))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak / 1e9


def _resident(pid: int) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(_resident(int(child)) for child in children)
