"""Writes and reads our own CSV files, so that no cell becomes a formula in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

# Text that starts with one of these gets an apostrophe in front, and loses it on reading.
GUARDED = ("=", "+", "-", "@", "\t", "\r", "'")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_guard, header))
    writer.writerows(map(_guard, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.write_text(csv_text(header, rows), encoding="utf-8")


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restkey="", restval="")
        return [{name: str(cell).removeprefix("'") for name, cell in row.items()} for row in rows]


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(GUARDED) else cell
