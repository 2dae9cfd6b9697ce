"""LibriSpeech in its own layout: [subset/]speaker/chapter/*.flac, with SPEAKERS.TXT."""

import os
from collections.abc import Collection
from pathlib import Path

from vpbench.data.audio import SUFFIXES
from vpbench.data.text import numbered_lines, read_lines
from vpbench.data.utterance import Listed, Utterance


def read_librispeech(root: Path, only: Collection[str] | None = None) -> list[Listed]:
    """Lists its utterances. With `only`, it looks only into the chapters that have those ids."""
    genders = _genders(root)
    chapters = {tuple(name.split("-")[:2]) for name in only or ()}
    speakers = {chapter[0] for chapter in chapters}
    found = []
    for speaker in sorted([*root.glob("[0-9]*"), *root.glob("[!0-9.]*/[0-9]*")]):
        if only is not None and speaker.name not in speakers:
            continue
        for chapter in sorted(speaker.glob("[0-9]*")):
            if only is None or (speaker.name, chapter.name) in chapters:
                found += _chapter(chapter, genders.get(speaker.name))
    return found


def _chapter(folder: Path, gender: str | None) -> list[Listed]:
    if not folder.is_dir():
        return []
    speaker, session, subset = folder.parent.name, folder.name, folder.absolute().parts[-3]
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    texts = {}
    for name in names:
        if name.endswith(".trans.txt"):
            for _, line in numbered_lines(folder / name):
                utterance_id, *words = line.split()
                texts[utterance_id] = " ".join(words) or None
    found = []
    for name in names:
        stem, suffix = os.path.splitext(name)
        if suffix.lower() in SUFFIXES:
            utterance = Utterance(stem, speaker, folder / name, gender, texts.get(stem), session)
            found.append(Listed(utterance, split=subset))
    return found


def _genders(root: Path) -> dict[str, str]:
    file = root / "SPEAKERS.TXT"
    if not file.is_file():  # `root` may be one subset
        file = root.absolute().parent / "SPEAKERS.TXT"
    if not file.is_file():
        return {}
    genders = {}
    for line, _ in read_lines(file):
        cells = [cell.strip() for cell in line.split("|")]
        if len(cells) > 1 and cells[1].lower() in ("f", "m"):
            genders[cells[0]] = cells[1].lower()
    return genders
