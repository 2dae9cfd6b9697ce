"""Scores that were made elsewhere: a text file of trials, or SpAnE's array."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress, count, islice, repeat, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vpbench.data.text import numbered_lines, splitter
from vpbench.data.trial_lists import BITS, LABELS
from vpbench.data.trials import MOST_TRIALS
from vpbench.problems import MOST_LISTED, Problem, Problems, SourceLocation, input_error

Indices = NDArray[np.int64]
ANY_LABEL = LABELS | BITS | {"non-target": False, "tgt": True, "imp": False}
ANY_LABEL |= {"true": True, "false": False}
BLOCK = 1000  # lines that are parsed together
FORM = "`enrol trial score`, and then `target` or `nontarget` unless --trials names a list"


@dataclass(frozen=True)
class Scores:
    """`enrol` indexes `names`. `trial` numbers the trial utterances, where they are known."""

    values: NDArray[np.float64]
    is_target: NDArray[np.bool_]
    enrol: Indices
    trial: Indices | None
    names: list[str]

    def where(self, mask: NDArray[np.bool_]) -> "Scores":
        trial = None if self.trial is None else self.trial[mask]
        return Scores(self.values[mask], self.is_target[mask], self.enrol[mask], trial, self.names)


@dataclass(frozen=True)
class Rows:
    """`pairs` has one number for each (enrol, trial), and `labels` is -1 where there is none."""

    file: Path
    pairs: Indices
    values: NDArray[np.float64]
    labels: NDArray[np.int8]
    lines: Indices

    def complain(self, faulty: NDArray[np.bool_], message: str, problems: Problems) -> None:
        for line in self.lines[faulty][:MOST_LISTED].tolist():
            problems.add(message, SourceLocation(str(self.file), line))
        if (more := int(faulty.sum()) - MOST_LISTED) > 0:
            problems.add(f"and {more:,} more such lines", SourceLocation(str(self.file)))


Cells = Sequence[Sequence[str]]
#: The enrolled, the trial utterances, the scores and the labels of some lines.
Columns = tuple[Sequence[str], Sequence[str], Iterable[float], Iterable[int]]
#: For each side, they number an id when it is first looked up.
Ids = tuple[defaultdict[str, int], ...]


def read_scores(file: Path, trials: Path | None = None) -> Scores:
    scores = (
        _read_array(file, trials) if file.suffix.lower() == ".npy" else _read_text(file, trials)
    )
    if scores.is_target.all() or not scores.is_target.any():
        lacking = "non-target" if scores.is_target.any() else "target"
        raise input_error(f"there are no {lacking} trials", SourceLocation(str(trials or file)))
    return scores


def _read_array(file: Path, trials: Path | None) -> Scores:
    try:
        rows = np.load(file).astype(np.float64)
    except (OSError, ValueError, EOFError, AttributeError, TypeError) as error:
        raise input_error(
            f"this is no NumPy array of numbers ({error})", SourceLocation(str(file))
        ) from None
    if trials or rows.ndim != 2 or rows.shape[1] != 3 or not np.isfinite(rows).all():
        form = "finite rows (trial speaker, enrolled speaker, score), and no --trials"
        raise input_error(f"an array needs {form}", SourceLocation(str(file)))
    speakers, enrol = np.unique(rows[:, 1], return_inverse=True)
    return Scores(
        rows[:, 2], rows[:, 0] == rows[:, 1], enrol, None, [f"{s:.15g}" for s in speakers]
    )


def _read_text(file: Path, trials: Path | None) -> Scores:
    ids: Ids = tuple(defaultdict(count().__next__) for _ in range(2))
    problems = Problems()
    scored = _rows(file, _score_parser, ids, problems)
    listed = _rows(trials, _trial_parser, ids, problems) if trials else scored
    problems.raise_any()
    order = np.argsort(scored.pairs, kind="stable")
    known = scored.pairs[order]
    # VoxCeleb's lists repeat some pairs, which then count each time. Only a conflict is a fault.
    first = order[np.searchsorted(known, scored.pairs)]
    differs = (scored.values != scored.values[first]) | (scored.labels != scored.labels[first])
    scored.complain(differs, "this trial is on an earlier line too, with other values", problems)
    at = np.arange(len(known))
    if trials:
        at = order[np.searchsorted(known, listed.pairs).clip(max=len(known) - 1)]
        found = scored.pairs[at] == listed.pairs
        listed.complain(~found, f"{file.name} has no score for this trial", problems)
        labels = scored.labels.copy()
        np.maximum.at(labels, at[found], listed.labels[found])
        differs = (labels[at] != listed.labels) | (scored.labels[at] == 1 - listed.labels)
        listed.complain(found & differs, "another line gives this trial the other label", problems)
    elif (scored.labels < 0).all():
        problems.add(
            "the scores have no labels; name their list with --trials", SourceLocation(str(file))
        )
    else:
        scored.complain(scored.labels < 0, "this trial has no label", problems)
    problems.raise_any()
    enrol, trial = np.divmod(listed.pairs, 1 << 32)
    return Scores(scored.values[at], listed.labels == 1, enrol, trial, list(ids[0]))


Parser = Callable[[Cells], Columns]


def _rows(file: Path, parser: Callable[[Cells], Parser], ids: Ids, problems: Problems) -> Rows:
    enrols, trials, labels, numbers = array("i"), array("i"), array("b"), array("q")
    values = array("d")
    parse, known = None, len(problems)
    for lines, cells in _blocks(file):
        parse = parse or parser(cells)
        try:
            enrol, trial, scores, kinds = parse(cells)
        except ValueError:
            problems += islice(_errors(file, lines, cells, parse), MOST_LISTED + 1)
            if len(problems) - known > MOST_LISTED:
                break
            continue
        enrols.extend(map(ids[0].__getitem__, enrol))
        trials.extend(map(ids[1].__getitem__, trial))
        values.extend(scores)
        labels.extend(kinds)
        numbers.extend(lines)
        if len(numbers) > MOST_TRIALS:
            raise input_error(
                f"this is above the limit of {MOST_TRIALS:,} trials", SourceLocation(str(file))
            )
    if not numbers and len(problems) == known:
        problems.add("this holds no trials", SourceLocation(str(file)))
    pairs = np.asarray(enrols, np.int64) << 32 | np.asarray(trials)
    return Rows(file, pairs, *map(np.asarray, (values, labels, numbers)))


def _errors(file: Path, lines: Sequence[int], cells: Cells, parse: Parser) -> Iterator[Problem]:
    for number, own in zip(lines, cells, strict=True):
        try:
            parse([own])
        except ValueError as error:
            yield Problem(str(error), SourceLocation(str(file), number))


def _blocks(file: Path) -> Iterator[tuple[Sequence[int], Cells]]:
    """Lines by number, as cells. Without a header, whose columns may come in any order."""
    lines = numbered_lines(file)
    if not (first := next(lines, None)):
        return
    split = splitter(first[1])
    header = [_column(cell) for cell in split(first[1])]
    order = [header.index(name) for name in ("enrol", "trial", "score", "label") if name in header]
    if has_header := {"enrol", "trial"} <= set(header):
        lines = (line for line in lines if line[1] != first[1])
    else:
        lines = chain([first], lines)
    while block := list(islice(lines, BLOCK)):
        numbers, texts = zip(*block, strict=True)
        every = list(map(split, texts))
        filled = list(map(any, every))
        cells = list(compress(every, filled))
        if has_header:
            whole = range(max(order) + 1, len(header) + 1)
            cells = [[own[i] for i in order] if len(own) in whole else [] for own in cells]
        if cells:
            yield list(compress(numbers, filled)), cells


def _column(name: str) -> str:
    starts = {"enrol": "enrol", "model": "enrol", "test": "trial", "trial": "trial"}
    starts |= {"score": "score", "llr": "score", "label": "label", "key": "label"}
    word = name.lower().removesuffix("id").rstrip("_- ")
    return starts.get(word.removesuffix("ment").replace("enroll", "enrol"), "")


def _score_parser(first: Cells) -> Parser:
    def parse(cells: Cells) -> Columns:
        if not set(map(len, cells)) <= {3, 4}:
            raise ValueError(f"expected {FORM}")
        enrol, trial, texts, *words = zip_longest(*cells)
        # A comma within a cell can only be a decimal one.
        plain = "\n".join(texts).replace(",", ".").replace("\u2212", "-").replace("_", "?")
        try:
            values = list(map(float, plain.split("\n")))
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise ValueError(f"the score {texts[0]!r} is no finite number")
        return enrol, trial, values, list(map(_label, words[0] if words else [None] * len(cells)))

    return parse


def _trial_parser(first: Cells) -> Parser:
    label_first = bool(first[0]) and first[0][0] in BITS and first[0][-1].lower() not in ANY_LABEL

    def parse(cells: Cells) -> Columns:
        if set(map(len, cells)) != {3}:
            raise ValueError("expected `enrol trial target`, `... nontarget` or `1|0 enrol trial`")
        columns = list(zip(*cells, strict=True))
        enrol, trial, words = (*columns[1:], columns[0]) if label_first else columns
        return enrol, trial, repeat(0.0, len(cells)), list(map(_label, words))

    return parse


@lru_cache(maxsize=64)
def _label(word: str | None) -> int:
    if (label := -1 if word is None else ANY_LABEL.get(word.lower())) is None:
        raise ValueError(f"the label {word!r} is neither `target` nor `nontarget`")
    return label
