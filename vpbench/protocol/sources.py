"""Loads one source of a protocol, such as `data.train`, in any of the layouts that we read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vpbench.data.folder import read_folder
from vpbench.data.inventory import keep_only, keep_range, read_ids, take_inventory
from vpbench.data.kaldi import read_kaldi
from vpbench.data.lhotse import read_lhotse
from vpbench.data.librispeech import read_librispeech
from vpbench.data.locations import Locator
from vpbench.data.manifest import read_manifest
from vpbench.data.moved_audio import with_audio_in
from vpbench.data.ravdess import read_ravdess
from vpbench.data.speakers import with_known_genders, with_readers_as_speakers
from vpbench.data.splits import check_splits, keep_split, keep_where
from vpbench.data.transcripts import with_transcripts
from vpbench.data.utterance import Listed, Utterance
from vpbench.plugins.validation import Keys
from vpbench.problems import Problems, SourceLocation, abridged, input_error, join_names
from vpbench.protocol.document import Document
from vpbench.protocol.schema import Source, as_list, parse

READERS: dict[str, Callable[[Path, Collection[str] | None, Locator], list[Listed]]] = {
    "librispeech": lambda path, only, locator: read_librispeech(path, only),
    "kaldi": lambda path, only, locator: read_kaldi(path, locator),
    "manifest": lambda path, only, locator: read_manifest(path, *locator.roots),
    "lhotse": lambda path, only, locator: read_lhotse(path, locator),
    "folder": lambda path, only, locator: read_folder(path),
    "ravdess": lambda path, only, locator: read_ravdess(path),
}


@dataclass(frozen=True)
class LoadedSource:
    """A source's utterances, and the `trials` files of its Kaldi directories if all have one.

    `listed` has the utterances before their audio was opened.
    """

    utterances: tuple[Utterance, ...] = ()
    listed: Sequence[Listed] = ()
    trial_lists: list[str] = field(default_factory=list)


@dataclass
class _Files:
    """What a source's keys name on disk. `only` has the ids to keep, each with its line."""

    kind: str = ""
    paths: list[Path] = field(default_factory=list)
    only: dict[str, SourceLocation] | None = None
    transcripts: Path | None = None
    audio: Path | None = None

    def in_each_kaldi_folder(self, name: str) -> list[Path]:
        files = [folder / name for folder in self.paths]
        return files if self.kind == "kaldi" and all(map(Path.is_file, files)) else []


def load_source(document: Document, keys: Keys, cache: Path, problems: Problems) -> LoadedSource:
    """Loads the source at `keys`. If it has errors, those go to `problems` and it is empty."""
    problems_before = len(problems)
    source = list_source(document, keys, cache, problems)
    with problems.collect(document.location(*keys)):
        source = replace(source, utterances=take_inventory(source.listed, cache))
    return source if len(problems) == problems_before else LoadedSource()


def list_source(document: Document, keys: Keys, cache: Path, problems: Problems) -> LoadedSource:
    """As `load_source`, but it opens no audio, and so fills only `listed`."""
    problems_before = len(problems)
    source = parse(Source, document, keys, problems)
    kinds = [kind for kind in READERS if getattr(source, kind) is not None]
    # Where a key is unknown, it may be the kind misspelt, and one message is enough.
    if len(kinds) > 1 or (not kinds and len(problems) == problems_before):
        message = f"a source needs exactly one of: {join_names(READERS)}"
        problems.add(message, document.location(*keys))
    files = _find_files(source, kinds, document, keys, problems)
    if not files.paths or len(problems) > problems_before:
        return LoadedSource()
    with problems.collect(document.location(*keys)):
        enrolment_lists = files.in_each_kaldi_folder("enrolls")
        if files.only is None and keys[-1] == "enrol" and enrolment_lists:
            files.only = {}
            for file in enrolment_lists:
                files.only |= read_ids(file)
        listed = _read(source, files, document, keys, cache, problems)
        return LoadedSource((), listed, list(map(str, files.in_each_kaldi_folder("trials"))))
    return LoadedSource()


def _find_files(
    source: Source, kinds: Sequence[str], document: Document, keys: Keys, problems: Problems
) -> _Files:
    files = _Files()
    for kind in kinds:
        files.kind = kind
        for written in as_list(getattr(source, kind)):
            with problems.collect():
                files.paths.append(document.find(written, *keys, kind))
    if source.only is not None:
        with problems.collect(document.location(*keys, "only")):
            files.only = read_ids(document.find(source.only, *keys, "only"))
    if source.transcripts is not None:
        with problems.collect():
            files.transcripts = document.find(source.transcripts, *keys, "transcripts")
    if source.audio is not None:
        with problems.collect():
            files.audio = document.find(source.audio, *keys, "audio")
    return files


def _read(
    source: Source, files: _Files, document: Document, keys: Keys, cache: Path, problems: Problems
) -> list[Listed]:
    roots = (document.data,) if document.data else ()
    locator = Locator(roots, cache / "commands", document.allow_commands)
    name = join_names(map(str, files.paths))
    listed = []
    for path in files.paths:
        listed += READERS[files.kind](path, files.only, locator)
    listed = everything = with_known_genders(with_readers_as_speakers(listed))
    if source.split is not None:
        listed = keep_split(everything, source.split, name, document.location(*keys, "split"))
        # With `only`, a row that the split loses is reported as an id that is missing.
        if files.kind == "manifest" and files.only is None:
            check_splits(everything, source.split, _named_splits(document.values["data"]))
    unknown_ids = Problems()
    if files.only is not None:
        listed = keep_only(listed, files.only, name, unknown_ids)
    problems += abridged(unknown_ids)
    if source.where and listed:
        wanted = {label: [str(each) for each in names] for label, names in source.where.items()}
        listed = keep_where(listed, wanted, name)
    if files.transcripts:
        listed = with_transcripts(listed, files.transcripts)
    if not listed and not unknown_ids:
        raise input_error(f"no utterances were found in {name}")
    kept = keep_range(listed, source.skip, source.first)
    if listed and not kept:
        message = f"no speaker has more than {source.skip} utterances"
        raise input_error(message, document.location(*keys, "skip"))
    if files.audio:
        kept = with_audio_in(kept, files.audio, everything)
    return kept


def _named_splits(section: dict[str, Any]) -> set[str]:
    """The `split` of every source in a protocol's `data`."""
    names = set()
    for key, value in section.items():
        if isinstance(value, dict):
            names |= _named_splits(value)
        elif key == "split":
            names.add(str(value))
    return names
