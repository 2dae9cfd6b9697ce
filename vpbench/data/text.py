"""Opens users' text files, which are UTF-8 and may be gzipped, and reads them as lines."""

import gzip
import zlib
from collections.abc import Container, Iterator
from operator import itemgetter
from pathlib import Path

from vpbench.problems import InputError, Problems, SourceLocation, input_error

#: For each line's key: the rest of the line, and where it stands.
ByKey = dict[str, tuple[str, SourceLocation]]


def raw_lines(path: Path) -> Iterator[str]:
    """Yields every line with its line break. It reads the file once, so that may be a pipe."""
    opener = gzip.open if path.suffix == ".gz" else open
    number = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:  # UTF-16 without a byte-order mark decodes without an error
                    raise _not_utf8(path, number)
                yield line
    except UnicodeDecodeError as error:
        # The decoder failed in the block of bytes that follows the last line that it gave us.
        lines_further = len(error.object[: error.start + 1].splitlines())
        raise _not_utf8(path, number + lines_further) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise input_error(f"cannot read {path}: {reason}") from None


def _not_utf8(path: Path, line: int) -> InputError:
    return input_error("this is not UTF-8 text; save it as UTF-8", SourceLocation(str(path), line))


def read_text(path: Path) -> str:
    return "".join(raw_lines(path))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the lines that are not blank, stripped, with their numbers."""
    return filter(itemgetter(1), enumerate(map(str.strip, raw_lines(path)), 1))


def read_lines(path: Path) -> Iterator[tuple[str, SourceLocation]]:
    """Yields the lines that are not blank, stripped, with their locations."""
    name = str(path)
    return ((line, SourceLocation(name, number)) for number, line in numbered_lines(path))


def split_fields(line: str, least: int) -> list[str]:
    """Splits at tabs if that gives `least` fields, so that ids may hold spaces; else at spaces."""
    if "\t" in line:
        fields = list(filter(None, map(str.strip, line.split("\t"))))
        if len(fields) >= least:
            return fields
    return line.split()


def read_keyed(path: Path, *, whole: bool = False, ids: Container[str] | None = None) -> ByKey:
    """Reads lines that each start with a different key, as Kaldi's files have.

    The rest of a line stays as it is written, since it may be a shell command or a transcript.

    Args:
        path: the file.
        whole: whether the whole line is the key. Otherwise it is the text before the first tab,
            or the first word if there is no tab.
        ids: the expected keys. If the text before a tab is none of them, the first word is the key.
    """
    found: ByKey = {}
    problems = Problems()
    for line, location in read_lines(path):
        key = line if whole else _key(line, ids)
        if key in found:
            problems.add(f"{key!r} is already on line {found[key][1].line}", location)
        else:
            found[key] = (line[len(key) :].strip(), location)
    problems.raise_any()
    return found


def _key(line: str, ids: Container[str] | None) -> str:
    before_tab = line.partition("\t")[0].strip()
    if "\t" in line and (ids is None or before_tab in ids):
        return before_tab
    return line.split(maxsplit=1)[0]


def read_pairs(path: Path, form: str) -> dict[str, str]:
    """Reads a text file with a key and a value on each line, such as Kaldi's `utt2spk`.

    Args:
        path: a UTF-8 file, gzipped if its name ends in ".gz". Spaces or a tab separate the key
            from the value. With a tab, both may hold spaces. Blank lines are skipped.
        form: what the two are called in an error message, as in "utterance speaker".

    Returns:
        The value of each key, in the order of the file.

    Raises:
        InputError: if the file cannot be read, a key is repeated, or a line has not two fields.
    """
    keyed = read_keyed(path)
    problems = Problems()
    for line, location in read_lines(path):
        if len(split_fields(line, 2)) != 2:
            problems.add(f"expected `{form}`", location)
    problems.raise_any()
    return {key: value for key, (value, _) in keyed.items()}
