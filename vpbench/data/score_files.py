"""Scores that were made elsewhere: a text file of trials, or SpAnE's array."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vpbench.data.rows import Row, read_list
from vpbench.data.score_columns import (
    LIST_LAYOUTS,
    NO_LABEL,
    SCORE_LAYOUTS,
    Cells,
    Layout,
    best_layout,
    header_layout,
)
from vpbench.data.trials import MOST_TRIALS
from vpbench.problems import MOST_LISTED, Problem, Problems, SourceLocation, input_error

Indices = NDArray[np.int64]
ARRAY_ROWS = "rows (trial speaker, enrolled speaker, score)"
BLOCK = 1000  # lines that are parsed together


@dataclass(frozen=True)
class Scores:
    """The scores of speaker verification trials. Each array has one item for each trial.

    Attributes:
        values: the scores. Higher means more likely the same speaker.
        is_target: whether both sides are the same speaker.
        enrol: the enrolled side, as an index into `names`.
        trial: a number for the trial utterance, or None if the utterances are unknown.
        names: the ids of the enrolled speakers or utterances. It is empty if they are unknown.
    """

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
    """The lines of a score file or a trial list, as one array for each column.

    Attributes:
        file: where they were read.
        pairs: the number of the enrolled id in the high 32 bits, and of the trial's id in the low.
        values: the scores, which are 0 in a trial list.
        labels: 1 for a target trial, 0 for a non-target trial, or NO_LABEL.
        lines: the line numbers.
    """

    file: Path
    pairs: Indices
    values: NDArray[np.float64]
    labels: NDArray[np.int8]
    lines: Indices

    def report(self, wrong: NDArray[np.bool_], message: str, problems: Problems) -> None:
        """Adds a problem for each of the first lines that are `wrong`, and counts the rest."""
        for line in self.lines[wrong][:MOST_LISTED].tolist():
            problems.add(message, SourceLocation(str(self.file), line))
        more = int(wrong.sum()) - MOST_LISTED
        if more > 0:
            problems.add(f"and {more:,} more such lines", SourceLocation(str(self.file)))


#: The numbers of the enrolled ids and of the trial ids. A new id gets the next one when looked up.
Ids = tuple[defaultdict[str, int], defaultdict[str, int]]


def read_scores(file: Path, trials: Path | None = None) -> Scores:
    """Reads a score file. `trials` is a list that chooses the trials and gives their labels."""
    read = _read_array if file.suffix.lower() == ".npy" else _read_text
    return _with_both_kinds(read(file, trials), SourceLocation(str(trials or file)))


def scores_from_arrays(scores: ArrayLike, labels: ArrayLike | None) -> Scores:
    """Takes scores with a label for each, or without labels the rows of SpAnE's array."""
    try:
        values = np.array(scores, np.float64)
    except (ValueError, TypeError) as error:
        raise input_error(f"the scores are no array of numbers ({error})") from None
    if not np.isfinite(values).all():
        raise input_error("the scores hold NaN or infinity")
    if labels is None:
        if values.ndim != 2 or values.shape[1] != 3:
            raise input_error(f"scores need `labels`, unless they are {ARRAY_ROWS}")
        return _with_both_kinds(_from_rows(values), None)
    given = np.asarray(labels)
    if given.shape != values.shape:
        raise input_error(f"the scores have the shape {values.shape}, and the labels {given.shape}")
    is_target = (given == 1) | (given == "target")
    if not (is_target | (given == 0) | (given == "nontarget")).all():
        raise input_error('a label is True or False, 1 or 0, or "target" or "nontarget"')
    enrol = np.zeros(values.size, np.int64)
    return _with_both_kinds(Scores(values.ravel(), is_target.ravel(), enrol, None, []), None)


def _with_both_kinds(scores: Scores, location: SourceLocation | None) -> Scores:
    if scores.is_target.all() or not scores.is_target.any():
        lacking = "non-target" if scores.is_target.any() else "target"
        raise input_error(f"there are no {lacking} trials", location)
    return scores


def _read_array(file: Path, trials: Path | None) -> Scores:
    try:
        rows = np.load(file).astype(np.float64)
    except (OSError, ValueError, EOFError, AttributeError, TypeError) as error:
        raise input_error(
            f"this is no NumPy array of numbers ({error})", SourceLocation(str(file))
        ) from None
    if trials or rows.ndim != 2 or rows.shape[1] != 3 or not np.isfinite(rows).all():
        message = f"an array needs finite {ARRAY_ROWS}, and no --trials"
        raise input_error(message, SourceLocation(str(file)))
    return _from_rows(rows)


def _from_rows(rows: NDArray[np.float64]) -> Scores:
    speakers, enrol = np.unique(rows[:, 1], return_inverse=True)
    names = [f"{speaker:.15g}" for speaker in speakers]
    return Scores(rows[:, 2], rows[:, 0] == rows[:, 1], enrol, None, names)


def _read_text(file: Path, trials: Path | None) -> Scores:
    ids = (defaultdict[str, int](count().__next__), defaultdict[str, int](count().__next__))
    problems = Problems()
    scored = _rows(file, SCORE_LAYOUTS, "score", ids, problems)
    listed = _rows(trials, LIST_LAYOUTS, "label", ids, problems) if trials else scored
    problems.raise_any()
    if "" in ids[0] and "" in ids[1] and not scored.pairs.any():  # only scores and labels
        if trials:
            raise input_error("these scores have no ids for --trials", SourceLocation(str(file)))
        return Scores(scored.values, scored.labels == 1, scored.pairs, None, [])
    order = np.argsort(scored.pairs, kind="stable")
    sorted_pairs = scored.pairs[order]

    def first_row_of(pairs: Indices) -> Indices:
        """For a pair that has no score, it gives some other row of `scored`."""
        return order.take(np.searchsorted(sorted_pairs, pairs), mode="clip")

    # VoxCeleb's lists repeat some pairs, which then count each time. Only a conflict is an error.
    first = first_row_of(scored.pairs)
    differs = (scored.values != scored.values[first]) | (scored.labels != scored.labels[first])
    scored.report(differs, "this trial is on an earlier line too, with other values", problems)
    values, unlabelled = scored.values, scored.labels == NO_LABEL
    if trials:
        rows = first_row_of(listed.pairs)
        _check_list(listed, scored, rows, problems)
        values = values[rows]
    elif unlabelled.all():
        problems.add(
            "the scores have no labels; name their list with --trials", SourceLocation(str(file))
        )
    else:
        scored.report(unlabelled, "this trial has no label", problems)
    problems.raise_any()
    enrol, trial = np.divmod(listed.pairs, 1 << 32)
    return Scores(values, listed.labels == 1, enrol, trial, list(ids[0]))


def _check_list(listed: Rows, scored: Rows, rows: Indices, problems: Problems) -> None:
    """Each listed trial needs a score and a single label. `rows` says where `scored` has it."""
    found = scored.pairs[rows] == listed.pairs
    listed.report(~found, f"{scored.file.name} has no score for this trial", problems)
    highest = scored.labels.copy()
    np.maximum.at(highest, rows[found], listed.labels[found])
    differs = (highest[rows] != listed.labels) | (scored.labels[rows] == 1 - listed.labels)
    listed.report(found & differs, "another line gives this trial the other label", problems)


def _rows(file: Path, layouts: Sequence[Layout], needed: str, ids: Ids, problems: Problems) -> Rows:
    """Parses a block of lines at a time, for speed. A header must name the `needed` column."""
    enrols, trials, labels, numbers = array("i"), array("i"), array("b"), array("q")
    values = array("d")
    layout, rows = _open(file, layouts, needed)
    earlier_problems = len(problems)
    while block := list(islice(rows, BLOCK)):
        lines, cells = zip(*block, strict=True)
        try:
            enrol, trial, scores, kinds = layout.parse(cells)
        except ValueError:
            problems += islice(_errors(file, lines, cells, layout), MOST_LISTED + 1)
            if len(problems) - earlier_problems > MOST_LISTED:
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
    if not numbers and len(problems) == earlier_problems:
        problems.add("this holds no trials", SourceLocation(str(file)))
    pairs = np.asarray(enrols, np.int64) << 32 | np.asarray(trials)
    return Rows(file, pairs, np.asarray(values), np.asarray(labels), np.asarray(numbers))


def _errors(file: Path, lines: Sequence[int], cells: Cells, layout: Layout) -> Iterator[Problem]:
    """Finds the lines that made a block fail, by parsing each alone."""
    for number, row in zip(lines, cells, strict=True):
        try:
            layout.parse([row])
        except ValueError as error:
            yield Problem(str(error), SourceLocation(str(file), number))


def _open(file: Path, layouts: Sequence[Layout], needed: str) -> tuple[Layout, Iterator[Row]]:
    """Returns the layout that a file's header or its first lines show, and its other rows."""
    rows = read_list(file)
    start = list(islice(rows, BLOCK))
    if not start:
        return layouts[0], rows
    number, header = start[0]
    try:
        layout = header_layout(header, needed)
    except ValueError as error:
        raise input_error(str(error), SourceLocation(str(file), number)) from None
    if layout is None:
        return best_layout([cells for _, cells in start], layouts), chain(start, rows)
    return layout, (row for row in chain(start, rows) if row[1] != header)  # joined files repeat it
