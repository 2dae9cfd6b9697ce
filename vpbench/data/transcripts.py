"""A file with an utterance's name and then its words on each line, as Kaldi and AIShell have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vpbench.data.text import read_keyed
from vpbench.data.utterance import Listed
from vpbench.problems import Problems, SourceLocation, input_error


def with_transcripts(listed: Sequence[Listed], file: Path) -> list[Listed]:
    """Gives each utterance the text of the line with its id, or with its file's name.

    That name has no ending. An utterance without a line keeps the text that it had.
    """
    utterances = [item.utterance for item in listed]
    lines = read_keyed(file, ids={utterance.id for utterance in utterances})
    names = [u.id if u.id in lines else u.path.stem for u in utterances]
    problems = Problems()
    for name, count in Counter(names).items():
        if count > 1 and name in lines:
            problems.add(f"{count} files are named {name!r}; write their ids", lines[name][1])
    problems.raise_any()
    if listed and lines.keys().isdisjoint(names):
        example = listed[0].utterance.id
        raise input_error(
            f"no line starts with an utterance's id, such as {example!r}", SourceLocation(str(file))
        )
    found = []
    for item, name in zip(listed, names, strict=True):
        if name in lines:
            text = " ".join(lines[name][0].split()) or None
            item = replace(item, utterance=replace(item.utterance, text=text))
        found.append(item)
    return found
