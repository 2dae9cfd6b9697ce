"""Prints a table within the terminal's width. One that is too wide is cut into parts."""

import re

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from vpbench.report.tables.table import Table, one_line

GAP = 2  # between two columns
WIDEST_NAME = 24  # characters, beyond which a column of text wraps if room is short


def print_table(table: Table, console: Console) -> None:
    rows = table.cells(lambda text, _, marks: f"{text} ({marks})" if marks else text)
    header = [re.sub(" (?=[↑↓]$)", "", heading) for heading in table.header]  # or it wraps alone
    columns = list(zip(header, *rows, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    if sum(widths) + GAP * len(widths) > console.width:
        widths = [
            _narrowed(*each, console.width) for each in zip(columns, table.align, strict=True)
        ]
        if table.align[-1] == "l":  # a last column of text takes the room that is left
            left = console.width - sum(widths[:-1]) - GAP * len(widths)
            widths[-1] = max(widths[-1], left)
    console.print(Text(one_line(table.title), "bold"))
    for part in table.parts([width + GAP for width in widths], console.width):
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        for j in part:
            justify: JustifyMethod = "left" if table.align[j] == "l" else "right"
            shown.add_column(Text(header[j]), justify=justify, width=widths[j], overflow="fold")
        for i, row in enumerate(rows):
            shown.add_row(*(Text(row[j], "bold" if (i, j) in table.bold else "") for j in part))
        console.print("", shown, sep="\n")
    for heading, notes in table.sorted_notes().items():
        console.print(Text(f"\n{heading}:" if heading else "", "bold"))
        for note in notes:
            console.print(Text(f"({note.mark}) " * bool(note.mark) + one_line(note)))


def _narrowed(column: tuple[str, ...], side: str, room: int) -> int:
    """The width at which a heading wraps between its words, and so does a long name."""
    heading, *cells = column
    widest = max(map(cell_len, [*heading.split(), *cells]), default=1)
    return min(widest, WIDEST_NAME if side == "l" else room // 2)
