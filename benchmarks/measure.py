"""The time and memory of a command or a function, in processes of its own. Linux only."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from vpbench.engine.pool import ENVIRONMENT, python_path

CALL = (
    "import pathlib, pickle, sys; file = pathlib.Path(sys.argv[1]);"
    "function, arguments = pickle.loads(file.read_bytes());"
    "file.write_bytes(pickle.dumps(function(*arguments)))"
)


@dataclass(frozen=True)
class Cost:
    """`peak` is in GB, of all its processes together. `answer` is what it printed or returned."""

    seconds: float
    peak: float
    answer: Any = None


def vpbench(cache: Path, *arguments: object) -> Cost:
    return _measure([sys.executable, "-m", "vpbench", *arguments], {"VPBENCH_CACHE": str(cache)})


def call(function: Callable[..., object], *arguments: object, threads: int = 1) -> Cost:
    """With start-up. A peer too gets the settings of memory that vpbench gives its workers."""
    settings = {n: str(threads) if n.endswith("_THREADS") else v for n, v in ENVIRONMENT.items()}
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps((function, arguments)))
        command = [sys.executable, "-c", CALL, file.name]
        cost = _measure(command, settings | {"PYTHONPATH": python_path()})
        return replace(cost, answer=pickle.load(file))


def self_timed(cost: Cost) -> Cost:
    """For a function that leaves out its own start-up, and returns (seconds, answer)."""
    return Cost(cost.answer[0], cost.peak, cost.answer[1])


def alternate(rounds: int, *sides: Callable[[], Cost]) -> list[Cost]:
    """Each side's median time, highest peak and last answer."""
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [
        Cost(median(c.seconds for c in own), max(c.peak for c in own), own[-1].answer)
        for own in zip(*turns, strict=True)
    ]


def _measure(command: Sequence[object], environment: Mapping[str, str]) -> Cost:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.02):
            peak = max(peak, _resident(process.pid))

    start, pipe = time.perf_counter(), subprocess.PIPE
    process = subprocess.Popen(
        list(map(str, command)), env={**os.environ, **environment}, stdout=pipe, stderr=pipe
    )
    threading.Thread(target=watch, daemon=True).start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - start
    ended.set()
    if process.returncode:
        raise RuntimeError(f"{process.args!r} failed:\n{errors.decode(errors='replace')}")
    return Cost(seconds, peak / 1e9, output.decode(errors="replace"))


def _resident(pid: int) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(_resident(int(child)) for child in children)
