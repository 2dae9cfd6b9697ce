"""From what a source lists to utterances that are known to be whole, unique and consistent."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vpbench.data.audio import AudioError, verify_audio
from vpbench.data.text import read_lines
from vpbench.data.utterance import Listed, Utterance
from vpbench.files import Memo, sha256
from vpbench.problems import MOST_LISTED, Place, Problems, path_suggestion


def read_ids(file: Path) -> dict[str, Place]:
    """A list with one utterance id on each line."""
    ids: dict[str, Place] = {}
    problems = Problems()
    for name, place in read_lines(file):
        if name in ids:
            problems.add(f"{name!r} is already listed on line {ids[name].line}", place)
        ids.setdefault(name, place)
    problems.raise_any()
    return ids


def keep_only(
    listed: Sequence[Listed], ids: Mapping[str, Place], source: Path, problems: Problems
) -> list[Listed]:
    present = {item.utterance.id for item in listed}
    for name, place in ids.items():
        if name not in present:
            problems.add(f"there is no utterance {name!r} in {source}", place)
    return [item for item in listed if item.utterance.id in ids]


def keep_range(listed: Sequence[Listed], skip: int, first: int | None) -> list[Listed]:
    """Of each speaker's utterances in the order of their ids, the `first` that follow `skip`."""
    if not (skip or first):
        return list(listed)
    by_speaker = defaultdict(list)
    for item in sorted(listed, key=lambda item: item.utterance.id):
        by_speaker[item.utterance.speaker].append(item)
    return [item for own in by_speaker.values() for item in own[skip:][:first]]


def take_inventory(listed: Sequence[Listed], cache: Path) -> tuple[Utterance, ...]:
    """The utterances in the order of their ids, with their lengths and content hashes."""
    problems = Problems()
    paths = [item.utterance.path for item in listed]
    facts = Memo(cache / "audio-1", _examine)(filter(os.path.isfile, paths))
    seen: dict[str, Listed] = {}
    genders: dict[str, str] = {}
    for item in listed:
        utterance, path = item.utterance, item.utterance.path
        if (first := seen.setdefault(utterance.id, item)) is not item:
            where = first.place or first.utterance.path
            problems.add(f"the id {utterance.id!r} of {path} is also that of {where}", item.place)
        if path not in facts:
            hint = path_suggestion(path) if len(problems) < MOST_LISTED else ""
            problems.add(f"there is no file {path}.{hint}", item.place)
        elif isinstance(facts[path], str):
            problems.add(f"{path} {facts[path]}", item.place)
        if (gender := utterance.gender) and genders.setdefault(utterance.speaker, gender) != gender:
            problems.add(f"speaker {utterance.speaker!r} is listed as both f and m", item.place)
    problems.raise_any()
    return tuple(
        replace(u, gender=genders.get(u.speaker), **facts[u.path])
        for u in (seen[name].utterance for name in sorted(seen))
    )


def _examine(path: Path) -> dict[str, float | str] | str:
    try:
        return {"seconds": verify_audio(path), "sha256": sha256(path)}
    except AudioError as error:
        return str(error)
