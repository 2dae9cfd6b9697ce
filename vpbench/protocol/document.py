"""A protocol's values after `extends` and `--set`, each with the line that it came from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vpbench.data.text import read_text
from vpbench.files import matching_paths
from vpbench.plugins.validation import Keys
from vpbench.problems import Problems, SourceLocation, input_error, path_suggestion, suggestion
from vpbench.protocol.suites import BUNDLED as BUNDLED
from vpbench.protocol.suites import read_suite
from vpbench.protocol.yaml_text import check_version, parse_yaml

VERSION = 1
MOST_EXTENDS = 20
SECTIONS = ("encoders", "anonymizers", "attackers", "attributes", "utility")
SOURCE_KINDS = {"librispeech", "manifest", "folder", "kaldi", "lhotse", "ravdess"}


def bundled_protocols() -> dict[str, Path]:
    """The protocols that come with vpbench, by name."""
    return {file.stem: file for file in sorted(BUNDLED.glob("*.yaml"))}


@dataclass
class Document:
    """The values of a protocol, before they are validated.

    Attributes:
        values: as YAML gives them.
        locations: the file and line of each value, by the keys that lead to it.
        data: the folder of --data.
        allow_commands: as the flag of that name.
        replaced_sources: each source that gave way to one of another kind, by its keys.
        known_paths: where some written paths lead, such as those of plugins given as objects.
    """

    values: dict[str, Any] = field(default_factory=dict)
    locations: dict[Keys, SourceLocation] = field(default_factory=dict)
    data: Path | None = None
    allow_commands: bool = False
    replaced_sources: dict[Keys, dict[str, Any]] = field(default_factory=dict)
    known_paths: dict[str, Path] = field(default_factory=dict)

    def location(self, *keys: str | int) -> SourceLocation | None:
        """Where the value was written, or else the nearest one that holds it."""
        while keys and keys not in self.locations:
            keys = keys[:-1]
        return self.locations.get(keys)

    def copy_locations(self, old: Keys, new: Keys) -> None:
        """Says that the value at `new`, with all that it holds, was written at `old`."""
        for keys, location in list(self.locations.items()):
            if keys[: len(old)] == old:
                self.locations[*new, *keys[len(old) :]] = location

    def removed(self, *keys: str) -> bool:
        """Whether an entry that is absent was written, and then taken out with null."""
        return keys in self.locations

    def folder(self, *keys: str | int) -> Path:
        """The folder of the file that gave the value; the current one for the command line."""
        location = self.location(*keys)
        return Path(location.file).parent if location and location.line else Path()

    def find(self, written: str, *keys: str | int, pattern: bool = False) -> Path:
        """Finds a path that is written at `keys`, or raises InputError.

        It lies beside the file that names it, else under --data or its data/, else among our
        bundled lists. A `pattern` is there if something matches it.
        """
        if written in self.known_paths:
            return self.known_paths[written]
        path = Path(os.path.expanduser(written))
        roots = [self.folder(*keys), self.data] if self.data else [self.folder(*keys)]
        fallbacks = [self.data / "data", BUNDLED] if self.data else [BUNDLED]
        exists = matching_paths if pattern else os.path.exists
        for root in (*roots, *fallbacks):
            if exists(root / path):
                return (root / path).absolute()
        hints = (path_suggestion(root / path) for root in reversed(roots))
        hint = next(filter(None, hints), "")
        if path.is_absolute():
            raise input_error(f"there is no {written}.{hint}", self.location(*keys))
        where = " or in ".join(str(root.absolute()) for root in roots)
        advice = "" if self.data or hint else " If it is elsewhere, name its folder with --data."
        raise input_error(
            f"there is no {written!r} in {where}.{hint}{advice}", self.location(*keys)
        )

    def merge(
        self, values: dict[str, Any], locations: dict[Keys, SourceLocation], problems: Problems
    ) -> None:
        """Mappings merge, null removes, and anything else replaces.

        A `suite` takes the place of an earlier one, and the other values are merged over it. So
        does a source of another kind.
        """
        if "suite" in values:
            self._change_suite(values["suite"], locations["suite",])

        def into(old: dict[str, Any], new: dict[str, Any], at: Keys) -> None:
            if _is_source(at):
                self._change_kind(old, new, at)
            for key, value in new.items():
                keys = (*at, key)
                is_entry = len(at) == 1 and at[0] in SECTIONS
                if value is None:
                    if key not in old and (is_entry or at == ("data", "eval")):
                        hint = suggestion(key, old, list_all=False)
                        problems.add(
                            f"{key!r} is empty, or removes nothing.{hint}", locations[keys]
                        )
                    old.pop(key, None)
                    continue
                if is_entry and isinstance(value, str):  # short for {use: value}
                    value, locations[(*keys, "use")] = {"use": value}, locations[keys]
                if isinstance(value, dict):
                    if not isinstance(old.get(key), dict):
                        old[key] = {}
                    into(old[key], value, keys)
                else:
                    old[key] = value

        into(self.values, values, ())
        self.locations |= locations

    def _change_kind(self, source: dict[str, Any], new: dict[str, Any], at: Keys) -> None:
        """Empties a source if `new` is of another kind, since its keys describe other data.

        Removing the old kind with null says that they still apply. With --set, that may come later.
        """
        kinds = {key for key in SOURCE_KINDS if new.get(key) is not None}
        if kinds and kinds.isdisjoint(source) and not SOURCE_KINDS.isdisjoint(source):
            self.replaced_sources[at] = dict(source)
            source.clear()
        replaced = self.replaced_sources.get(at, {})
        removed = [key for key in new if new[key] is None and key in replaced]
        for key in removed:
            del replaced[key]
        if not SOURCE_KINDS.isdisjoint(removed):
            source.update(self.replaced_sources.pop(at) | source)

    def _change_suite(self, name: object, location: SourceLocation) -> None:
        old = read_suite(self.values["suite"]) if "suite" in self.values else {}
        new = {} if name is None else read_suite(name, location)
        for section in ("encoders", "attackers"):
            entries = self.values.get(section)
            if not isinstance(entries, dict):
                entries = self.values[section] = {}
            for entry in old.get(section, {}):
                entries.pop(entry, None)
            entries |= new.get(section, {})
            for entry in new.get(section, {}):  # so that its errors point at the `suite` line
                keys = (section, entry)
                self.locations = {k: at for k, at in self.locations.items() if k[:2] != keys}
                self.locations[keys] = location

    def apply(self, settings: Sequence[str], problems: Problems) -> None:
        """Merges each KEY=VALUE of --set."""
        for setting in settings:
            with problems.collect():
                _apply(self, setting, problems)


def _is_source(keys: Keys) -> bool:
    if keys[:2] == ("data", "eval"):
        return len(keys) == 4
    return len(keys) == 2 and keys[0] == "data"


def read_document(protocol: str | Path, data: Path | None, problems: Problems) -> Document:
    """Raises only if nothing can be read. Other errors go to `problems`."""
    document = Document(data=data)
    file = _find_protocol(str(protocol), Path(), None)
    _read_into(document, file, [], problems)
    document.values.setdefault("name", file.stem)
    return document


def read_values(
    document: Document,
    values: dict[str, Any],
    locations: dict[Keys, SourceLocation],
    problems: Problems,
    chain: Sequence[Path] = (),
) -> None:
    """Merges values over what they extend. `chain` has the files so far, and theirs last."""
    check_version("protocol", VERSION, values, locations)
    parent = values.pop("extends", None)
    if parent is not None:
        location = locations["extends",]
        if not isinstance(parent, str):
            raise input_error("`extends` takes one file or bundled protocol", location)
        file = _find_protocol(parent, chain[-1].parent if chain else Path(), location)
        if file.resolve() in map(Path.resolve, chain) or len(chain) > MOST_EXTENDS:
            raise input_error(
                f"`extends` goes in a circle, or deeper than {MOST_EXTENDS}", location
            )
        _read_into(document, file, chain, problems)
        document.values.pop("name", None)  # a changed benchmark must not pass for the standard one
    document.merge(values, locations, problems)


def _find_protocol(name: str, folder: Path, location: SourceLocation | None) -> Path:
    file = folder / os.path.expanduser(name)
    if os.path.isfile(file):
        return file
    bundled = bundled_protocols()
    if name in bundled:
        return bundled[name]
    hint = path_suggestion(file) if file.suffix else ""
    raise input_error(
        f"{name!r} is neither a file nor a bundled protocol.{hint or suggestion(name, bundled)}",
        location,
    )


def _read_into(document: Document, file: Path, chain: Sequence[Path], problems: Problems) -> None:
    values, locations = parse_yaml(read_text(file), str(file), problems)
    if not isinstance(values, dict):
        raise input_error(
            "a protocol is a mapping of keys such as `data`", SourceLocation(str(file), 1)
        )
    read_values(document, values, locations, problems, [*chain, file])


def _apply(document: Document, setting: str, problems: Problems) -> None:
    location = SourceLocation(f"--set {setting}")
    path, equals, text = setting.partition("=")
    if not (equals and path):
        raise input_error("write KEY=VALUE, as in anonymizers.mcadams.alpha=0.8", location)
    keys: list[str] = []
    level: Any = document.values
    while path:  # a name may hold dots itself
        names = [name for name in level if f"{path}.".startswith(f"{name}.")]
        keys.append(max(names, key=len, default=path.partition(".")[0]))
        path = path[len(keys[-1]) + 1 :]
        level = level[keys[-1]] if isinstance(level.get(keys[-1]), dict) else {}
    value, inner = parse_yaml(text, location.file, problems)
    locations = {(*keys, *below): location for below in [(), *inner]}
    for depth in range(len(keys), 0, -1):
        value = {keys[depth - 1]: value}
        locations.setdefault(
            tuple(keys[:depth]), document.locations.get(tuple(keys[:depth]), location)
        )
    document.merge(value, locations, problems)
