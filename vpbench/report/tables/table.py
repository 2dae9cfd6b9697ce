"""A table of plain text cells, with its marks and notes. Text stays text in every format."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from vpbench.csvfile import csv_text

NoteKind = Literal["legend", "doubt", "remark"]
#: What stands above the notes of each kind.
HEADINGS: dict[NoteKind, str] = {"legend": "", "doubt": "Doubts", "remark": "Notes"}


class Name(str):
    """A display name for which the user has given LaTeX of their own."""

    latex: str

    @classmethod
    def of(cls, text: str, latex: str) -> "Name":
        name = cls(text)
        name.latex = latex
        return name


class Note(str):
    """A sentence below a table. One that is a plain `str` is part of the legend.

    Attributes:
        kind: a "doubt" is a reason to distrust a figure, and a "remark" only describes a system.
        mark: the letter or number that the cells which it concerns have, if any.
    """

    kind: NoteKind
    mark: str

    @classmethod
    def of(cls, kind: NoteKind, text: str, mark: str = "") -> "Note":
        note = cls(text)
        note.kind, note.mark = kind, mark
        return note


@dataclass
class Table:
    """A table of text, with a title above it and notes below.

    Attributes:
        title: its caption.
        header: the name of each column.
        align: an "l" or an "r" for each column.
        rows: the text of each cell.
        notes: sentences that go wherever the table goes.
        bold: the (row, column) of each bold cell.
        values: by (row, column), the numbers that the report page sorts by.
        marks: by (row, column), the marks of the notes that concern a cell.
        keys: how many columns name a row. They are repeated where a wide table is cut in parts.
        numbers: the table as CSV with unrounded numbers, if it has such a form.
    """

    title: str
    header: list[str]
    align: str
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    values: dict[tuple[int, int], float] = field(default_factory=dict)
    marks: dict[tuple[int, int], list[str]] = field(default_factory=dict)
    keys: int = 1
    numbers: str = ""

    def mark_of(self, row: int, column: int) -> str:
        return ",".join(self.marks.get((row, column), ()))

    def sorted_notes(self) -> dict[str, list[Note]]:
        """The notes under each of HEADINGS that has any."""
        found: dict[str, list[Note]] = {heading: [] for heading in HEADINGS.values()}
        for note in self.notes:
            own = note if isinstance(note, Note) else Note.of("legend", note)
            found[HEADINGS[own.kind]].append(own)
        return {heading: notes for heading, notes in found.items() if notes}

    def parts(self, widths: Sequence[float], room: float) -> list[list[int]]:
        """Cuts the columns into runs that each fit into `room`, and start with the keys."""
        keys = list(range(self.keys))
        parts = [list(keys)]
        for column in range(self.keys, len(self.header)):
            if len(parts[-1]) > self.keys and sum(widths[i] for i in (*parts[-1], column)) > room:
                parts.append(list(keys))
            parts[-1].append(column)
        return parts

    def cells(self, write: Callable[[str, bool, str], str]) -> list[list[str]]:
        """The rows, with `write(text, is_bold, marks)` for each cell."""
        rows = []
        for i, row in enumerate(self.rows):
            rows.append(
                [write(c, (i, j) in self.bold, self.mark_of(i, j)) for j, c in enumerate(row)]
            )
        return rows

    def csv(self) -> str:
        return self.numbers or csv_text(self.header, self.rows)

    def markdown(self) -> str:
        def cell(text: str, is_bold: bool, marks: str) -> str:
            return ("**{}**" if is_bold else "{}").format(markdown_text(text)) + raised(marks)

        def raised(marks: str) -> str:
            return f"<sup>{marks}</sup>" if marks else ""

        header = [markdown_text(name) for name in self.header]
        rule = ["---" if side == "l" else "--:" for side in self.align]
        lines = [f"**{markdown_text(self.title)}**", ""]
        lines += [f"| {' | '.join(row)} |" for row in (header, rule, *self.cells(cell))]
        for heading, notes in self.sorted_notes().items():
            lines += ["", f"{heading}:", ""] if heading else [""]
            lines += [
                f"- {raised(n.mark)} {markdown_text(n)}".replace("-  ", "- ", 1) for n in notes
            ]
        return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    """Escapes text, so that Markdown shows it as it is."""
    # A bracket is inert unless a link's target follows, and escaping all would hide the intervals.
    return re.sub(r"([\\`*_<>|&~$]|(?<=\])[(\[:]|^[#+-](?=.))", r"\\\1", one_line(text))


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
