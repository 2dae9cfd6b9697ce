"""Faults in what the user gave us, each with the place where it can be mended."""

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
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Problem:
    message: str
    location: SourceLocation | None = None

    @property
    def place(self) -> SourceLocation | None:
        """Another name for `location`."""
        return self.location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class InputError(Exception):
    """Bad input, found before any work. `problems` lists all that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(dict.fromkeys(problems))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def input_error(message: str, location: SourceLocation | None = None) -> InputError:
    return InputError(Problem(message, location))


class Problems(list[Problem]):
    """Collects problems, so that the user hears of all of them at once."""

    def add(self, message: str, location: SourceLocation | None = None) -> None:
        self.append(Problem(message, location))

    @contextmanager
    def collect(self, location: SourceLocation | None = None) -> Iterator[None]:
        """Takes over an InputError from the block; `location` is for problems that have none."""
        try:
            yield
        except InputError as error:
            for problem in abridged(error.problems):
                self.add(problem.message, problem.location or location)

    def raise_any(self) -> None:
        if self:
            raise InputError(*self)


def abridged(problems: Sequence[Problem]) -> list[Problem]:
    """A list with a fault on every line must not push the other problems off the screen."""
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
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def suggestion(
    name: str, known: Iterable[str], *, list_all: bool = True, ask: str = "Did you mean"
) -> str:
    """A sentence to append to a message: the nearest known name, or else the choices."""
    by_lower = {option.lower(): option for option in known}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f" {ask} {by_lower[close[0]]!r}?"
    return f" Choose from: {join_names(by_lower.values(), 20)}." if by_lower and list_all else ""


def path_suggestion(path: Path) -> str:
    """The same for the first part of `path` that does not exist."""
    for part in (path, *path.parents):
        if os.path.isdir(part.parent) and os.access(part.parent, os.R_OK):
            return suggestion(part.name, os.listdir(part.parent)[:5000], list_all=False)
    return ""
