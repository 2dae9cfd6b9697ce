"""What the cache holds, and freeing the part that no run has used for a while."""

import os
import shutil
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from vpbench.engine.store import Store

KEY = "[0-9a-f]" * 32
DAY = 86_400
UNFINISHED, JOBS = "unfinished", "slurm"


@dataclass(frozen=True)
class Item:
    folder: Path
    stage: str
    size: int
    days_unused: float


def items(store: Store) -> Iterator[Item]:
    """Only folders with our names count, should --cache point at one that holds other things."""
    now = time.time()
    for folder in store.root.glob(f"tasks/??/{KEY}"):
        if receipt := store.receipt(folder.name):
            yield Item(folder, receipt.stage, receipt.size, (now - receipt.used) / DAY)
        else:
            yield _loose(folder, UNFINISHED, now)
    yield from (_loose(folder, UNFINISHED, now) for folder in store.root.glob(f"work/{KEY}"))
    yield from (_loose(folder, JOBS, now) for folder in store.jobs.glob("vpbench-*"))


def prune(store: Store, days: float, stages: Collection[str], dry_run: bool) -> list[Item]:
    def chosen() -> list[Item]:
        old = (item for item in items(store) if item.days_unused >= days)
        return [item for item in old if not stages or item.stage in stages]

    if dry_run or not store.root.is_dir():
        return chosen()
    with store.alone():
        removed = chosen()
        for item in removed:
            shutil.rmtree(item.folder)
        for lock in store.root.glob(f"locks/{KEY}"):
            lock.unlink()
    return removed


def _loose(folder: Path, stage: str, now: float) -> Item:
    size, last = 0, 0.0
    for parent, _, names in os.walk(folder):
        for path in (parent, *(os.path.join(parent, name) for name in names)):
            try:
                stat = os.lstat(path)
            except FileNotFoundError:  # a run is at work there
                continue
            size, last = size + stat.st_size, max(last, stat.st_mtime)
    return Item(folder, stage, size, max(0, now - last) / DAY)
