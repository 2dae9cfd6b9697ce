"""Lhotse manifests: supervisions with their recordings, or cuts. A supervision is an utterance."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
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
    """The base of Lhotse's records. We declare the fields that we use, and ignore the rest."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class AudioSource(Item):
    """A file or a shell command that gives some channels of a recording."""

    type: str
    channels: list[int]
    source: str


class Recording(Item):
    """A recording, and where its channels come from."""

    id: str
    sources: list[AudioSource]
    duration: float
    transforms: list[dict[str, Any]] | None = None


class Supervision(Item):
    """A stretch of a recording that one speaker speaks. In a cut, it counts from its start."""

    id: str
    recording_id: str
    start: float
    duration: float = Field(gt=0)
    speaker: str
    channel: int | list[int] = 0
    gender: str | None = None
    text: str | None = None


class Cut(Item):
    """An excerpt of a recording, with the supervisions that lie in it.

    Padding has no recording. A mixed cut has `tracks` instead, each with a cut of its own.
    """

    type: str = ""
    start: float = 0.0
    duration: float = 0.0
    recording: Recording | None = None
    supervisions: list[Supervision] = []
    tracks: list["Track"] = []
    transforms: list[dict[str, Any]] | None = None


class Track(Item):
    """One of the cuts in a mixed cut, and the second at which it sets in."""

    cut: Cut
    offset: float = 0.0


#: A supervision, its recording, and the second there from which the supervision's times count.
Entry = tuple[Supervision, Recording, float]
Model = TypeVar("Model", bound=Item)


def read_lhotse(path: Path, locator: Locator) -> list[Listed]:
    """Lists the utterances of a manifest of supervisions or cuts, or of a folder with one."""
    file, problems = _manifest(path), Problems()
    locator = replace(locator, roots=(Path(), *file.parents[:3], *locator.roots))
    entries: list[tuple[Entry, SourceLocation]] = []
    if "supervisions" in file.name:
        beside = file.with_name(file.name.replace("supervisions", "recordings"))
        recordings: dict[str, Recording] = {}
        for recording, location in _items(beside, Recording, problems):
            if recordings.setdefault(recording.id, recording) is not recording:
                problems.add(f"the recording {recording.id!r} is listed twice", location)
        problems.raise_any()
        for supervision, location in _items(file, Supervision, problems):
            if supervision.recording_id in recordings:
                entries.append(((supervision, recordings[supervision.recording_id], 0), location))
            else:
                problems.add(
                    f"{beside.name} has no recording {supervision.recording_id!r}", location
                )
    else:
        for cut, location in _items(file, Cut, problems):
            with problems.collect(location):
                entries += [(entry, location) for entry in _entries(cut)]
    found = []
    for entry, location in entries:
        with problems.collect(location):
            found.append(Listed(_utterance(*entry, locator), location))
    problems.raise_any()
    return found


def _entries(cut: Cut) -> list[Entry]:
    """The supervisions of a cut. It may be padded or joined, so long as no two tracks overlap."""
    if cut.transforms:
        raise input_error("this mixed cut is augmented; use the plain manifests")
    pieces = sorted(_pieces(cut, 0.0), key=lambda piece: piece[0])
    for (start, piece), (next_start, _) in pairwise(pieces):
        if start + piece.duration > next_start + WHOLE_WITHIN:
            raise input_error("this mixed cut has tracks that overlap; use the plain manifests")
    entries = []
    for _, piece in pieces:
        if piece.recording is None:
            raise input_error("this cut has no recording; features cannot be used")
        entries += [(each, piece.recording, piece.start) for each in piece.supervisions]
    if not entries:
        raise input_error("this cut has no supervisions, which would name its speaker")
    return entries


def _pieces(cut: Cut, start: float) -> Iterator[tuple[float, Cut]]:
    """Yields the plain cuts that a cut is made of, each after the second at which it sets in."""
    for track in cut.tracks:
        yield from _pieces(track.cut, start + track.offset)
    is_padding = cut.type == "PaddingCut" or not (cut.type or cut.recording or cut.supervisions)
    if not (cut.tracks or is_padding):
        yield start, cut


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
            field = ".".join(map(str, first["loc"]))
            why = f"{field}: {first['msg']}" if field else first["msg"]
            problems.add(f"this is no {model.__name__.lower()} that we can use ({why})", location)


def _utterance(
    supervision: Supervision, recording: Recording, offset: float, locator: Locator
) -> Utterance:
    if any(transform.get("name") != "Resample" for transform in recording.transforms or ()):
        raise input_error(f"the recording {recording.id!r} is augmented; use the plain manifests")
    wanted = supervision.channel if isinstance(supervision.channel, list) else [supervision.channel]
    source = next((s for s in recording.sources if set(wanted) <= set(s.channels)), None)
    if source is None or source.type not in ("file", "command"):
        raise input_error(
            f"no one file or command of {recording.id!r} gives channel {supervision.channel}"
        )
    locate = locator.path if source.type == "file" else locator.command
    path = locate(source.source)
    start, end = offset + supervision.start, offset + supervision.start + supervision.duration
    if start < -WHOLE_WITHIN:
        raise input_error(f"{supervision.id!r} starts before its recording")
    channels = () if len(source.channels) == 1 else tuple(map(source.channels.index, wanted))
    text = (supervision.text or "").strip() or None
    to_the_end = abs(end - recording.duration) < WHOLE_WITHIN
    part = Part(max(0.0, start), None if to_the_end else end, channels)
    utterance = Utterance(
        supervision.id, supervision.speaker, path, parse_gender(supervision.gender or ""), text
    )
    return utterance if part == Part() else replace(utterance, session=recording.id, part=part)
