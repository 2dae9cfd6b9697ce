"""The demo from an empty cache. The baseline is its tasks' own time, shared evenly by the cores."""

import resource
from collections.abc import Iterator
from functools import partial

from measure import Cost, alternate

from stages import Bench, Row, peaks
from vpbench.engine.pool import cores
from vpbench.engine.store import Store


def busy_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_demo(bench: Bench) -> Cost:
    """The answer is the seconds for each core that the tasks took, and that the core was busy."""
    before = busy_seconds()
    cost = bench.cold_run("demo")
    busy = busy_seconds() - before
    store = Store(cost.answer / "cache")
    receipts = (store.receipt(folder.name) for folder in store.root.glob("tasks/*/*"))
    work = sum(receipt.seconds for receipt in receipts if receipt and receipt.stage != "check")
    return Cost(cost.seconds, cost.peak, (work / cores(), busy / cores()))


def rows(bench: Bench) -> Iterator[Row]:
    (cost,) = alternate(bench.rounds, partial(run_demo, bench))
    work, busy = cost.answer
    yield Row(
        "The demo, from an empty cache",
        f"{cost.seconds:.0f} s, with the cores {busy / cost.seconds:.0%} busy",
        f"its tasks: {work:.0f} s",
        f"{cost.seconds / work - 1:.1%} overhead",
        peaks(cost),
    )
