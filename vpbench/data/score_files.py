"""Scores that were made elsewhere: a text file of trials, or SpAnE's array."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vpbench.data.text import numbered_lines, splitter
from vpbench.data.trial_lists import BITS, LABELS
from vpbench.data.trials import MOST_TRIALS
from vpbench.problems import MOST_LISTED, Place, Problems, refuse

Indices = NDArray[np.int64]
ANY_LABEL = LABELS | BITS | {"non-target": False, "tgt": True, "imp": False}
ANY_LABEL |= {"true": True, "false": False}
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
            problems.add(message, Place(str(self.file), line))
        if (more := int(faulty.sum()) - MOST_LISTED) > 0:
            problems.add(f"and {more:,} more such lines", Place(str(self.file)))


Row = tuple[str, str, float, int]
#: For each side, they number an id when it is first looked up.
Ids = tuple[defaultdict[str, int], ...]


def read_scores(file: Path, trials: Path | None = None) -> Scores:
    scores = (
        _read_array(file, trials) if file.suffix.lower() == ".npy" else _read_text(file, trials)
    )
    if scores.is_target.all() or not scores.is_target.any():
        lacking = "non-target" if scores.is_target.any() else "target"
        raise refuse(f"there are no {lacking} trials", Place(str(trials or file)))
    return scores


def _read_array(file: Path, trials: Path | None) -> Scores:
    try:
        rows = np.load(file).astype(np.float64)
    except (OSError, ValueError, EOFError, AttributeError, TypeError) as error:
        raise refuse(f"this is no NumPy array of numbers ({error})", Place(str(file))) from None
    if trials or rows.ndim != 2 or rows.shape[1] != 3 or not np.isfinite(rows).all():
        form = "finite rows (trial speaker, enrolled speaker, score), and no --trials"
        raise refuse(f"an array needs {form}", Place(str(file)))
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
        problems.add("the scores have no labels; name their list with --trials", Place(str(file)))
    else:
        scored.complain(scored.labels < 0, "this trial has no label", problems)
    problems.raise_any()
    enrol, trial = np.divmod(listed.pairs, 1 << 32)
    return Scores(scored.values[at], listed.labels == 1, enrol, trial, list(ids[0]))


Parser = Callable[[list[str]], Row]


def _rows(file: Path, parser: Callable[[list[str]], Parser], ids: Ids, problems: Problems) -> Rows:
    pairs, values, labels, numbers = array("q"), array("d"), array("b"), array("q")
    enrols, trials = ids
    parse, known = None, len(problems)
    for number, cells in islice(_cells(file), MOST_TRIALS + 1):
        parse = parse or parser(cells)
        try:
            enrol, trial, value, label = parse(cells)
        except ValueError as error:
            problems.add(str(error), Place(str(file), number))
            if len(problems) - known > MOST_LISTED:
                break
            continue
        pairs.append(enrols[enrol] << 32 | trials[trial])
        values.append(value)
        labels.append(label)
        numbers.append(number)
    if len(pairs) > MOST_TRIALS:
        raise refuse(f"this is above the limit of {MOST_TRIALS:,} trials", Place(str(file)))
    if not pairs and len(problems) == known:
        problems.add("this holds no trials", Place(str(file)))
    return Rows(file, *map(np.asarray, (pairs, values, labels, numbers)))


def _cells(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Without a header, whose columns may come in any order."""
    lines = numbered_lines(file)
    if not (first := next(lines, None)):
        return
    split = splitter(first[1])
    header = [_column(cell) for cell in split(first[1])]
    if not {"enrol", "trial"} <= set(header):
        yield from ((number, c) for number, line in chain([first], lines) if any(c := split(line)))
        return
    order = [header.index(name) for name in ("enrol", "trial", "score", "label") if name in header]
    for number, line in lines:
        if any(cells := split(line)) and line != first[1]:
            whole = max(order) < len(cells) <= len(header)
            yield number, [cells[i] for i in order] if whole else []


def _column(name: str) -> str:
    starts = {"enrol": "enrol", "model": "enrol", "test": "trial", "trial": "trial"}
    starts |= {"score": "score", "llr": "score", "label": "label", "key": "label"}
    word = name.lower().removesuffix("id").rstrip("_- ")
    return starts.get(word.removesuffix("ment").replace("enroll", "enrol"), "")


def _score_parser(first: list[str]) -> Parser:
    def parse(cells: list[str]) -> Row:
        if not 3 <= len(cells) <= 4:
            raise ValueError(f"expected {FORM}")
        try:
            # A comma within a cell can only be a decimal one.
            value = float(cells[2].replace(",", ".").replace("\u2212", "-").replace("_", "?"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"the score {cells[2]!r} is no finite number")
        return cells[0], cells[1], value, _label(cells[3]) if len(cells) == 4 else -1

    return parse


def _trial_parser(first: list[str]) -> Parser:
    label_first = bool(first) and first[0] in BITS and first[-1].lower() not in ANY_LABEL

    def parse(cells: list[str]) -> Row:
        if len(cells) != 3:
            raise ValueError("expected `enrol trial target`, `... nontarget` or `1|0 enrol trial`")
        enrol, trial, label = (*cells[1:], cells[0]) if label_first else cells
        return enrol, trial, 0.0, _label(label)

    return parse


def _label(word: str) -> int:
    if (label := ANY_LABEL.get(word.lower())) is None:
        raise ValueError(f"the label {word!r} is neither `target` nor `nontarget`")
    return label
