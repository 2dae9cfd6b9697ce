"""Tables on standard output, and failures on standard error."""

import os
import re
import traceback
from bdb import BdbQuit
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console

from vpbench.plugins.source import is_own_code
from vpbench.problems import InputError, join_names
from vpbench.report.tables.table import Note, Table
from vpbench.report.tables.terminal import print_table
from vpbench.report.tables.wording import decimals, direction, number

WIDTH_IN_A_FILE = 160  # so that a row stays on one line, for a script that reads it


def show(tables: Iterable[Table]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = WIDTH_IN_A_FILE
    for table in tables:
        console.print()
        print_table(table, console)
    console.print()


def without_failures(tables: list[Table], failures: Mapping[str, Sequence[str]]) -> list[Table]:
    """Shortens the notes that repeat a failure, which `failure_lines` gives in full."""
    messages = [message for own in failures.values() for message in own]
    for table in tables:
        for i, note in enumerate(table.notes):
            for message in messages:
                if isinstance(note, Note) and message in note:
                    shorter = note.replace(message, "see the error below")
                    table.notes[i] = Note.of(note.kind, shorter, note.mark)
        table.notes = list(dict.fromkeys(table.notes))
    return tables


def failure_lines(failures: Mapping[str, Sequence[str]]) -> list[str]:
    """A line for each failure, with all the systems that it hit."""
    by_cause: dict[str, tuple[str, list[str]]] = {}
    for system, messages in failures.items():
        for message in messages:
            # Without the name of the work and the utterance, which are all that tends to differ.
            cause = re.sub(r"^.*?: (utterances? .*?: )?", "", message)
            by_cause.setdefault(cause, (message, []))[1].append(system)
    lines = []
    for message, systems in by_cause.values():
        lines.append(f"error: {join_names(dict.fromkeys(systems))} failed: {message}")
    return lines


@contextmanager
def debugging(debug: bool) -> Iterator[None]:
    """With --debug, ends the command with an exception's traceback, from the plugin's code on."""
    try:
        yield
    except BdbQuit:
        raise typer.Exit(1) from None
    except Exception as error:
        if not debug or isinstance(error, InputError):
            raise
        start = error.__traceback__
        while start and not is_own_code(start.tb_frame.f_code.co_filename):
            start = start.tb_next
        traceback.print_exception(type(error), error, start or error.__traceback__)
        raise typer.Exit(1) from None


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
