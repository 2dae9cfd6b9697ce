"""The demo from an empty cache. The baseline is its tasks' own time, shared evenly by the cores."""

import resource
from collections.abc import Iterator
from dataclasses import replace

from measure import Cost, alternate

from stages import Bench, Row, peaks
from vpbench.engine.pool import cores
from vpbench.engine.store import Store


def busy_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rows(bench: Bench) -> Iterator[Row]:
    turns: list[tuple[float, float, float]] = []

    def run() -> Cost:
        before, cost = busy_seconds(), bench.cold_run("demo")
        store = Store(cost.answer / "cache")
        receipts = (store.receipt(folder.name) for folder in store.root.glob("tasks/*/*"))
        work = sum(receipt.seconds for receipt in receipts if receipt and receipt.stage != "check")
        turns.append((cost.seconds, work / cores(), (busy_seconds() - before) / cores()))
        return replace(cost, answer=None)

    (cost,) = alternate(bench.rounds, run)
    seconds, work, busy = sorted(turns)[len(turns) // 2]
    yield Row(
        "The demo, from an empty cache",
        f"{seconds:.0f} s, with the cores {busy / seconds:.0%} busy",
        f"its tasks: {work:.0f} s",
        f"{seconds / work - 1:.1%} overhead",
        peaks(cost),
    )
