"""Lhotse manifests: supervisions with their recordings, or cuts. A supervision is an utterance."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vpbench.data.audio import Part
from vpbench.data.locations import Locator
from vpbench.data.text import read_lines, read_text
from vpbench.data.utterance import Listed, Utterance, parse_gender
from vpbench.problems import Problems, SourceLocation, input_error, join_names

WHOLE_WITHIN = 0.001  # seconds


class Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class AudioSource(Item):
    type: str
    channels: list[int]
    source: str


class Recording(Item):
    id: str
    sources: list[AudioSource]
    duration: float
    transforms: list[dict[str, Any]] | None = None


class Supervision(Item):
    id: str
    recording_id: str
    start: float
    duration: float = Field(gt=0)
    speaker: str
    channel: int | list[int] = 0
    gender: str | None = None
    text: str | None = None


class Cut(Item):
    start: float
    recording: Recording
    supervisions: list[Supervision] = Field(min_length=1)


Model = TypeVar("Model", bound=Item)


def read_lhotse(path: Path, locator: Locator) -> list[Listed]:
    """`path` is a manifest of supervisions or of cuts, or a folder that holds one."""
    file, problems = _manifest(path), Problems()
    locator = replace(locator, roots=(Path(), *file.parents[:3], *locator.roots))
    entries: list[tuple[Supervision, Recording, float, SourceLocation]] = []
    if "supervisions" in file.name:
        beside = file.with_name(file.name.replace("supervisions", "recordings"))
        recordings: dict[str, Recording] = {}
        for recording, location in _items(beside, Recording, problems):
            if recordings.setdefault(recording.id, recording) is not recording:
                problems.add(f"the recording {recording.id!r} is listed twice", location)
        problems.raise_any()
        for each, location in _items(file, Supervision, problems):
            if each.recording_id in recordings:
                entries.append((each, recordings[each.recording_id], 0, location))
            else:
                problems.add(f"{beside.name} has no recording {each.recording_id!r}", location)
    else:
        for cut, location in _items(file, Cut, problems):
            entries += [(each, cut.recording, cut.start, location) for each in cut.supervisions]
    found = []
    for supervision, recording, offset, location in entries:
        with problems.collect(location):
            found.append(Listed(_utterance(supervision, recording, offset, locator), location))
    problems.raise_any()
    return found


def _manifest(path: Path) -> Path:
    if path.is_dir():
        files = sorted(path.glob("*supervisions*.json*")) or sorted(path.glob("*cuts*.json*"))
        if len(files) != 1:
            names = join_names(file.name for file in files) or "none"
            raise input_error(f"name one manifest of supervisions or cuts; {path} holds {names}")
        return files[0]
    if "recordings" in path.name and "supervisions" not in path.name:
        return path.with_name(path.name.replace("recordings", "supervisions"))
    return path


def _items(
    file: Path, model: type[Model], problems: Problems
) -> Iterator[tuple[Model, SourceLocation]]:
    if ".jsonl" in file.suffixes:
        texts = read_lines(file)
    else:
        try:
            texts = (
                (json.dumps(item), SourceLocation(str(file)))
                for item in json.loads(read_text(file))
            )
        except (ValueError, TypeError, RecursionError):
            raise input_error(
                "this is no JSON list; JSON Lines end in .jsonl", SourceLocation(str(file))
            ) from None
    for text, location in texts:
        try:
            yield model.model_validate_json(text), location
        except ValidationError as error:
            first = error.errors()[0]
            fault = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            problems.add(f"this is no {model.__name__.lower()} that we can use ({fault})", location)


def _utterance(
    each: Supervision, recording: Recording, offset: float, locator: Locator
) -> Utterance:
    if any(transform.get("name") != "Resample" for transform in recording.transforms or ()):
        raise input_error(f"the recording {recording.id!r} is augmented; use the plain manifests")
    wanted = each.channel if isinstance(each.channel, list) else [each.channel]
    source = next((s for s in recording.sources if set(wanted) <= set(s.channels)), None)
    if source is None or source.type not in ("file", "command"):
        raise input_error(
            f"no one file or command of {recording.id!r} gives channel {each.channel}"
        )
    path = (locator.path if source.type == "file" else locator.command)(source.source)
    start, end = offset + each.start, offset + each.start + each.duration
    if start < -WHOLE_WITHIN:
        raise input_error(f"{each.id!r} starts before its recording")
    channels = () if len(source.channels) == 1 else tuple(map(source.channels.index, wanted))
    text = (each.text or "").strip() or None
    to_the_end = abs(end - recording.duration) < WHOLE_WITHIN
    part = Part(max(0.0, start), None if to_the_end else end, channels)
    utterance = Utterance(each.id, each.speaker, path, parse_gender(each.gender or ""), text)
    return utterance if part == Part() else replace(utterance, session=recording.id, part=part)
