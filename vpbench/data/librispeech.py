"""LibriSpeech in its own layout: [subset/]speaker/chapter/*.flac, with SPEAKERS.TXT."""

import os
from collections.abc import Collection
from pathlib import Path

from vpbench.data.audio import SUFFIXES
from vpbench.data.text import numbered_lines, read_lines
from vpbench.data.utterance import Listed, Utterance


def read_librispeech(root: Path, only: Collection[str] | None = None) -> list[Listed]:
    """`only` spares the walk through 960 hours; it may still return other utterances."""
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
    speaker, session, subset = folder.parent.name, folder.name, folder.absolute().parts[-3]
    names = sorted(name for name in os.listdir(folder) if name[0] != ".") if folder.is_dir() else []
    texts = {}
    for transcript in (name for name in names if name.endswith(".trans.txt")):
        for _, line in numbered_lines(folder / transcript):
            name, *words = line.split()
            texts[name] = " ".join(words) or None
    return [
        Listed(
            Utterance(stem, speaker, folder / name, gender, texts.get(stem), session), None, subset
        )
        for name, (stem, suffix) in zip(names, map(os.path.splitext, names), strict=True)
        if suffix.lower() in SUFFIXES
    ]


def _genders(root: Path) -> dict[str, str]:
    for file in (root / "SPEAKERS.TXT", root.absolute().parent / "SPEAKERS.TXT"):
        if file.is_file():
            rows = ([cell.strip() for cell in line.split("|")] for line, _ in read_lines(file))
            return {r[0]: r[1].lower() for r in rows if len(r) > 1 and r[1].lower() in ("f", "m")}
    return {}
