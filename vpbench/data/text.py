"""The one place where users' text files are opened."""

import csv
import gzip
import zlib
from collections.abc import Callable, Container, Iterator
from itertools import chain
from operator import itemgetter
from pathlib import Path

from vpbench.problems import Problems, SourceLocation, input_error

#: By the first word of a line: the rest, and where it stands.
ByKey = dict[str, tuple[str, SourceLocation]]


def read_text(path: Path) -> str:
    return "".join(chain.from_iterable(_blocks(path)))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped. It holds a few at a time."""
    lines = chain.from_iterable(_blocks(path))
    return filter(itemgetter(1), enumerate(map(str.strip, lines), 1))


def read_lines(path: Path) -> Iterator[tuple[str, SourceLocation]]:
    name = str(path)
    return ((line, SourceLocation(name, number)) for number, line in numbered_lines(path))


def _blocks(path: Path) -> Iterator[list[str]]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            before = 0
            while lines := file.readlines(1 << 16):
                if not _is_text("".join(lines)):
                    number = before + 1 + list(map(_is_text, lines)).index(False)
                    raise input_error(
                        "this is not UTF-8 text; save it as UTF-8",
                        SourceLocation(str(path), number),
                    )
                before += len(lines)
                yield lines
    except (OSError, EOFError, zlib.error) as error:
        raise input_error(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _is_text(text: str) -> bool:
    return "\0" not in text and text.encode(errors="ignore").decode() == text


def fields(line: str, expected: int) -> list[str]:
    """Split at any white space, or at tabs alone if an id holds spaces."""
    if len(found := line.split()) > expected and "\t" in line:
        return [field.strip() for field in line.split("\t") if field.strip()]
    return found


def splitter(first: str) -> Callable[[str], list[str]]:
    """For three or more columns. The first line shows whether commas or semicolons part them."""
    *before, last = first.split()
    end = "".join(before)[-1:] + last
    delimiter = next((d for d in ";," if first.count(d) >= 2 and d in end), "\t")

    def split(line: str) -> list[str]:
        if delimiter not in line or line.count(delimiter) < 2:
            return line.split()
        quoted = (
            csv.reader([line], delimiter=delimiter, skipinitialspace=True) if '"' in line else None
        )
        cells = [cell.strip() for cell in (next(quoted) if quoted else line.split(delimiter))]
        while cells and not cells[-1]:
            cells.pop()
        return [cell for cell in cells if cell] if delimiter == "\t" else cells

    return split


def read_keyed(path: Path, *, whole: bool = False, ids: Container[str] | None = None) -> ByKey:
    """With `whole`, the key is the line. Else one with spaces ends at a tab, if `ids` has it."""
    found: ByKey = {}
    problems = Problems()
    for line, location in read_lines(path):
        key, tab, _ = (line, "\t", "") if whole else line.partition("\t")
        if not tab or (ids is not None and key.strip() not in ids):
            key = line.split(None, 1)[0]
        if (key := key.strip()) in found:
            problems.add(f"{key!r} is already on line {found[key][1].line}", location)
        found.setdefault(key, (line[len(key) :].strip(), location))
    problems.raise_any()
    return found


def read_pairs(path: Path, form: str) -> dict[str, str]:
    """A key and its value on each line. `form` names the two for a message."""
    problems, keyed = Problems(), read_keyed(path)
    lines = dict(numbered_lines(path))
    for _, location in keyed.values():
        if len(fields(lines[location.line or 0], 2)) != 2:
            problems.add(f"expected `{form}`", location)
    problems.raise_any()
    return {key: value for key, (value, _) in keyed.items()}
