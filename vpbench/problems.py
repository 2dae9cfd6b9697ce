"""Errors in the user's input, each with the file and line where it can be corrected."""

import difflib
import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MOST_LISTED = 20
MAKE_ROOM = (
    "Make room, as with `vpbench cache prune`, and repeat the command: what is finished is kept"
)


@dataclass(frozen=True)
class SourceLocation:
    """A place in one of the user's files. It prints as `file:line`.

    Attributes:
        file: the file's path, or the name of another source of input, such as a flag.
        line: the line's number, counted from 1, or None for the file as a whole.
    """

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with the input. It prints as `file:line: message`.

    Attributes:
        message: what is wrong, in words for the user.
        location: where it is wrong, or None if that is in no file.
    """

    message: str
    location: SourceLocation | None = None

    @property
    def place(self) -> SourceLocation | None:
        """Another name for `location`."""
        return self.location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class InputError(Exception):
    """The error for bad input, such as a protocol, a corpus or an argument that cannot be used.

    A run raises it before any work starts. It prints as one line for each problem.

    Args:
        *problems: what was found.

    Attributes:
        problems: all that was found, without repeats. Each has a `message`, and a `location` that
            is None or has a `file` and a `line`.
    """

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(dict.fromkeys(problems))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def input_error(message: str, location: SourceLocation | None = None) -> InputError:
    """Returns an InputError with a single problem."""
    return InputError(Problem(message, location))


class Problems(list[Problem]):
    """A list that collects problems, so that the user hears of all of them at once."""

    def add(self, message: str, location: SourceLocation | None = None) -> None:
        self.append(Problem(message, location))

    @contextmanager
    def collect(self, location: SourceLocation | None = None) -> Iterator[None]:
        """Catches an InputError and adds its problems, with `location` where they have none."""
        try:
            yield
        except InputError as error:
            for problem in abridged(error.problems):
                self.add(problem.message, problem.location or location)

    def raise_any(self) -> None:
        if self:
            raise InputError(*self)


def abridged(problems: Sequence[Problem]) -> list[Problem]:
    """Shortens a long list, so that one bad file cannot push other problems off the screen."""
    if len(problems) <= MOST_LISTED + 1:
        return list(problems)
    rest = problems[MOST_LISTED:]
    return [
        *problems[:MOST_LISTED],
        Problem(f"and {len(rest):,} more from here on", rest[0].location),
    ]


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def join_names(names: Iterable[str], most: int = 10) -> str:
    """Joins names for a message, as in "a, b and 3 more".

    Args:
        names: the names, in the order to show them.
        most: how many to show. The rest are only counted.
    """
    names = list(names)
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def suggestion(
    name: str, known: Iterable[str], *, list_all: bool = True, ask: str = "Did you mean"
) -> str:
    """A sentence to append to a message: the nearest known name, or else the choices."""
    by_lower = {option.lower(): option for option in known}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f" {ask} {by_lower[close[0]]!r}?"
    if by_lower and list_all:
        return f" Choose from: {join_names(by_lower.values(), 20)}."
    return ""


def path_suggestion(path: Path) -> str:
    """A sentence that suggests a name for the first part of `path` that does not exist."""
    for part in (path, *path.parents):
        if os.path.isdir(part.parent) and os.access(part.parent, os.R_OK):
            return suggestion(part.name, os.listdir(part.parent)[:5000], list_all=False)
    return ""
