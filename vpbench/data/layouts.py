"""Finds out in which layout a corpus is kept, for `vpbench init`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vpbench.data.folder import audio_files
from vpbench.data.librispeech import SPEAKER_FOLDERS
from vpbench.data.manifest import read_manifest
from vpbench.problems import InputError, input_error, join_names, path_suggestion

LAYOUTS = ("librispeech", "manifest", "kaldi", "lhotse", "ravdess", "folder")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json")
LHOTSE_FILE = re.compile(r".*(supervisions|cuts).*\.jsonl?(\.gz)?")
#: Names that a folder has for another reason than that it is one speaker's.
NO_SPEAKER = re.compile(
    r"(train(ing)?|test|dev|val(id(ation)?)?|eval|enroll?(ment)?|trials?)([-_][a-z]+(-\d+)?)?"
    r"|wavs?|flac|mp3|audio|clips|data|recordings|(fe)?male|(wo)?men",
    re.IGNORECASE,
)
NEEDED = (
    "a subfolder of recordings for each speaker, a manifest with the columns `path` and `speaker`, "
    "a Kaldi directory, Lhotse manifests, or LibriSpeech's layout"
)


@dataclass(frozen=True)
class Reading:
    """One way to read a corpus.

    Attributes:
        layout: one of LAYOUTS, which is the source's key in a protocol.
        path: that key's value.
        passed_over: why each table that lies there is no manifest.
    """

    layout: str
    path: Path
    passed_over: Sequence[str] = field(default=(), compare=False)


def find_layout(path: Path, layout: str | None = None) -> Reading:
    """Returns the only reading of a folder or a file, or of those in the given layout.

    Raises InputError if there is none, or several. A list of utterances wins over bare subfolders.
    """
    if not path.exists():
        raise input_error(f"there is no {path}.{path_suggestion(path)}")
    if path.is_file():
        if path.name in ("wav.scp", "utt2spk"):
            return Reading("kaldi", path.parent)
        return Reading(
            layout or ("lhotse" if LHOTSE_FILE.fullmatch(path.name) else "manifest"), path
        )
    if layout in ("folder", "librispeech", "ravdess"):
        return Reading(layout, path)
    readings, passed_over = _listings(path)
    readings = [reading for reading in readings if layout in (None, reading.layout)]
    if len(readings) > 1:
        ways = [f"{reading.path} ({reading.layout})" for reading in readings]
        raise input_error(
            f"{path} can be read in {len(ways)} ways: {join_names(ways)}. "
            "Name one of those in its place, or choose with --layout"
        )
    if readings:
        return Reading(readings[0].layout, readings[0].path, passed_over)
    if layout:
        raise input_error(". ".join([f"{path} holds nothing in the layout {layout}", *passed_over]))
    if doubt := _doubt_about_subfolders(path):
        raise input_error(". ".join([doubt, *passed_over]))
    return Reading("folder", path, passed_over)


def _listings(folder: Path) -> tuple[list[Reading], list[str]]:
    """The readings that rest on a list of utterances, and why some tables give none."""
    readings, passed_over = [], []
    for root in (folder, folder / "LibriSpeech"):
        if _is_librispeech(root):
            readings.append(Reading("librispeech", root))
            break
    if any(folder.glob("Actor_[0-9][0-9]/03-01-*")) or any(folder.glob("*/Actor_01/03-01-*")):
        readings.append(Reading("ravdess", folder))
    for pattern in ("wav.scp", "*/wav.scp", "data/*/wav.scp"):
        readings += [Reading("kaldi", file.parent) for file in sorted(folder.glob(pattern))]
    files = sorted(file for file in folder.glob("[!.]*") if file.is_file())
    files += sorted(folder.glob("manifests/[!.]*"))
    for file in files:
        if LHOTSE_FILE.fullmatch(file.name):
            readings.append(Reading("lhotse", file))
        elif file.suffix.lower() in TABLE_SUFFIXES and "recordings.json" not in file.name:
            try:
                if read_manifest(file):
                    readings.append(Reading("manifest", file))
            except InputError as error:
                passed_over.append(f"{file.name} was not read as a manifest: {error.problems[0]}")
    return readings, passed_over


def _is_librispeech(root: Path) -> bool:
    """Whether it has numbered readers and chapters, with texts where those corpora keep them."""
    patterns = [f"{speakers}/[0-9]*/*.trans.t[xs][tv]" for speakers in SPEAKER_FOLDERS]
    patterns += [f"{speakers}/[0-9]*/*.normalized.txt" for speakers in SPEAKER_FOLDERS]
    if any(any(root.glob(pattern)) for pattern in patterns):
        return True
    subsets = [root, *root.glob("[!.]*")]  # of Multilingual LibriSpeech
    return any(
        (s / "transcripts.txt").is_file() and any(s.glob("audio/[0-9]*/*/*")) for s in subsets
    )


def _doubt_about_subfolders(folder: Path) -> str:
    """Why its subfolders may not be speakers, or "" if they seem to be."""
    files = audio_files(folder)
    if not files:
        return f"{folder} holds no audio files. A corpus needs {NEEDED}"
    if all(len(file.parts) == 1 for file in files):
        return f"nothing says who speaks in the files of {folder}. A corpus needs {NEEDED}"
    firsts = sorted({file.parts[0] for file in files if len(file.parts) > 1})
    parents = defaultdict(set)  # of each name on the second level
    for file in files:
        if len(file.parts) > 2:
            parents[file.parts[1]].add(file.parts[0])
    shared = [name for name, own in parents.items() if len(own) > 1]
    if all(map(NO_SPEAKER.fullmatch, firsts)) and not parents:
        return (
            f"{join_names(firsts, 3)} in {folder} seem not to be speakers. "
            f"If they are, give --layout folder. A corpus needs {NEEDED}"
        )
    is_doubtful = len(firsts) == 1 or len(shared) > len(firsts)
    if len(parents) > 1 and (is_doubtful or any(map(NO_SPEAKER.fullmatch, firsts))):
        return (
            f"{folder} can be read in two ways. If the speakers are {join_names(firsts, 3)}, give "
            f"--layout folder. If they are {join_names(sorted(parents), 3)}, name the folder that "
            "holds those, or list the files in a manifest with the columns `path` and `speaker`"
        )
    return ""
