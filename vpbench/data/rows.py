"""Splits users' tables and lists into cells. A file's first line shows what separates them."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from vpbench.data.text import raw_lines
from vpbench.problems import SourceLocation, input_error

#: A line number, and that row's cells without the spaces around them. Empty rows are left out.
Row = tuple[int, list[str]]


def read_table(path: Path) -> Iterator[Row]:
    """Yields the rows of a manifest, whose cells may be empty and may hold free text."""
    first, lines = _peek(raw_lines(path))
    delimiter = max(",;\t|", key=first.count)
    if delimiter in ",;":
        yield from _csv_rows(path, lines, delimiter)
        return
    # Common Voice's sentences open quotes that they never close, so a tab or | always separates.
    for number, line in enumerate(lines, 1):
        cells = [_unquoted(cell) for cell in line.removesuffix("\n").split(delimiter)]
        if any(cells):
            yield number, cells


def read_list(path: Path) -> Iterator[Row]:
    """Yields the rows of a list of trials or scores, which has two columns or more."""
    first, lines = _peek(raw_lines(path))
    delimiter, least = _list_delimiter(first)
    for number, line in enumerate(map(str.strip, lines), 1):
        if delimiter not in line or line.count(delimiter) < least:
            cells = line.split()
        else:
            if '"' in line:  # csv.reader is slower, and a list may have millions of lines
                written = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            else:
                written = line.split(delimiter)
            cells = list(map(str.strip, written))
            if delimiter == "\t":  # several may line a column up
                cells = list(filter(None, cells))
            while cells and not cells[-1]:
                cells.pop()
        if cells:
            yield number, cells


def _csv_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """A quoted cell may span lines, so quoting is strict: an open quote must not swallow rows."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for written in reader:
            cells = list(map(str.strip, written))
            if any(cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        location = SourceLocation(str(path), number)
        raise input_error(f"a quote is misplaced: {error}", location) from None


def _peek(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Returns the first line that is not blank, and all the lines from the start."""
    seen = []
    for line in lines:
        seen.append(line)
        if line.strip():
            return line.lstrip(), chain(seen, lines)
    return "", iter(())


def _list_delimiter(line: str) -> tuple[str, int]:
    """What separates the cells, and how often it stands in a line that it separates.

    A semicolon or comma counts only if it also separates the last word, since ids may hold them.
    """
    words = line.split()
    for delimiter in ";,":
        if line.count(delimiter) < 2:
            continue
        if delimiter in words[-1] or words[-2].endswith(delimiter):
            return delimiter, 2
    for delimiter in ";,":
        if (
            line.count(delimiter) == 1
            and len(line.replace(f"{delimiter} ", delimiter).split()) == 1
        ):
            return delimiter, 1
    return "\t", 2


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"')
    return cell.strip()
