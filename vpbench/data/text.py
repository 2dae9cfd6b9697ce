"""The one place where users' text files are opened."""

from collections.abc import Iterator
from pathlib import Path

from vpbench.problems import Place, refuse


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
