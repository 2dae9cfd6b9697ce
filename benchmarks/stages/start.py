"""Commands that compute nothing. They need a finished libri-mini in the user's own cache."""

from collections.abc import Iterator
from functools import partial

from measure import alternate, vpbench

from stages import Bench, Row, peaks
from vpbench import check
from vpbench.engine.store import Store


def rows(bench: Bench) -> Iterator[Row]:
    cache, out = Store.at(None).root, bench.folder / "run"
    counts = check("libri-mini", data=bench.data, device=bench.device, quiet=True)
    commands: dict[str, list[object]] = {"`--help`": ["--help"]}
    if any(todo for stages in counts.values() for _, todo in stages.values()):
        yield Row("`report`, and `libri-mini` again", "not measured: run libri-mini first")
    else:
        run = ["run", "libri-mini", "--data", bench.data, "--out", out, "--device", bench.device]
        vpbench(cache, *run)
        commands["`report` on `libri-mini`"] = ["report", out]
        commands["`report --format html`"] = ["report", out, "--format", "html"]
        commands["A finished `libri-mini` again"] = run
    costs = alternate(bench.rounds, *(partial(vpbench, cache, *each) for each in commands.values()))
    for name, cost in zip(commands, costs, strict=True):
        yield Row(name, f"{cost.seconds:.2f} s", peak=peaks(cost))
