"""A file with an utterance's name and then its words on each line, as Kaldi and AIShell have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vpbench.data.text import read_lines
from vpbench.data.utterance import Listed
from vpbench.problems import Place, Problems, refuse


def with_transcripts(listed: Sequence[Listed], file: Path) -> list[Listed]:
    """The name is an id, or a file's name without its ending. Others keep the text they had."""
    lines: dict[str, tuple[str, Place]] = {}
    problems = Problems()
    for line, place in read_lines(file):
        name, *words = line.split()
        if name in lines:
            problems.add(f"{name!r} is already on line {lines[name][1].line}", place)
        lines.setdefault(name, (" ".join(words), place))
    names = [u.id if u.id in lines else u.path.stem for u in (item.utterance for item in listed)]
    for name, count in Counter(names).items():
        if count > 1 and name in lines:
            problems.add(f"{count} files are named {name!r}; write their ids", lines[name][1])
    problems.raise_any()
    if listed and lines.keys().isdisjoint(names):
        example = listed[0].utterance.id
        raise refuse(
            f"no line starts with an utterance's id, such as {example!r}", Place(str(file))
        )
    return [
        replace(item, utterance=replace(item.utterance, text=lines[name][0] or None))
        if name in lines
        else item
        for item, name in zip(listed, names, strict=True)
    ]
