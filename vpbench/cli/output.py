"""Tables on standard output."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Console

from vpbench.report.tables.table import Table
from vpbench.report.tables.wording import decimals, direction, number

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
    """The table of `vpbench check`, from what `vpbench.check` returns."""
    table = Table(f"{protocol} is valid.", ["System", "Cached", "To do", "Stages to do"], "lrrl")
    for system, stages in counts.items():
        cached = sum(count for count, _ in stages.values())
        todo = sum(count for _, count in stages.values())
        left = ", ".join(f"{stage} {n}" for stage, (_, n) in stages.items() if n)
        table.rows.append([system, str(cached), str(todo), left or "none"])
    table.notes.append(
        "Counts are of tasks. One that systems share counts for each, and runs once."
    )
    return table


def score_table(name: str, found: Mapping[str, Any]) -> Table:
    """The table of `vpbench score`, from what `vpbench.score` returns."""
    title = f"{name}: {found['n_target']:,} target and {found['n_nontarget']:,} non-target trials"
    table = Table(title, ["Metric", "Value", "More private"], "lrl")
    for metric, value in found.items():
        if metric == "zebra_tag" or not direction(metric):
            continue
        text = number(value, decimals(metric) + 1)
        if metric == "zebra_worst_log10":
            text += f" ({found['zebra_tag']})"
        table.rows.append([metric, text, "higher" if direction(metric) > 0 else "lower"])
    table.notes.append(
        "Rates in percent. An EER above 50 leaks as much as 100 minus itself. cllr means something "
        "only for calibrated scores, and d_sys_vpc is biased."
    )
    table.notes += [f"{metric} is missing: {why}." for metric, why in found["missing"].items()]
    exposed = [
        f"{row['speaker']} {row['tpr_at_fpr1']:.0f}% of {row['trials']}"
        for row in found["most_exposed"]
    ]
    if exposed:
        table.notes.append(f"Found most often at 1% false accepts: {'; '.join(exposed)}.")
    return table
