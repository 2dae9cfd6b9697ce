"""The first step of a run: reads a protocol and validates its keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vpbench.problems import InputError, Problems, path_suggestion
from vpbench.protocol.document import Document, read_document
from vpbench.protocol.layout import Layout, parse_layouts
from vpbench.protocol.schema import Protocol, parse
from vpbench.protocol.suites import drop_orphans


@dataclass(frozen=True)
class LoadedProtocol:
    """A protocol after `extends` and `--set`. Its data and its plugins are not looked at yet.

    Attributes:
        document: its values, each with the file and line that it came from.
        settings: its top-level keys, validated.
        tables: the layout of each of its `tables`.
    """

    document: Document
    settings: Protocol
    tables: Mapping[str, Layout]


def load_protocol(
    protocol: str | Path,
    settings: Sequence[str],
    data: str | Path | None,
    allow_commands: bool,
    problems: Problems,
) -> LoadedProtocol:
    """Raises InputError only if nothing can be read. Other errors go to `problems`.

    Args:
        protocol: a file, or the name of a bundled one.
        settings: each KEY=VALUE of --set.
        data: the folder of --data.
        allow_commands: whether shell commands in a wav.scp may run.
        problems: collects what is wrong, so that the user hears of all at once.
    """
    folder = Path(data).expanduser() if data else None
    if folder and not folder.is_dir():
        problems.add(f"--data {data} is not a folder.{path_suggestion(folder)}")
    try:
        document = read_document(protocol, folder, problems)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    document.apply(settings, problems)
    return parse_protocol(replace(document, allow_commands=allow_commands), problems)


def parse_protocol(document: Document, problems: Problems) -> LoadedProtocol:
    """Validates a document. A bad key goes to `problems`, and is left out."""
    drop_orphans(document.values)
    settings = parse(Protocol, document, (), problems)
    return LoadedProtocol(document, settings, parse_layouts(document, problems))
