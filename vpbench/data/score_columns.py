"""Works out which column of a score file or a trial list is which, and parses its lines."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat, zip_longest

#: Whether each label stands for a target trial.
LABELS = {
    **dict.fromkeys(("target", "1", "tgt", "true", "genuine", "same"), True),
    **dict.fromkeys(("nontarget", "non-target", "non_target", "0", "-1", "false"), False),
    **dict.fromkeys(("imp", "impostor", "imposter", "different"), False),
}
NO_LABEL = -1
#: The words that a header may have for each column. Where it has several, the first counts.
HEADER_WORDS = {
    "enrol": ("enrol", "model"),
    "trial": ("trial", "test", "segment", "probe"),
    "side": ("side",),
    "score": ("score", "llr", "scores", "similarity"),
    "label": ("label", "key", "targettype", "istarget", "target"),
}

#: The cells of each of some lines.
Cells = Sequence[Sequence[str]]
#: The enrolled ids, the trial ids, the scores and the labels of some lines.
Columns = tuple[Sequence[str], Sequence[str], Iterable[float], Iterable[int]]


@dataclass(frozen=True)
class Layout:
    """The order of a file's columns.

    Attributes:
        columns: for each, a key of HEADER_WORDS, or "" if it is not read. `side` is the channel of
            a telephone call in NIST's evaluations, `a` or `b`.
        shortest: how many cells a line must have.
        form: how a message describes such a line.
    """

    columns: tuple[str, ...]
    shortest: int
    form: str

    def parse(self, cells: Cells) -> Columns:
        """Raises ValueError if a line does not fit. For one line, the message says why."""
        if not all(self.shortest <= n <= len(self.columns) for n in set(map(len, cells))):
            raise ValueError(f"expected {self.form}")
        column = dict(zip(self.columns, zip_longest(*cells), strict=False))
        count = len(cells)
        trial: Sequence[str] = column.get("trial", [""] * count)
        if "side" in column:
            trial = list(map(_with_side, trial, column["side"]))
        values = _numbers(column["score"]) if "score" in column else repeat(0.0, count)
        labels = list(map(_label, column.get("label", repeat(None, count))))
        return column.get("enrol", [""] * count), trial, values, labels


def _layout(columns: str) -> Layout:
    return Layout(tuple(columns.split()), len(columns.split()), f"`{columns}`, as on other lines")


#: The forms of a file with no header. Of two that fit equally well, the earlier is taken.
SCORE_LAYOUTS = (
    Layout(
        ("enrol", "trial", "score", "label"),
        3,
        "`enrol trial score`, and then `target` or `nontarget` unless --trials names a list",
    ),
    _layout("enrol trial label score"),  # SpeechBrain
    _layout("score enrol trial"),  # VoxSRC
    _layout("score enrol trial label"),
    _layout("score label enrol trial"),
    _layout("label enrol trial score"),
    _layout("label score enrol trial"),
    _layout("enrol trial side score"),  # NIST
    _layout("score label"),  # Kaldi's compute-eer
    _layout("label score"),
)
LIST_FORM = "`enrol trial target`, `... nontarget` or `1|0 enrol trial`"
LIST_LAYOUTS = (
    Layout(("enrol", "trial", "label"), 3, LIST_FORM),
    Layout(("label", "enrol", "trial"), 3, LIST_FORM),
    _layout("enrol trial side label"),
)


def best_layout(cells: Cells, layouts: Sequence[Layout]) -> Layout:
    """The first that most of these lines fit, so that the others are reported as faults.

    Ids and labels may be whole numbers, so a layout whose scores have fractions goes first.
    """

    def merit(layout: Layout) -> tuple[bool, bool]:
        fitting = [row for row in cells if _fits(row, layout)]
        has_fractions = False
        if "score" in layout.columns:
            score = layout.columns.index("score")
            has_fractions = any(not row[score].lstrip("-").isdigit() for row in fitting)
        if layout.columns[:2] == ("score", "enrol") and not has_fractions:
            return False, False  # those are speakers' numbers, beside scores such as nan
        return 2 * len(fitting) > len(cells), has_fractions

    return max(layouts, key=merit)


def header_layout(header: Sequence[str], needed: str) -> Layout | None:
    """The layout that a first line names, or None if it is no header.

    Raises ValueError if it is a header that lacks the `needed` column, "score" or "label".
    """
    words = list(map(_header_word, header))
    columns = [""] * len(header)
    for column, names in HEADER_WORDS.items():
        if name := next((name for name in names if name in words), None):
            columns[words.index(name)] = column
    if not {"enrol", "trial"} <= set(columns):
        is_data = any(cell.lower() in LABELS or _is_number(cell) for cell in header)
        if is_data or needed not in columns:
            return None
        # The columns that are left hold the ids, whatever they are called, if there are any.
        unnamed = [i for i, column in enumerate(columns) if not column]
        absent = [column for column in ("enrol", "trial") if column not in columns]
        if len(unnamed) == len(absent):
            for i, column in zip(unnamed, absent, strict=True):
                columns[i] = column
        elif sorted(columns) != ["label", "score"]:
            raise ValueError("name the two columns of ids `enrol` and `trial` in this header")
    if needed not in columns:
        raise ValueError(f"no column of this header is named `{needed}`")
    if "side" in columns and "segment" not in words:  # only NIST's files mean a channel by it
        columns[columns.index("side")] = ""
    shortest = 1 + max(i for i, column in enumerate(columns) if column)
    return Layout(tuple(columns), shortest, f"`{' '.join(header)}`, as in the header")


def _header_word(name: str) -> str:
    """Such as "enrol" for "Enrollment_ID" or "enrol_file"."""
    word = re.sub("[-_ #]", "", name.lower())
    word = re.sub("(id|file|path|utt|wav)$", "", word)
    return word.removesuffix("ment").replace("enroll", "enrol") if "enrol" in word else word


def _fits(row: Sequence[str], layout: Layout) -> bool:
    try:
        layout.parse([row])
    except ValueError:
        return False
    return True


def _is_number(text: str) -> bool:
    return _fits([text], Layout(("score",), 1, ""))


def _numbers(texts: Sequence[str]) -> list[float]:
    # A comma within a cell can only be a decimal one, and float() must not accept "1_0".
    plain = "\n".join(texts).replace(",", ".").replace("\u2212", "-").replace("_", "?")
    try:
        values = list(map(float, plain.split("\n")))
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise ValueError(f"the score {texts[0]!r} is no finite number")
    return values


def _with_side(trial: str, side: str) -> str:
    """The two sides of a call are different utterances. A list with no sides means the first."""
    if side.lower() not in ("a", "b"):
        raise ValueError(f"the side {side!r} is neither `a` nor `b`")
    return trial if side.lower() == "a" else f"{trial}:b"


@lru_cache(maxsize=64)
def _label(word: str | None) -> int:
    if word is None:
        return NO_LABEL
    if word.lower() not in LABELS:
        raise ValueError(f"the label {word!r} is neither `target` nor `nontarget`")
    return LABELS[word.lower()]
