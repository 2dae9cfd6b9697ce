"""A table with a row for each utterance: CSV, TSV or JSON Lines."""

import csv
import io
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from vpbench.data.text import read_lines, read_text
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

Row = dict[str, str]


def read_manifest(file: Path, data: Path | None = None) -> list[Listed]:
    is_json = next(read_lines(file), ("",))[0].startswith("{")  # SpAnE's end in .txt
    rows = _json_rows(file) if is_json or file.suffix.lower() == ".jsonl" else _table_rows(file)
    roots = [file.parent, file.parent / "clips", *filter(None, [data])]
    found, problems = [], Problems()
    with problems.collect():
        for row, location in rows:
            with problems.collect(location):
                found.append(Listed(_utterance(row, roots), location, row.get("split") or None))
    problems.raise_any()
    return found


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
    rows = ((cells, location) for cells, location in _cells(file) if any(map(str.strip, cells)))
    header, location = next(rows, ([], SourceLocation(str(file))))
    if not any(name.strip().lower() in names for name in header for names in COLUMNS.values()):
        raise input_error(
            "the first line must be a header that names `path` and `speaker`", location
        )
    columns = _columns(header, location)
    for cells, location in rows:
        if len(cells) <= max(columns.values()) or any(map(str.strip, cells[len(header) :])):
            raise input_error(
                f"this row has {len(cells)} cells, and the header {len(header)}", location
            )
        if cells != header:
            yield {column: cells[i].strip() for column, i in columns.items()}, location


def _cells(file: Path) -> Iterator[tuple[list[str], SourceLocation]]:
    text = read_text(file)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    if delimiter == "\t":
        # Common Voice's sentences open quotes that they never close, so a tab always separates.
        for number, line in enumerate(text.split("\n"), 1):
            yield [_unquoted(cell) for cell in line.split("\t")], SourceLocation(str(file), number)
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield cells, SourceLocation(str(file), number)
            number = reader.line_num + 1
    except csv.Error as error:
        raise input_error(
            f"a quote is misplaced: {error}", SourceLocation(str(file), number)
        ) from None


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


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
