"""A table as LaTeX that fits a two-column paper.

Its content decides between one column and both. A long name wraps, a table that is still too wide
is cut into parts one below the other, and one that is too long goes on in a further float.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from vpbench.report.tables.latex_text import breakable, latex_text, width_of
from vpbench.report.tables.table import Table

Width = Literal["auto", "column", "page"]
#: In points: a column and the text block of the narrower usual styles, such as Interspeech's.
COLUMN, PAGE = 226, 480
GAP = 6  # between two columns
#: A column that would be wider wraps, and one that must give way gets no narrower.
WIDEST, NARROWEST = 130, 40
MOST_LINES = 58  # in one float
BETWEEN_PARTS = "\n\\par\\medskip\n"
ARROWS = ("↑", "↓")


@dataclass(frozen=True)
class LatexStyle:
    """The user's choices. `Results.latex` explains them."""

    width: Width = "auto"
    bare: bool = False
    caption: str | None = None
    label: str | None = None


@dataclass
class Float:
    """A `table` environment.

    Attributes:
        tabulars: the columns and the rows of each, from top to bottom.
        notes: the LaTeX of those that stand below them.
        height: in lines, with the caption.
    """

    tabulars: list[tuple[Sequence[int], list[int]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    height: int = 3


def latex(table: Table, style: LatexStyle) -> str:
    natural = [_column_width(table, column) for column in range(len(table.header))]
    fits_column = sum(min(width, WIDEST) + GAP for width in natural) <= COLUMN
    is_wide = style.width == "page" or (style.width == "auto" and not fits_column)
    room = PAGE if is_wide else COLUMN
    widths = _narrowed(natural, table.keys, room)
    wrapped = {j: width for j, width in enumerate(widths) if width < natural[j]}
    parts = table.parts([width + GAP for width in widths], room)
    if style.bare:
        lines = [r"% Needs \usepackage{booktabs}. Keep these notes with the table:"]
        lines += [f"% {line}" for line in _notes(table)]
        tabulars = [_tabular(table, part, range(len(table.rows)), wrapped) for part in parts]
        return "\n".join([*lines, BETWEEN_PARTS.join(tabulars)]) + "\n"

    kind = "table*" if is_wide else "table"
    caption = style.caption or breakable(table.title)
    lines = [r"% Needs \usepackage{booktabs}."]
    for number, each in enumerate(_floats(table, parts, wrapped, room)):
        lines += [rf"\begin{{{kind}}}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"]
        if number:
            lines.append(r"\tablename~\thetable, continued\par\smallskip")
        else:
            label = rf"\label{{{style.label}}}" if style.label else ""
            lines.append(rf"\caption{{{caption}}}{label}\smallskip")
        tabulars = [_tabular(table, part, rows, wrapped) for part, rows in each.tabulars]
        lines += [BETWEEN_PARTS.join(tabulars), r"\par\smallskip\raggedright", *each.notes]
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines) + "\n"


def _column_width(table: Table, column: int) -> int:
    """The width in which no cell wraps. A heading of several words takes two lines."""
    widths = [width_of(line) for line in _heading_lines(table.header[column])]
    for i, row in enumerate(table.rows):
        marks = 0.8 * width_of(table.mark_of(i, column))
        widths.append(width_of(row[column], (i, column) in table.bold) + marks)
    return math.ceil(max(widths, default=0))


def _narrowed(natural: Sequence[int], keys: int, room: int) -> list[int]:
    """Narrows the widest columns until each one fits beside those that name the row."""
    for limit in range(WIDEST, NARROWEST - 1, -1):
        widths = [min(width, limit) for width in natural]
        if sum(widths[:keys]) + max(widths[keys:], default=0) + GAP * (keys + 1) <= room:
            break
    return widths


def _heading_lines(heading: str) -> list[str]:
    """Two lines of about equal length, unless it is short or the user's own LaTeX."""
    words = heading.split(" ")
    if words[-1] in ARROWS and len(words) > 1:
        words[-2:] = [" ".join(words[-2:])]
    if type(heading) is not str or len(words) < 2:
        return [heading]
    ways = [[" ".join(words[:cut]), " ".join(words[cut:])] for cut in range(1, len(words))]
    return min(ways, key=lambda lines: max(map(width_of, lines)))


def _tabular(
    table: Table, columns: Sequence[int], rows: Sequence[int], wrapped: Mapping[int, int]
) -> str:
    def line(cells: Sequence[str]) -> str:
        texts = []
        for j, cell in zip(columns, cells, strict=True):
            ragged = r"\raggedright " if table.align[j] == "l" else r"\raggedleft "
            texts.append(ragged + cell if j in wrapped else cell)
        return " & ".join(texts) + (r" \tabularnewline" if columns[-1] in wrapped else r" \\")

    kinds = [f"p{{{wrapped[j]}pt}}" if j in wrapped else table.align[j] for j in columns]
    lines = [rf"\begin{{tabular}}{{{''.join(kinds)}}}", r"\toprule"]
    lines += [line([_heading(table, j, wrapped.get(j)) for j in columns]), r"\midrule"]
    lines += [line([_cell(table, i, j, wrapped.get(j)) for j in columns]) for i in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _heading(table: Table, column: int, width: int | None) -> str:
    heading = table.header[column]
    lines = _heading_lines(heading)
    if width:
        return breakable(heading, width)
    if len(lines) == 1:
        return latex_text(heading)
    stacked = r"\\".join(rf"\strut {latex_text(line)}" for line in lines)
    return rf"\shortstack[{table.align[column]}]{{{stacked}}}"


def _cell(table: Table, row: int, column: int, width: int | None) -> str:
    text, marks = table.rows[row][column], table.mark_of(row, column)
    written = breakable(text, 0.8 * width) if width else latex_text(text)
    if (row, column) in table.bold:
        written = rf"\textbf{{{written}}}"
    return written + (r"\allowbreak" if width and marks else "") + _raised(marks)


def _raised(marks: str) -> str:
    return rf"\textsuperscript{{{marks}}}" if marks else ""


def _notes(table: Table) -> list[str]:
    lines = []
    for heading, notes in table.sorted_notes().items():
        for number, note in enumerate(notes):
            start = rf"\emph{{{heading}:}} " if heading and not number else ""
            lines.append(start + _raised(note.mark) + breakable(note) + r"\par")
    return lines


def _floats(
    table: Table, parts: Sequence[Sequence[int]], wrapped: Mapping[int, int], room: float
) -> list[Float]:
    """Shares the rows of each part, and then the notes, among floats that each fit on a page."""
    floats = [Float()]

    def make_room(lines: int) -> None:
        if floats[-1].height + lines > MOST_LINES:
            floats.append(Float())

    def height_of(row: Sequence[str], part: Sequence[int]) -> int:
        lines = [math.ceil(1.3 * width_of(row[j]) / wrapped[j]) for j in part if j in wrapped]
        return max([1, *lines])

    for part in parts:
        heading = 3 + height_of(table.header, part)  # with the rules
        make_room(heading + 3)
        floats[-1].tabulars.append((part, []))
        floats[-1].height += heading
        for i, row in enumerate(table.rows):
            make_room(height_of(row, part))
            if not floats[-1].tabulars:
                floats[-1].tabulars.append((part, []))
                floats[-1].height += heading
            floats[-1].tabulars[-1][1].append(i)
            floats[-1].height += height_of(row, part)
    plain = [note for notes in table.sorted_notes().values() for note in notes]
    for note, written in zip(plain, _notes(table), strict=True):
        height = math.ceil(width_of(note) / room)
        make_room(height)
        floats[-1].notes.append(written)
        floats[-1].height += height
    return floats
