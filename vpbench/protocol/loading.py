"""The first step of a run: reads a protocol and validates its keys."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vpbench.plugins.functions import name_of
from vpbench.problems import InputError, Problems, SourceLocation, input_error, path_suggestion
from vpbench.protocol.document import SOURCE_KINDS, Document, read_document, read_values
from vpbench.protocol.from_python import PlainProtocol
from vpbench.protocol.layout import Layout, parse_layouts
from vpbench.protocol.schema import CONTROL, Protocol, parse
from vpbench.protocol.suites import drop_orphans
from vpbench.protocol.sweeps import SweepPoint, expand_sweeps

logger = logging.getLogger("vpbench")


@dataclass(frozen=True)
class LoadedProtocol:
    """A protocol after `extends` and `--set`. Its data and its plugins are not looked at yet.

    Attributes:
        document: its values, each with the file and line that it came from.
        settings: its top-level keys, validated.
        tables: the layout of each of its `tables`.
        sweeps: the systems that its sweeps gave, by name.
        added: the names of the systems that --system gave.
    """

    document: Document
    settings: Protocol
    tables: Mapping[str, Layout]
    sweeps: Mapping[str, SweepPoint] = field(default_factory=dict)
    added: Sequence[str] = ()


@dataclass(frozen=True)
class Changes:
    """What a command's flags do to a protocol.

    Attributes:
        settings: each KEY=VALUE of --set.
        systems: each anonymizer of --system, as `use` takes it or as an object.
        data: the folder of --data.
        allow_commands: whether shell commands in a wav.scp may run.
    """

    settings: Sequence[str] = ()
    systems: Sequence[object] = ()
    data: str | Path | None = None
    allow_commands: bool = False


def load_protocol(
    protocol: str | Path | Mapping[str, Any], changes: Changes, objects: Path, problems: Problems
) -> LoadedProtocol:
    """Raises InputError only if nothing can be read. Other errors go to `problems`.

    Args:
        protocol: a file, the name of a bundled one, or a dictionary.
        changes: to make to it.
        objects: the folder in which functions and instances are saved for the workers.
        problems: collects what is wrong, so that the user hears of all at once.
    """
    folder = Path(changes.data).expanduser() if changes.data else None
    if folder and not folder.is_dir():
        problems.add(f"--data {changes.data} is not a folder.{path_suggestion(folder)}")
    document = Document(data=folder)
    try:
        if isinstance(protocol, Mapping):
            _merge_objects(document, protocol, objects, problems)
        elif isinstance(protocol, str | os.PathLike):
            document = read_document(protocol, folder, problems)
        else:
            kind = type(protocol).__name__
            raise input_error(f"a protocol is a file, a name or a dictionary, and not a {kind}")
        document.allow_commands = changes.allow_commands
        added = [_add_system(document, system, objects, problems) for system in changes.systems]
        document.apply(changes.settings, problems)
        return parse_protocol(document, problems, added)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None


def parse_protocol(
    document: Document, problems: Problems, added: Sequence[str] = ()
) -> LoadedProtocol:
    """Validates a document. A bad key goes to `problems`, and is left out."""
    drop_orphans(document.values)
    _drop_absent_sets(document)
    sweeps = expand_sweeps(document, problems)
    settings = parse(Protocol, document, (), problems)
    return LoadedProtocol(document, settings, parse_layouts(document, problems), sweeps, added)


def _merge_objects(
    document: Document, values: Mapping[str, Any], objects: Path, problems: Problems
) -> None:
    plain = PlainProtocol(values, objects)
    document.known_paths |= plain.files
    read_values(document, plain.values, plain.locations, problems)


def _add_system(document: Document, system: object, objects: Path, problems: Problems) -> str:
    """Returns its name: that of its function or class, with a number if the protocol has that.

    One of the protocol's own systems is only named.
    """
    entries = document.values.get("anonymizers")
    taken = [CONTROL, *(entries if isinstance(entries, dict) else ())]
    if isinstance(system, str) and (system in taken or system.partition(" ")[0] in taken):
        return system
    stem = system.rpartition(":")[2] if isinstance(system, str) else name_of(system)
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    _merge_objects(document, {"anonymizers": {name: {"use": system}}}, objects, problems)
    if isinstance(system, str):
        for keys in (("anonymizers", name), ("anonymizers", name, "use")):
            document.locations[keys] = SourceLocation(system)
    return name


def _drop_absent_sets(document: Document) -> None:
    """Takes out each evaluation set that is `optional`, if its corpus is not there."""
    data = document.values.get("data")
    sets = data.get("eval") if isinstance(data, dict) else None
    if not isinstance(sets, dict):
        return
    for name, section in list(sets.items()):
        if not (isinstance(section, dict) and section.get("optional") is True):
            continue
        source = section["trial"] if isinstance(section.get("trial"), dict) else {}
        for kind in SOURCE_KINDS.intersection(source):
            written = source[kind] if isinstance(source[kind], list) else [source[kind]]
            try:
                for path in written:
                    document.find(str(path), "data", "eval", name, "trial", kind)
            except InputError:
                logger.warning("warning: the optional set %r is left out: %s is absent", name, path)
                sets.pop(name, None)
