"""A table with a row for each utterance: CSV, TSV or JSON Lines."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from vpbench.data.rows import read_table
from vpbench.data.text import read_lines
from vpbench.data.utterance import Listed, Utterance, parse_gender
from vpbench.problems import Problems, SourceLocation, input_error, suggestion

# Each column, and the names that it goes by: ours first, then Common Voice's and SpAnE's.
COLUMNS = {
    "path": ("path",),
    "speaker": ("speaker", "client_id", "label"),
    "utterance": ("utterance",),
    "gender": ("gender", "sex"),
    "text": ("text", "sentence"),
    "split": ("split",),
    "session": ("session",),
}

#: A row's cells, by our names of the columns.
Row = dict[str, str]


def read_manifest(file: Path, data: Path | None = None) -> list[Listed]:
    """Lists its utterances. Audio is looked for beside it, in `clips/` there, and in `data`."""
    rows = _json_rows(file) if _is_json_lines(file) else _table_rows(file)
    roots = [file.parent, file.parent / "clips"]
    if data:
        roots.append(data)
    found, problems = [], Problems()
    with problems.collect():
        for row, location in rows:
            with problems.collect(location):
                found.append(Listed(_utterance(row, roots), location, row.get("split") or None))
    problems.raise_any()
    return found


def _is_json_lines(file: Path) -> bool:
    first, _ = next(read_lines(file), ("", None))
    return first.startswith("{") or file.suffix.lower() == ".jsonl"  # SpAnE's end in .txt


def _utterance(row: Row, roots: Sequence[Path]) -> Utterance:
    for column in ("path", "speaker"):
        if not row.get(column):
            raise input_error(f"this row has no {column}")
    written = row["path"].replace("\\", "/").removeprefix("{root}/")
    candidates = [root / os.path.expanduser(written) for root in roots]
    return Utterance(
        id=row.get("utterance") or os.path.splitext(written)[0].removeprefix("./"),
        speaker=row["speaker"],
        path=next(filter(os.path.exists, candidates), candidates[0]),
        gender=parse_gender(row.get("gender", "")),
        text=row.get("text") or None,
        session=row.get("session") or None,
    )


def _columns(header: Sequence[str], location: SourceLocation) -> dict[str, int]:
    """The position in the header of each of our columns that it has."""
    names = [name.strip().lower() for name in header]
    columns = {}
    for column, aliases in COLUMNS.items():
        if name := next((alias for alias in aliases if alias in names), None):
            if names.count(name) > 1:
                raise input_error(f"the column {name!r} appears twice", location)
            columns[column] = names.index(name)
        elif column in ("path", "speaker"):
            hint = suggestion(column, names, list_all=False, ask="Is it")
            raise input_error(f"no column is named {column!r} among {names[:12]}.{hint}", location)
    return columns


def _table_rows(file: Path) -> Iterator[tuple[Row, SourceLocation]]:
    rows = read_table(file)
    header_line, header = next(rows, (None, []))
    location = SourceLocation(str(file), header_line)
    known_names = set(chain.from_iterable(COLUMNS.values()))
    if known_names.isdisjoint(name.lower() for name in header):
        raise input_error(
            "the first line must be a header that names `path` and `speaker`", location
        )
    columns = _columns(header, location)
    for number, cells in rows:
        location = SourceLocation(str(file), number)
        if len(cells) <= max(columns.values()) or any(cells[len(header) :]):
            raise input_error(
                f"this row has {len(cells)} cells, and the header {len(header)}", location
            )
        if cells != header:  # files that were joined repeat it
            yield {column: cells[i] for column, i in columns.items()}, location


def _json_rows(file: Path) -> Iterator[tuple[Row, SourceLocation]]:
    for line, location in read_lines(file):
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise input_error("each line must hold one JSON object", location)
        cells = ["" if value is None else str(value).strip() for value in record.values()]
        yield {column: cells[i] for column, i in _columns(list(record), location).items()}, location
