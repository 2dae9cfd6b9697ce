"""Loads and cross-checks the data that a protocol names."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from vpbench.data.folder import read_folder
from vpbench.data.inventory import keep_only, keep_range, read_ids, take_inventory
from vpbench.data.kaldi import read_kaldi
from vpbench.data.lhotse import read_lhotse
from vpbench.data.librispeech import read_librispeech
from vpbench.data.locations import Locator, with_audio_in
from vpbench.data.manifest import read_manifest
from vpbench.data.transcripts import with_transcripts
from vpbench.data.trial_lists import read_trials
from vpbench.data.trials import RULES, Trials, generate_trials
from vpbench.data.utterance import Listed, Utterance, genders
from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, Problems, abridged, input_error, join_names, suggestion
from vpbench.protocol.document import Document
from vpbench.protocol.schema import DataSection, EvalSection, Source, name_error, parse

Utterances = tuple[Utterance, ...]
READERS: dict[str, Callable[[Path, Collection[str] | None, Locator], list[Listed]]] = {
    "librispeech": lambda path, only, locator: read_librispeech(path, only),
    "kaldi": lambda path, only, locator: read_kaldi(path, locator),
    "manifest": lambda path, only, locator: read_manifest(path, *locator.roots),
    "lhotse": lambda path, only, locator: read_lhotse(path, locator),
    "folder": lambda path, only, locator: read_folder(path),
}


@dataclass
class Corpus:
    """`overlaps` words each sharing of speakers that `allow_overlap` let through."""

    train: Utterances = ()
    fit: Utterances = ()
    targets: Utterances = ()
    evals: dict[str, Trials] = field(default_factory=dict)
    overlaps: list[str] = field(default_factory=list)


def load_corpus(document: Document, cache: Path, problems: Problems) -> Corpus:
    """What is faulty goes to `problems`, and is left empty."""
    if not isinstance(document.values.get("data", {}), dict):
        return Corpus()
    section = parse(DataSection, document, ("data",), problems)

    def load(*keys: str) -> Utterances:
        with problems.collect(document.location("data", *keys)):
            return _load_source(document, ("data", *keys), cache, problems)
        return ()

    corpus = Corpus()
    corpus.train = load("train") if section.train is not None else ()
    corpus.fit = load("fit") if section.fit is not None else corpus.train
    corpus.targets = load("targets") if section.targets is not None else ()
    for name in section.eval:
        keys = ("data", "eval", name)
        known = len(problems)
        if fault := name_error(name):
            problems.add(fault, document.location(*keys))
        entry = parse(EvalSection, document, keys, problems)
        absent = [side for side in ("enrol", "trial") if getattr(entry, side) is None]
        if absent and len(problems) == known:
            problems.add(f"{name!r} needs `{'` and `'.join(absent)}`", document.location(*keys))
        enrol, trial = (() if s in absent else load("eval", name, s) for s in ("enrol", "trial"))
        with problems.collect(document.location(*keys, "trials")):
            written = entry.trials or (
                _kaldi_files(document, (*keys, "trial"), "trials") if trial else None
            )
            rule = _trial_rule(written, (*enrol, *trial), document, (*keys, "trials"))
            if enrol and trial:
                _require_one_gender_each(enrol, trial)
                corpus.evals[name] = (
                    read_trials(enrol, trial, *rule)
                    if isinstance(rule, list)
                    else generate_trials(enrol, trial, rule)
                )
    corpus.overlaps = _overlaps(corpus)
    for overlap in () if section.allow_overlap else corpus.overlaps:
        advice = "Use other speakers, or set data.allow_overlap to run with a flag"
        problems.add(f"{overlap}. {advice}", document.location("data"))
    return corpus


def _load_source(document: Document, keys: Keys, cache: Path, problems: Problems) -> Utterances:
    known = len(problems)
    source = parse(Source, document, keys, problems)
    kinds = [kind for kind in READERS if getattr(source, kind) is not None]
    if len(kinds) != 1 and (kinds or len(problems) == known):
        problems.add(
            f"a source needs exactly one of: {join_names(READERS)}", document.location(*keys)
        )
    paths, only, beside = [], None, {}
    for kind in kinds:
        for written in _many(getattr(source, kind)):
            with problems.collect():
                paths.append(document.find(written, *keys, kind))
    if source.only is not None:
        with problems.collect(document.location(*keys, "only")):
            only = read_ids(document.find(source.only, *keys, "only"))
    for key in ("transcripts", "audio"):
        if (written := getattr(source, key)) is not None:
            with problems.collect():
                beside[key] = document.find(written, *keys, key)
    if not paths or len(problems) > known:
        return ()
    if only is None and keys[-1] == "enrol" and (lists := _kaldi_files(document, keys, "enrolls")):
        only = {name: location for file in lists for name, location in read_ids(Path(file)).items()}

    outputs = cache / "commands" if document.allow_commands else None
    locator = Locator(tuple(filter(None, [document.data])), outputs)
    path = join_names(map(str, paths))
    listed = [item for each in paths for item in READERS[kinds[0]](each, only, locator)]
    if source.split is not None:
        splits = {item.split for item in listed if item.split}
        listed = [item for item in listed if _plain(item.split or "") == _plain(source.split)]
        if not listed:
            message = f"{path} has no split {source.split!r}.{suggestion(source.split, splits)}"
            raise input_error(message, document.location(*keys, "split"))
    unknown = Problems()
    if only is not None:
        listed = keep_only(listed, only, path, unknown)
    problems += abridged(unknown)
    if "transcripts" in beside:
        listed = with_transcripts(listed, beside["transcripts"])
    if listed and not (listed := keep_range(listed, source.skip, source.first)):
        raise input_error(
            f"no speaker has more than {source.skip} utterances", document.location(*keys, "skip")
        )
    if not listed and not unknown:
        raise input_error(f"no utterances were found in {path}")
    if "audio" in beside:
        listed = with_audio_in(listed, beside["audio"])
    utterances = take_inventory(listed, cache)
    return () if unknown else utterances


def _many(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _kaldi_files(document: Document, keys: Keys, name: str) -> list[str] | None:
    """The file of that name in each of the source's Kaldi directories, if they all have one."""
    folders = _many(parse(Source, document, keys, Problems()).kaldi or [])
    files = [document.find(folder, *keys, "kaldi") / name for folder in folders]
    return list(map(str, files)) if files and all(map(Path.is_file, files)) else None


def _plain(keyword: str) -> str:
    """A row whose split is typed `Trial.` must not drop out unnoticed."""
    return unicodedata.normalize("NFKC", keyword).casefold().strip(". ")


def _trial_rule(
    written: str | list[str] | None, utterances: Utterances, document: Document, keys: Keys
) -> str | list[Path]:
    if written is None:
        return "all" if None in genders(utterances).values() else "same-gender"
    if isinstance(written, list):
        return [document.find(each, *keys) for each in written]
    if written in RULES:
        return written
    try:
        return [document.find(written, *keys)]
    except InputError as error:
        if hint := suggestion(written, RULES, list_all=False):
            raise input_error(f"{written!r} is no rule for trials, and no file.{hint}") from error
        raise


def _require_one_gender_each(enrol: Utterances, trial: Utterances) -> None:
    enrolled = genders(enrol)
    if differ := [s for s, gender in genders(trial).items() if enrolled.get(s, gender) != gender]:
        raise input_error(f"`enrol` and `trial` disagree on the gender of {join_names(differ)}")


def _overlaps(corpus: Corpus) -> list[str]:
    sets = {"data.train": corpus.train, "data.targets": corpus.targets}
    pairs = list(combinations(sets.items(), 2))
    if corpus.fit != corpus.train:
        sets["data.fit"] = corpus.fit
    for name, trials in corpus.evals.items():
        pairs += [
            (item, (f"data.eval.{name}", trials.enrol + trials.trial)) for item in sets.items()
        ]
    found = []
    for (first, ours), (second, theirs) in pairs:
        speakers, recordings = {u.speaker for u in ours}, {u.sha256 for u in ours}
        if shared := {u.speaker for u in theirs if u.speaker in speakers or u.sha256 in recordings}:
            found.append(f"{first} and {second} share speakers: {join_names(sorted(shared), 5)}")
    return found
