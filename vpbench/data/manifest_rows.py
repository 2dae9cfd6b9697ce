"""Reads the rows of a manifest, which is a table or JSON, under our names for its columns."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from vpbench.data.audio import SUFFIXES
from vpbench.data.rows import read_table
from vpbench.data.text import read_lines, read_text
from vpbench.data.utterance import label_name
from vpbench.problems import Problems, SourceLocation, input_error, suggestion

#: Each column, and the names that it goes by. Where a header has several, the first counts.
COLUMNS = {
    "path": (
        *("path", "audio_filepath", "audio_path", "audio_file", "wav_path", "file_path"),
        *("filepath", "file_name", "filename", "wav", "file", "audio"),
    ),
    "speaker": (
        *("speaker", "client_id", "speaker_id", "speakerid", "spk_id", "spkid", "spk"),
        "speaker_name",
    ),
    "label": ("label",),
    "utterance": ("utterance", "utterance_id", "utt_id", "utt", "id", "key"),
    "gender": ("gender", "sex", "speaker_gender", "speaker_sex"),
    "text": (
        *("text", "sentence", "transcript", "transcription", "normalized_text", "text_normalized"),
        *("normalized_transcription", "raw_transcription", "raw_text", "transcripts", "wrd", "txt"),
    ),
    "split": ("split", "subset", "partition", "set"),
    "session": ("session",),
}
#: The columns that say where in its file an utterance lies. A row may end before them.
SPAN_COLUMNS = {
    "start": (
        *("start", "start_time", "start_s", "start_sec", "start_seconds", "start_ms"),
        *("start_sample", "begin", "begin_time", "segment_start", "onset", "offset"),
    ),
    "end": (
        *("end", "end_time", "end_s", "end_sec", "end_seconds", "end_ms", "end_sample", "stop"),
        *("stop_time", "segment_end"),
    ),
    "duration": ("duration", "duration_s", "duration_sec", "duration_seconds", "duration_ms"),
    "channel": ("channel", "channel_selector"),
}
AUDIO_NAME = re.compile("|".join(rf"\w\{suffix}\b" for suffix in SUFFIXES), re.IGNORECASE)


class Row(dict[str, str]):
    """A row's cells, by our names for the columns.

    Attributes:
        names: what the file calls each of those columns, in lower case.
        location: the row's line.
        labels: its other cells that are not empty, by the names of their columns.
    """

    def __init__(self, header: Sequence[str], cells: Sequence[str], location: SourceLocation):
        positions, self.names = _columns(tuple(header))
        self.location = location
        super().__init__({column: cells[i] for column, i in positions.items() if i < len(cells)})
        taken = [i for column, i in positions.items() if column != "label"]
        self.labels: dict[str, str] = {}
        for i, (name, cell) in enumerate(zip(header, cells, strict=False)):
            if cell and name.strip() and i not in taken:
                self.labels.setdefault(label_name(name), cell)


def read_rows(file: Path) -> Iterator[Row]:
    """The first line decides the format, since SpAnE's JSON Lines end in .txt."""
    first, _ = next(read_lines(file), ("", None))
    if not (first.startswith(("{", "[")) or file.suffix.lower() == ".jsonl"):
        yield from _table_rows(file)
        return
    for record, location in _json_records(file, first):
        if not isinstance(record, dict):
            raise input_error("each line or item must hold one JSON object", location)
        _check_header(list(record), location)
        yield Row(list(record), [_json_cell(value) for value in record.values()], location)


@lru_cache(maxsize=16)
def _columns(header: tuple[str, ...]) -> tuple[dict[str, int], dict[str, str]]:
    """The position and the name in the header of each of our columns that it has."""
    names = [label_name(name) for name in header]
    chosen = {}
    for column, aliases in (COLUMNS | SPAN_COLUMNS).items():
        if name := next((alias for alias in aliases if alias in names), None):
            if names.count(name) > 1:
                raise input_error(f"the column {name!r} appears twice")
            chosen[column] = name
    if "path" not in chosen or chosen.keys().isdisjoint(("speaker", "label")):
        column = "speaker" if "path" in chosen else "path"
        hint = suggestion(column, names, list_all=False, ask="Is it")
        raise input_error(f"no column is named {column!r} among {names[:12]}.{hint}")
    if chosen["path"] == "path" and chosen.get("utterance") != "utterance":
        chosen.pop("utterance", None)  # stored runs know these utterances by their paths
    if chosen.get("start") == "onset" and "offset" in names:
        chosen.setdefault("end", "offset")
    return {column: names.index(name) for column, name in chosen.items()}, chosen


def _check_header(header: Sequence[str], location: SourceLocation) -> None:
    problems = Problems()
    with problems.collect(location):
        _columns(tuple(header))
    problems.raise_any()


def _table_rows(file: Path) -> Iterator[Row]:
    rows = read_table(file)
    header_line, header = next(rows, (None, []))
    location = SourceLocation(str(file), header_line)
    if set(chain.from_iterable(COLUMNS.values())).isdisjoint(map(label_name, header)):
        raise input_error(
            "the first line must be a header that names `path` and `speaker`", location
        )
    _check_header(header, location)
    positions, _ = _columns(tuple(header))
    last_needed = max(i for column, i in positions.items() if column in COLUMNS)
    for number, cells in rows:
        location = SourceLocation(str(file), number)
        # Two stray quotes are valid CSV, and make one cell of all the rows between them.
        if any("\n" in cell and AUDIO_NAME.search(cell) for cell in cells):
            raise input_error("a quote is misplaced: it takes in the rows that follow", location)
        if len(cells) <= last_needed or any(cells[len(header) :]):
            raise input_error(
                f"this row has {len(cells)} cells, and the header {len(header)}", location
            )
        if cells != header:  # files that were joined repeat it
            yield Row(header, cells, location)


def _json_records(file: Path, first_line: str) -> Iterator[tuple[Any, SourceLocation]]:
    """Reads JSON Lines, one list of records, or SpeechBrain's one mapping from ids to records."""
    first = _parse_line(first_line)
    is_document = first_line.startswith("[") or first_line.endswith(("{", ","))
    if not (is_document or _is_mapping_of_records(first)):
        for line, location in read_lines(file):
            yield _parse_line(line), location
        return
    try:
        whole = _parse(read_text(file))
    except (ValueError, RecursionError) as error:
        raise input_error(f"this is no valid JSON: {error}", SourceLocation(str(file))) from None
    if _is_mapping_of_records(whole):
        for name, record in whole.items():
            yield {"utterance": name} | record, SourceLocation(f"{file}, item {name!r}")
    else:
        for number, record in enumerate(whole if isinstance(whole, list) else [whole], 1):
            yield record, SourceLocation(f"{file}, item {number}")


def _is_mapping_of_records(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())


def _parse(text: str) -> Any:
    """Numbers stay as they are written, since ids are text."""
    return json.loads(text, parse_int=str, parse_float=str)


def _parse_line(line: str) -> Any:
    """Invalid JSON gives None."""
    try:
        return _parse(line)
    except (ValueError, RecursionError):
        return None


def _json_cell(value: object) -> str:
    if isinstance(value, dict) and "path" in value:  # the `audio` of Hugging Face's data sets
        value = value["path"]
    return "" if value is None else str(value).strip()
