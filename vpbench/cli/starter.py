"""`vpbench init`: looks at a corpus, and writes a first protocol for it."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from vpbench.data.layouts import LAYOUTS, Reading, find_layout
from vpbench.data.speaker_split import FEWEST_TO_TRAIN
from vpbench.data.utterance import Listed, Utterance, genders
from vpbench.files import check_writable
from vpbench.problems import Problems, SourceLocation, input_error, suggestion
from vpbench.protocol.corpus import Corpus, load_corpus
from vpbench.protocol.document import Document
from vpbench.protocol.sources import list_source
from vpbench.protocol.yaml_text import parse_yaml

#: With fewer training speakers than this, LibriSpeech's 84 are the better choice.
AMPLE_TO_TRAIN = 40
#: In a corpus with more utterances than this, the protocol takes only some, to be quick.
MANY_UTTERANCES, MOST_TRAIN_SPEAKERS, MOST_EVAL_SPEAKERS = 1000, 100, 40
LIBRISPEECH = "train: {librispeech: LibriSpeech, only: libri-mini/train.txt}"
FETCH = "vpbench data fetch libri-mini"
PROTOCOL = """\
# `vpbench run {file}` gives a leaderboard.
version: 1
name: {name}
# quick-1 is for trying things out, and overstates privacy. For a verdict to publish, write
# standard-1: it takes about five times as long, and needs 8 training speakers.
suite: quick-1
data:
{data}
anonymizers:
  mcadams: {{use: mcadams}}  # a baseline
  # mine: {{use: my.py:convert}}  # a function from samples at 16 kHz to samples
utility:
  pesq: {{use: pesq}}
  wer: {{use: wer, model: openai/whisper-tiny, language: en}}  # the language that is spoken
"""


def write_protocol(corpus: Path, file: Path, layout: str | None, cache: Path) -> list[str]:
    """Writes the protocol once its data has loaded, and returns what to tell the user."""
    if os.path.lexists(file):
        raise input_error(f"{file} exists already; name another file with --out")
    if layout is not None and layout not in LAYOUTS:
        raise input_error(f"there is no layout {layout!r}.{suggestion(layout, LAYOUTS)}")
    check_writable(file.parent, "--out")
    reading = find_layout(corpus, layout)
    source = f"{reading.layout}: {_quoted(_path_from(file.parent, reading.path))}"
    listed = _list(reading, cache)
    speakers = len(genders(item.utterance for item in listed))
    lines = [f"Found {reading.path}, in the layout `{reading.layout}`:", f"  {_contents(listed)}."]
    lines += [f"  {reason}." for reason in reading.passed_over]

    own_splits = _own_splits(listed) if reading.layout == "manifest" else {}
    needs_librispeech = not own_splits and speakers < FEWEST_TO_TRAIN
    if own_splits:
        data = _with_own_splits(source, own_splits)
    else:
        data = _with_automatic_split(source, len(listed), speakers)
    name = _quoted(re.sub(r"[^\w.-]+", "-", _name_of(reading.path))[:100].strip("-.") or "corpus")
    text = PROTOCOL.format(file=_quoted(file.name), name=name, data="\n".join(data))
    parts = _load(text, file.parent, reading, cache, needs_librispeech)
    lines.append("The manifest's own splits are used:" if own_splits else "It is split by speaker:")
    lines += _describe(parts)
    if needs_librispeech:
        lines.append(
            f"{speakers} speakers are too few to train on as well, so the attackers train on "
            f"LibriSpeech. Get it first, with `{FETCH}` in the protocol's folder."
        )
    elif len(genders(parts.train)) < AMPLE_TO_TRAIN:
        lines.append("That is little to train on. The file says how to train on LibriSpeech.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as opened:
        opened.write(text)
    return [*lines, f"Wrote {file}. Next: vpbench run {_quoted(str(file))}"]


def _list(reading: Reading, cache: Path) -> Sequence[Listed]:
    problems = Problems()
    document = Document({"data": {"corpus": {reading.layout: str(reading.path.absolute())}}})
    listed = list_source(document, ("data", "corpus"), cache, problems).listed
    problems.raise_any()
    return listed


def _load(text: str, folder: Path, reading: Reading, cache: Path, lacks_training: bool) -> Corpus:
    """Loads the protocol's data as a run would, apart from LibriSpeech, which is yet to come."""
    problems = Problems()
    values = parse_yaml(text, "protocol", problems)[0]
    if lacks_training:
        del values["data"]["train"]
        values["data"].setdefault("split", {})["train_speakers"] = 0
    document = Document(values, {(): SourceLocation(str(reading.path))})
    document.known_paths[_path_from(folder, reading.path)] = reading.path.absolute()
    corpus = load_corpus(document, cache, problems)
    problems.raise_any()
    return corpus


def _own_splits(listed: Sequence[Listed]) -> dict[str, str]:
    """The manifest's name for each of our parts, if it has all that a protocol needs."""
    patterns = {
        "train": "train(ing)?",
        "targets": "targets?",
        "enrol": "enroll?(ment)?",
        "trial": "trials?",
    }
    found = {}
    for split in sorted({item.split or "" for item in listed}):
        for part, pattern in patterns.items():
            if re.fullmatch(pattern, split, re.IGNORECASE):
                found[part] = split
    return found if found.keys() >= {"train", "enrol", "trial"} else {}


def _with_own_splits(source: str, splits: dict[str, str]) -> list[str]:
    parts = {part: f"{part}: {{{source}, split: {split}}}" for part, split in splits.items()}
    lines = [f"  {parts[part]}" for part in ("train", "targets") if part in parts]
    lines += ["  eval:", "    test:", f"      {parts['enrol']}", f"      {parts['trial']}"]
    return [
        *lines,
        f"  # To train on LibriSpeech instead, run `{FETCH}` and write",
        f"  # {LIBRISPEECH}",
    ]


def _with_automatic_split(source: str, utterances: int, speakers: int) -> list[str]:
    lines = [
        "  # Split by speaker, for training, as targets and for evaluation. A run keeps the lists.",
        f"  corpus: {{{source}}}",
    ]
    if utterances > MANY_UTTERANCES:
        sizes = "trial_utterances: 8, train_utterances: 16"
        if speakers > 2 * MOST_TRAIN_SPEAKERS:
            sizes += f", train_speakers: {MOST_TRAIN_SPEAKERS}, eval_speakers: {MOST_EVAL_SPEAKERS}"
        lines += ["  # Remove this line to use all of the corpus.", f"  split: {{{sizes}}}"]
    if speakers < FEWEST_TO_TRAIN:
        return [
            *lines,
            f"  # It has too few speakers to train on. `{FETCH}` gets these.",
            f"  {LIBRISPEECH}",
        ]
    return [
        *lines,
        f"  # To train on LibriSpeech instead, run `{FETCH}` and add",
        f"  # {LIBRISPEECH}",
    ]


def _contents(listed: Sequence[Listed]) -> str:
    utterances = [item.utterance for item in listed]
    sessions = defaultdict(set)
    for utterance in utterances:
        sessions[utterance.speaker].add(utterance.session)
    with_text = sum(utterance.text is not None for utterance in utterances)
    with_sessions = sum(len(own) > 1 for own in sessions.values())
    return (
        f"{_counts(utterances)}; {with_text:,} transcripts; "
        f"{with_sessions:,} speakers with several sessions"
    )


def _counts(utterances: Sequence[Utterance]) -> str:
    words = {"f": "female", "m": "male", None: "of unknown gender"}
    counts = Counter(genders(utterances).values())
    by_gender = ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])
    return f"{len(utterances):,} utterances of {counts.total():,} speakers ({by_gender})"


def _describe(corpus: Corpus) -> list[str]:
    (trials,) = corpus.evals.values()
    parts = {
        "training": corpus.train,
        "targets": corpus.targets,
        "enrolment": trials.enrol,
        "trials": trials.trial,
    }
    lines = []
    for name, part in parts.items():
        if part:
            minutes = sum(utterance.seconds for utterance in part) / 60
            lines.append(f"  {name + ':':11}{_counts(part)}, {minutes:.0f} min")
    return lines


def _name_of(path: Path) -> str:
    return (path.parent if path.is_file() else path).resolve().name


def _path_from(folder: Path, path: Path) -> str:
    """Relative if it lies within the folder, so that the two can move together."""
    folder, path = Path(os.path.abspath(folder)), Path(os.path.abspath(path))
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _quoted(text: str) -> str:
    """As YAML writes text: bare only where it cannot be taken for anything else."""
    is_bare = re.fullmatch(r"[A-Za-z/][\w./-]*", text) and not re.fullmatch(
        "(?i)true|false|null", text
    )
    return text if is_bare else json.dumps(text, ensure_ascii=False)
