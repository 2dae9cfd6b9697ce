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
from typing import Any

from vpbench.engine.pool import ENVIRONMENT, python_path

CALL = (
    "import pathlib, pickle, sys; file = pathlib.Path(sys.argv[1]);"
    "function, arguments = pickle.loads(file.read_bytes());"
    "file.write_bytes(pickle.dumps(function(*arguments)))"
)


@dataclass(frozen=True)
class Cost:
    """The measurement of one command or call.

    Attributes:
        seconds: its wall-clock time.
        peak: its highest resident memory in GB, of all its processes together.
        answer: what it printed or returned.
    """

    seconds: float
    peak: float
    answer: Any = None


def vpbench(cache: Path, *arguments: object, code: Path | None = None) -> Cost:
    """Measures the `vpbench` command. `code` is a folder in which another version is installed."""
    environment = {"VPBENCH_CACHE": str(cache)}
    if code:
        environment |= {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"}
    return _measure([sys.executable, "-m", "vpbench", *arguments], environment)


def call(function: Callable[..., object], *arguments: object, threads: int = 1) -> Cost:
    """Measures a function in a new process, start-up included.

    Another toolkit's code gets the same memory settings as vpbench gives its workers.
    """
    settings = ENVIRONMENT | {name: str(threads) for name in ENVIRONMENT if "_THREADS" in name}
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps((function, arguments)))
        command = [sys.executable, "-c", CALL, file.name]
        cost = _measure(command, settings | {"PYTHONPATH": python_path()})
        return replace(cost, answer=pickle.load(file))


def self_timed(
    function: Callable[..., tuple[float, object]], *arguments: object, threads: int = 1
) -> Callable[[], Cost]:
    """A side for `alternate`, from a function that times itself and returns (seconds, answer)."""

    def side() -> Cost:
        cost = call(function, *arguments, threads=threads)
        seconds, answer = cost.answer
        return Cost(seconds, cost.peak, answer)

    return side


def alternate(rounds: int, *sides: Callable[[], Cost]) -> list[Cost]:
    """Runs the sides of a comparison in turn, so that a busy spell of the machine hits them all.

    Returns each side's median turn (of two, the slower), with the highest peak of all its turns.
    """
    turns = [[side() for side in sides] for _ in range(rounds)]
    summaries = []
    for costs in zip(*turns, strict=True):
        middle = sorted(costs, key=lambda cost: cost.seconds)[rounds // 2]
        summaries.append(replace(middle, peak=max(cost.peak for cost in costs)))
    return summaries


def _measure(command: Sequence[object], environment: Mapping[str, str]) -> Cost:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.02):
            peak = max(peak, resident(process.pid))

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


def resident(pid: int) -> int:
    """The bytes that a process and its descendants have in memory."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(resident(int(child)) for child in children)
