"""Selects a source's split, and finds the rows that a slip of the keyboard would leave out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from vpbench.data.labels import missing_label, speakers_by_class
from vpbench.data.utterance import BLANKS, Listed, class_name
from vpbench.problems import Problems, SourceLocation, input_error, suggestion

#: Words that name different splits, however alike two of them are.
USUAL_WORDS = {"train", "trial", "test", "dev", "val", "valid", "eval", "enrol", "target", "rest"}


def keep_split(
    listed: Sequence[Listed], split: str, source: str, location: SourceLocation | None
) -> list[Listed]:
    """Keeps the utterances of a split, whose name may differ in case or by a full stop."""
    splits = {item.split for item in listed if item.split}
    spellings = {name for name in splits if _plain(name) == _plain(split)}
    if not spellings:
        raise input_error(f"{source} has no split {split!r}.{suggestion(split, splits)}", location)
    return [item for item in listed if item.split in spellings]


def check_splits(listed: Sequence[Listed], split: str, in_use: Iterable[str]) -> None:
    """Raises InputError for each row that has no split, or that seems to be meant for `split`.

    Args:
        listed: all the rows of a manifest.
        split: the one that is being selected.
        in_use: all that the protocol selects. Those are no slips.
    """
    meant = set(map(_plain, in_use))
    faults = {}
    for name, count in Counter(item.split or "" for item in listed).items():
        if _plain(name) in meant:
            continue
        if _plain(name) in BLANKS:
            faults[name] = "this row has no split. To leave it out, write one such as `unused`"
        elif _is_slip(_plain(name), _plain(split), is_rare=count <= 2):
            faults[name] = (
                f"the protocol uses no split {name!r}. Did you mean {split!r}? "
                "To leave the row out, write a name such as `unused`"
            )
    problems = Problems()
    for item in listed:
        if fault := faults.get(item.split or ""):
            problems.add(fault, item.location)
    problems.raise_any()


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(". ")


def _is_slip(name: str, wanted: str, is_rare: bool) -> bool:
    """Whether they differ only in punctuation, or in the spelling of one word.

    Numbers and single letters tell splits apart, as in fold1 and fold2, or trial_f and trial_m.
    """
    words, wanted_words = (re.findall(r"\d+|[^\W\d_]+", each) for each in (name, wanted))
    if "".join(words) == "".join(wanted_words):
        return True
    if len(words) != len(wanted_words):
        return is_rare and _is_misspelt("".join(words), "".join(wanted_words), is_rare, 0.85)
    differing = [pair for pair in zip(words, wanted_words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    word, wanted_word = differing[0]
    if word.isdigit() or wanted_word.isdigit() or {word, wanted_word} <= USUAL_WORDS:
        return False
    if word.startswith(wanted_word) or wanted_word.startswith(word):  # as enrolment and enrol
        return min(len(word), len(wanted_word)) > 1
    return _is_misspelt(word, wanted_word, is_rare, 0.75)


def _is_misspelt(word: str, wanted: str, is_rare: bool, least_likeness: float) -> bool:
    if len(wanted) < 3:
        return False
    if word[:-1] == wanted[:-1]:  # either a slip, or a pair such as testA and testB
        return is_rare
    if word[2:] == wanted or wanted[2:] == word:  # as unseen and seen, or female and male
        return False
    if len(word) == len(wanted):
        wrong_letters = sum(a != b for a, b in zip(word, wanted, strict=True))
        if wrong_letters == 1 or sorted(word) == sorted(wanted):
            return True
    return SequenceMatcher(None, word, wanted).ratio() >= least_likeness


def keep_where(
    listed: Sequence[Listed], where: Mapping[str, Sequence[str]], source: str
) -> list[Listed]:
    """Keeps the utterances that have one of the wanted classes under each label."""
    utterances = [item.utterance for item in listed]
    for label, wanted in where.items():
        if error := missing_label(utterances, label, source):
            raise input_error(error)
        present, classes = speakers_by_class(utterances, label), set(map(class_name, wanted))
        for name in wanted:
            if class_name(name) not in present:
                raise input_error(f"{source} has no {label} {name!r}.{suggestion(name, present)}")
        listed = [item for item in listed if item.utterance.label(label) in classes]
    return list(listed)
