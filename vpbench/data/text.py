"""The one place where users' text files are opened."""

from collections.abc import Iterator
from pathlib import Path

from vpbench.problems import Place, Problems, refuse


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refuse("this is not UTF-8 text; save it as UTF-8", Place(str(path), line)) from None
    except OSError as error:
        raise refuse(f"cannot read {path}: {error.strerror}") from None


def read_lines(path: Path) -> Iterator[tuple[str, Place]]:
    """The lines that are not blank, stripped."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield line.strip(), Place(str(path), number)


def fields(line: str, expected: int) -> list[str]:
    """Split at any white space, or at tabs alone if an id holds spaces."""
    if len(found := line.split()) > expected and "\t" in line:
        return [field.strip() for field in line.split("\t")]
    return found


def read_pairs(path: Path, form: str) -> dict[str, str]:
    """A key and its value on each line. `form` names the two for a message."""
    values: dict[str, str] = {}
    lines: dict[str, int | None] = {}
    problems = Problems()
    for line, place in read_lines(path):
        if len(pair := fields(line, 2)) != 2:
            problems.add(f"expected `{form}`", place)
        elif lines.setdefault(pair[0], place.line) != place.line:
            problems.add(f"{pair[0]!r} is already on line {lines[pair[0]]}", place)
        else:
            values[pair[0]] = pair[1]
    problems.raise_any()
    return values
