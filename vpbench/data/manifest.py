"""A table with a row for each utterance: CSV, TSV or JSON."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vpbench.data.audio import LONGEST_SECONDS
from vpbench.data.manifest_rows import Row, read_rows
from vpbench.data.utterance import Listed, Span, Utterance, parse_gender
from vpbench.problems import Problems, input_error

#: What SpAnE and SpeechBrain write for the corpus's folder.
ROOT = re.compile(r"^(\{root\}|\{data_root\}|\$data_root)/")
#: Seconds, or [hours:]minutes:seconds.
TIME = re.compile(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
CHANNELS = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


def read_manifest(file: Path, data: Path | None = None) -> list[Listed]:
    """Lists its utterances. Audio is looked for beside it, in `clips/` there, and in `data`."""
    roots = [file.parent, file.parent / "clips"]
    if data:
        roots.append(data)
    rows, problems = [], Problems()
    with problems.collect():
        for row in read_rows(file):
            rows.append(row)
    labels_are_speakers = _labels_are_speakers(rows)
    found = []
    for row in rows:
        if labels_are_speakers or "speaker" not in row:
            row["speaker"] = row.get("label", "")
        with problems.collect(row.location):
            utterance = _utterance(row, roots)
            found.append(Listed(utterance, row.location, row.get("split") or None, _span(row)))
    problems.raise_any()
    return _with_segment_ids(found, rows)


def _labels_are_speakers(rows: Sequence[Row]) -> bool:
    """Whether `label` names the speakers that a column such as `speaker_id` only numbers.

    So it is in SpAnE's files. A label that groups the rows otherwise is something else.
    """
    for row in rows:
        if not row.get("label") or row.names.get("speaker") in ("speaker", "client_id"):
            return False
    pairs = {(row["label"], row.get("speaker")) for row in rows}
    return len(pairs) == len(dict(pairs)) == len({speaker for _, speaker in pairs})


def _utterance(row: Row, roots: Sequence[Path]) -> Utterance:
    for column in ("path", "speaker"):
        if not row.get(column):
            raise input_error(f"this row has no {column}")
    written = ROOT.sub("", row["path"].replace("\\", "/"))
    candidates = [root / os.path.expanduser(written) for root in roots]
    return Utterance(
        id=row.get("utterance") or os.path.splitext(written)[0].removeprefix("./"),
        speaker=row["speaker"],
        path=next(filter(os.path.exists, candidates), candidates[0]),
        gender=parse_gender(row.get("gender", "")),
        text=row.get("text") or None,
        session=row.get("session") or None,
        labels=row.labels,
    )


def _span(row: Row) -> Span | None:
    """With no column for the start, a duration only describes the file. A channel may be `mic`."""
    word = row.get("channel", "").lower()
    channel = int(word) if re.fullmatch("[0-9]{1,3}", word) else CHANNELS.get(word)
    start, end = _time(row, "start"), _time(row, "end")
    if end is None and "start" not in row:
        return None if channel is None else Span(channel=channel)
    start = start or 0.0
    in_samples = "sample" in row.names.get("start", "") + row.names.get("end", "")
    if end is None and (duration := _time(row, "duration")):
        if in_samples:
            raise input_error("a start in samples needs an end in samples, in `end_sample`")
        end = start + duration
    elif end is not None and (row.names["path"], row.names["end"]) == ("wav", "stop"):
        in_samples = end - start > LONGEST_SECONDS  # SpeechBrain's columns, which count samples
    if end is not None and end <= start:
        raise input_error(f"this row ends at {end:g}, which is not after its start at {start:g}")
    return Span(start, end, in_samples, channel)


def _time(row: Row, column: str) -> float | None:
    """The cell's number, with milliseconds as seconds. None if it is empty, or Kaldi's -1."""
    written = row.get(column, "").lower().replace(",", ".")
    if written in ("", "-1", "-1.0", "na", "nan"):
        return None
    name = row.names[column]
    if not TIME.fullmatch(written):
        raise input_error(
            f"{name} {row[column]!r} is no time within the audio file. "
            "Write seconds, or rename the column if it means something else"
        )
    value = 0.0
    for number in written.split(":"):
        value = 60 * value + float(number)
    return value / 1000 if name.endswith("_ms") else value


def _with_segment_ids(listed: Sequence[Listed], rows: Sequence[Row]) -> list[Listed]:
    """Segments that have no id but their shared file's get their start and channel added."""
    counts = Counter(item.utterance.id for item in listed)
    found = []
    for item, row in zip(listed, rows, strict=True):
        name = item.utterance.id
        if item.span and counts[name] > 1 and not row.get("utterance"):
            start = item.span.start if item.span.in_samples else 1000 * item.span.start
            name += f"-{start:09.0f}"
            if item.span.channel is not None:
                name += f"-{item.span.channel}"
            item = replace(item, utterance=replace(item.utterance, id=name))
        found.append(item)
    return found
