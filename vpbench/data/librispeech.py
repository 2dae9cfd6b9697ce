"""LibriSpeech in its own layout, [subset/]speaker/chapter/*.flac, and the corpora that copy it.

Those are LibriTTS and Multilingual LibriSpeech (MLS), which keep texts and genders in other files.
"""

import os
import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from vpbench.data.folder import only_audio
from vpbench.data.text import numbered_lines, read_text
from vpbench.data.utterance import Listed, Utterance

#: The names, in lower case, of the files that give each reader's id and then their gender.
READER_LISTS = ("speakers.txt", "speakers.tsv", "metainfo.txt")
SPEAKER_FOLDERS = ("[0-9]*", "[!0-9.]*/[0-9]*", "[!0-9.]*/audio/[0-9]*")


def read_librispeech(root: Path, only: Collection[str] | None = None) -> list[Listed]:
    """Lists its utterances. With `only`, it looks only into the chapters that have those ids."""
    genders = _genders(root)
    chapters = {tuple(re.split("[-_]", name)[:2]) for name in only or ()}
    speakers = {chapter[0] for chapter in chapters}
    read_texts = cache(_read_texts)  # in MLS, all chapters share one file
    found = []
    for speaker in sorted(folder for pattern in SPEAKER_FOLDERS for folder in root.glob(pattern)):
        if only is not None and speaker.name not in speakers:
            continue
        for chapter in sorted(speaker.glob("[0-9]*")):
            if only is None or (speaker.name, chapter.name) in chapters:
                found += _chapter(chapter, genders.get(speaker.name), read_texts)
    return found


def _chapter(
    folder: Path, gender: str | None, read_texts: Callable[[Path], dict[str, str]]
) -> list[Listed]:
    if not folder.is_dir():
        return []
    subset = folder.absolute().parent.parent
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    texts: dict[str, str] = {}
    if subset.name == "audio" and subset.with_name("transcripts.txt").is_file():
        subset = subset.parent
        texts = read_texts(subset / "transcripts.txt")
    for name in names:
        if name.endswith((".trans.txt", ".trans.tsv")):
            texts = texts | read_texts(folder / name)
    found = []
    for file in only_audio([folder / name for name in names]):
        text = texts.get(file.stem) or _text_beside(file)
        utterance = Utterance(file.stem, folder.parent.name, file, gender, text, folder.name)
        found.append(Listed(utterance, split=subset.name))
    return found


def _read_texts(file: Path) -> dict[str, str]:
    """Each line has an id and a text. LibriTTS has two texts, and the last is as it is spoken."""
    texts = {}
    for _, line in numbered_lines(file):
        utterance_id, *words = line.split()
        if file.suffix == ".tsv" and line.count("\t") > 1:
            words = line.rpartition("\t")[2].split()
        texts[utterance_id] = " ".join(words)
    return texts


def _text_beside(audio: Path) -> str | None:
    for ending in (".normalized.txt", ".original.txt"):
        if audio.with_suffix(ending).is_file():
            return " ".join(read_text(audio.with_suffix(ending)).split()) or None
    return None


def _genders(root: Path) -> dict[str, str]:
    file = _reader_list(root)
    if file is None:
        return {}
    genders = {}
    for _, line in numbered_lines(file):
        cells = [cell.strip() for cell in line.split("\t" if file.suffix == ".tsv" else "|")]
        if len(cells) > 1 and cells[1].lower() in ("f", "m"):
            genders[cells[0]] = cells[1].lower()
    return genders


def _reader_list(root: Path) -> Path | None:
    for folder in (root, root.absolute().parent):  # `root` may be one subset
        files = {file.name.lower(): file for file in sorted(folder.glob("*.*"), reverse=True)}
        for name in READER_LISTS:
            if name in files:
                return files[name]
    return None
