"""Tables on standard output."""

from collections.abc import Iterable, Mapping

from rich.console import Console

from vpbench.report.table import Table

WIDTH_IN_A_FILE = 160


def show(tables: Iterable[Table]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = WIDTH_IN_A_FILE
    for table in tables:
        console.print()
        table.show(console)
    console.print()


def work_table(protocol: str, counts: Mapping[str, Mapping[str, tuple[int, int]]]) -> Table:
    table = Table(f"{protocol} is valid.", ["System", "Cached", "To do", "Stages to do"], "lrrl")
    for system, stages in counts.items():
        cached, todo = (sum(column) for column in zip((0, 0), *stages.values(), strict=True))
        left = ", ".join(f"{stage} {n}" for stage, (_, n) in stages.items() if n)
        table.rows.append([system, str(cached), str(todo), left or "none"])
    table.notes.append(
        "Counts are of tasks. One that systems share counts for each, and runs once."
    )
    return table
