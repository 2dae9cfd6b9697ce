"""Selects among the utterances that a source lists, and checks and hashes their audio."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vpbench.data.audio import (
    CHANNELS_CANCEL,
    LONGEST_SECONDS,
    AudioError,
    Contents,
    Part,
    scan_audio,
    verify_audio,
)
from vpbench.data.text import read_keyed
from vpbench.data.utterance import Listed, Span, Utterance
from vpbench.files import Memo, sha256
from vpbench.keys import digest
from vpbench.problems import MOST_LISTED, Problems, SourceLocation, path_suggestion

LONGEST_RECORDING_SECONDS = 24 * 3600
OVERSHOOT_SECONDS = 0.5  # as Kaldi allows a segment to pass its recording's end
SAME_LENGTH_WITHIN = 0.0501  # seconds, since manifests round their durations

#: The fields of an utterance that only its audio can give, or what is wrong with the file.
Facts = dict[str, Any] | str


def read_ids(file: Path) -> dict[str, SourceLocation]:
    """Reads a list with one utterance id on each line."""
    return {name: location for name, (_, location) in read_keyed(file, whole=True).items()}


def keep_only(
    listed: Sequence[Listed], ids: Mapping[str, SourceLocation], source: str, problems: Problems
) -> list[Listed]:
    """Keeps the utterances with these ids, and adds a problem for each that `source` lacks."""
    present = {item.utterance.id for item in listed}
    for name, location in ids.items():
        if name not in present:
            problems.add(f"there is no utterance {name!r} in {source}", location)
    return [item for item in listed if item.utterance.id in ids]


def keep_range(listed: Sequence[Listed], skip: int, first: int | None) -> list[Listed]:
    """Keeps, of each speaker's utterances in the order of ids, the `first` that follow `skip`."""
    if not (skip or first):
        return list(listed)
    by_speaker = defaultdict(list)
    for item in sorted(listed, key=lambda item: item.utterance.id):
        by_speaker[item.utterance.speaker].append(item)
    kept = []
    for items in by_speaker.values():
        kept += items[skip:][:first]
    return kept


def take_inventory(listed: Sequence[Listed], cache: Path) -> tuple[Utterance, ...]:
    """Returns the utterances in the order of their ids, with durations and content hashes.

    Raises InputError for missing or broken audio, repeated ids and conflicting genders.
    """
    problems = Problems()
    paths = [item.utterance.path for item in listed if not _is_excerpt(item)]
    whole_files = Memo(cache / "audio-2", _examine)(filter(os.path.isfile, paths))
    paths = [item.utterance.path for item in listed if _is_excerpt(item)]
    recordings = Memo(cache / "recordings-2", _examine_recording)(filter(os.path.isfile, paths))
    genders: dict[str, str] = {}
    for item in listed:
        if item.utterance.gender:
            genders.setdefault(item.utterance.speaker, item.utterance.gender)
    found = []
    seen: dict[str, Listed] = {}
    for item in listed:
        utterance, path = item.utterance, item.utterance.path
        first = seen.setdefault(utterance.id, item)
        if first is not item:
            where = first.location or first.utterance.path
            problems.add(
                f"the id {utterance.id!r} of {path} is also that of {where}", item.location
            )
        if _is_excerpt(item):
            fact = recordings.get(str(path))
            if isinstance(fact, dict):
                fact = _of_excerpt(item, Contents(**fact["contents"]), fact["sha256"])
        else:
            fact = whole_files.get(str(path))
        if fact is None:
            hint = path_suggestion(path) if len(problems) < MOST_LISTED else ""
            problems.add(f"there is no file {path}.{hint}", item.location)
        elif isinstance(fact, str):
            problems.add(f"{path} {fact}", item.location)
        else:
            # As `replace` does, in half its time.
            known: dict[str, Any] = {**vars(utterance), **fact}
            known["gender"] = genders.get(utterance.speaker)
            found.append(Utterance(**known))
        if utterance.gender and utterance.gender != genders[utterance.speaker]:
            problems.add(f"speaker {utterance.speaker!r} is listed as both f and m", item.location)
    problems.raise_any()
    return tuple(sorted(found, key=lambda utterance: utterance.id))


def _is_excerpt(item: Listed) -> bool:
    return bool(item.utterance.part or item.span)


def _examine(path: Path) -> Facts:
    try:
        return {"seconds": verify_audio(path), "sha256": sha256(path)}
    except AudioError as error:
        return str(error)


def _examine_recording(path: Path) -> Facts:
    try:
        contents = scan_audio(path, LONGEST_RECORDING_SECONDS)
    except AudioError as error:
        return str(error)
    return {"contents": asdict(contents), "sha256": sha256(path)}


def _of_excerpt(item: Listed, file: Contents, file_hash: str) -> Facts:
    """The facts of a segment, from those of its recording."""
    part = _part_of(item.span, file) if item.span else item.utterance.part
    assert part is not None
    seconds = file.seconds
    end = seconds if part.end is None else part.end
    if end > seconds + OVERSHOOT_SECONDS or min(end, seconds) - part.start < 0.001:
        return f"lasts {seconds:.2f} s, so it has no segment from {part.start:g} to {end:g} s"
    if end - part.start > LONGEST_SECONDS:
        return f"has a segment that is longer than the limit of {LONGEST_SECONDS // 60} minutes"
    if absent := [channel for channel in part.channels if not 0 <= channel < file.channels]:
        return f"has no channel {absent[0]}, counting from 0"
    if file.channels_cancel and len(part.channels) in (0, file.channels):
        return CHANNELS_CANCEL
    if item.span and part == Part():
        return {"seconds": seconds, "sha256": file_hash}
    length = min(end, seconds) - part.start
    return {"seconds": length, "sha256": digest(file_hash, part), "part": part}


def _part_of(span: Span, file: Contents) -> Part:
    """A file as long as the span is the utterance: the times then say where it was cut from."""
    unit = file.rate if span.in_samples else 1
    start = span.start / unit
    end = None if span.end is None else span.end / unit
    if end is not None and abs(end - start - file.seconds) < SAME_LENGTH_WITHIN:
        start, end = 0.0, None
    if span.channel is None or file.channels == 1:
        return Part(start, end)
    return Part(start, end, (span.channel,))
