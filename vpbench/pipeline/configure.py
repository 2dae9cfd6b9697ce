"""From a protocol's entries to configured plugins, collecting every problem on the way."""

import functools
import json
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vpbench.engine.task import Output
from vpbench.engine.worker import Failure
from vpbench.keys import digest
from vpbench.pipeline.entry import Entry, purifier_entry
from vpbench.pipeline.entry_files import EntryFiles
from vpbench.pipeline.inspection import ANSWER, Check, Inspect, Inspection, Listing, Traits
from vpbench.pipeline.machine import Machine
from vpbench.pipeline.spec import Blueprint, Spec
from vpbench.plugins.marks import FILE, SETUP
from vpbench.plugins.options import transform
from vpbench.plugins.registry import Address, locate, registered
from vpbench.problems import Problems, abridged, refuse, suggestion
from vpbench.protocol.document import Document


class Configurer:
    """`encoders` are the entries that options may name."""

    def __init__(
        self,
        document: Document,
        encoders: Mapping[str, Entry],
        machine: Machine,
        problems: Problems,
    ) -> None:
        self.document, self.encoders, self.problems = document, encoders, problems
        self.cache, self.run, self.gpu = machine.cache, machine.run, machine.device != "cpu"
        self.environment = _environment()
        # Many entries use the same plugin. Remembered for this run only, since files change.
        self.read_source = functools.cache(Address.source)
        self.registered = functools.cache(registered)
        self.files = EntryFiles(document, machine.cache, problems)

    def inspect(self, entries: Sequence[Entry]) -> None:
        """Finds each plugin, validates its options and resolves its paths."""
        found = []
        for entry in entries:
            with self.problems.collect(self.document.place(*entry.keys, "use")):
                found.append((entry, self._inspect_task(entry)))
        for (entry, task), result in zip(found, self.run([t for _, t in found]), strict=True):
            if isinstance(result, Failure):
                self._report(entry, result)
                continue
            entry.inspection = Inspection.model_validate_json((result.folder / ANSWER).read_bytes())
            known = len(self.problems)
            for keys, message in entry.inspection.faults:
                self.problems.add(message, self.document.place(*entry.keys, *keys))
            paths = self.files.find_paths(entry)
            self.files.find_programs(entry)
            for option, names in entry.inspection.encoders.items():
                for name in (name for name in names if name not in self.encoders):
                    message = f"`encoders` has no entry {name!r}.{suggestion(name, self.encoders)}"
                    self.problems.add(message, self.document.place(*entry.keys, option))
            if len(self.problems) == known:
                entry.spec = entry.unchecked = self._spec(entry, task, paths)
            entry.parts = {
                text: purifier_entry(json.loads(text), (*entry.keys, option, i))
                for option, texts in entry.inspection.parts.items()
                for i, text in enumerate(texts)
            }
        if parts := _parts(entries):
            self.inspect(parts)

    def check(self, entries: Sequence[Entry], listing: Listing | None) -> None:
        """Constructs each plugin, after the encoders that it names."""
        todo = [entry for entry in entries if entry.spec]
        while todo:
            pending = {entry.name for entry in todo if entry.kind == "encoder"}
            wave = [entry for entry in todo if pending.isdisjoint(entry.encoders)]
            if not wave:
                self.problems.add("encoders name each other", self.document.place(*todo[0].keys))
                for entry in todo:
                    entry.spec = None
                return
            todo = [entry for entry in todo if not pending.isdisjoint(entry.encoders)]
            self._check_wave(wave, listing)

    def _check_wave(self, entries: Sequence[Entry], listing: Listing | None) -> None:
        if held := _parts(entries):
            self._check_wave(held, listing)
        for part in (part for part in held if part.traits.learns):
            message = f"{part.name} learns from a system's output, so only an attacker can use it"
            self.problems.add(message, self.document.place(*part.keys))
            part.spec = None
        tasks = []
        for entry in entries:
            spec, entry.spec = entry.spec and entry.unchecked, None
            if not spec:
                continue
            encoders = {name: s for name in entry.encoders if (s := self.encoders[name].spec)}
            parts = {text: part.spec for text, part in entry.parts.items() if part.spec}
            if encoders.keys() == set(entry.encoders) and len(parts) == len(entry.parts):
                spec = replace(spec, encoders=encoders, parts=parts)
                tasks.append((entry, Check(spec, listing, self.environment)))
        for (entry, task), result in zip(tasks, self.run([t for _, t in tasks]), strict=True):
            if isinstance(result, Output):
                entry.traits = Traits.model_validate_json((result.folder / ANSWER).read_bytes())
                with self.problems.collect(self.document.place(*entry.keys)):
                    hashes = [(file.name, self.files.hash(file)) for file in entry.traits.files]
                    entry.file_hashes |= hashes
                    named = (*task.spec.encoders.values(), *task.spec.parts.values())
                    identity = digest(task.spec.identity, hashes, [s.identity for s in named])
                    declared = (*entry.traits.source_analyses, *entry.traits.target_analyses)
                    analyses = tuple(analysis.identity for analysis in declared)
                    marks = _marks(entry, task.spec)
                    blueprint = replace(task.spec.blueprint, marks=marks, analyses=analyses)
                    entry.spec = replace(task.spec, identity=identity, blueprint=blueprint)
            elif entry.kind == "anonymizer" and not result.problems:
                entry.broken = result.message
            else:
                self._report(entry, result)

    def _inspect_task(self, entry: Entry) -> Inspect:
        values = entry.values
        if not isinstance(values, dict) or not isinstance(values.get("use"), str):
            given = [key for key in values if key != "use"] if isinstance(values, dict) else []
            hint = suggestion("use", given, list_all=False, ask="Is it")
            raise refuse(f"{entry.name!r} needs `use: PLUGIN`.{hint}")
        keys = (*entry.keys, "use")
        roots = [self.document.folder(*keys), Path()]
        address = locate(
            entry.kind,
            values["use"],
            lambda p: self.document.find(p, *keys),
            roots,
            self.registered,
        )
        options = {key: value for key, value in values.items() if key != "use"}
        return Inspect(address, self.read_source(address), options, self.environment, entry.name)

    def _spec(self, entry: Entry, task: Inspect, paths: dict[str, Path]) -> Spec:
        inspection, options = entry.inspection, _portable_options(entry)
        address, files = task.address, task.source.files
        # Its own file stands apart, since two modules of one package may import all the same code.
        own = (address.kind, address.attribute, files[address.file])
        code = (own, sorted(files.values()), inspection.libraries)
        timeout = inspection.runner.get("timeout", math.inf if inspection.commands else None)
        folder = self.files.folder(entry)
        hashes = {path: entry.file_hashes[written] for written, path in paths.items()}
        blueprint = Blueprint(
            entry.name, address, task.source, task.options, paths, timeout, folder, hashes=hashes
        )
        identity = digest(code, options, *([entry.file_hashes] if inspection.commands else []))
        return Spec(identity, blueprint, self.gpu and "torch" in task.source.libraries)

    def _report(self, entry: Entry, failure: Failure) -> None:
        place = self.document.place(*entry.keys)
        for problem in abridged(failure.problems):
            self.problems.add(f"{entry.name}: {problem.message}", problem.place or place)
        if not failure.problems:
            self.problems.add(failure.message, place)


def _parts(entries: Sequence[Entry]) -> list[Entry]:
    return [part for entry in entries for part in entry.parts.values()]


def _portable_options(entry: Entry) -> dict[str, Any]:
    """With each path replaced by the hash of what it holds."""
    return entry.inspection.options | {
        name: transform(entry.inspection.options[name], lambda v: entry.file_hashes.get(v, v))
        for name in entry.inspection.paths
    }


def _marks(entry: Entry, spec: Spec) -> tuple[str, ...]:
    files = sorted(entry.file_hashes.values())
    inner = [mark for encoder in spec.encoders.values() for mark in encoder.blueprint.marks]
    setup = digest(spec.blueprint.address.attribute, _portable_options(entry), files, inner)
    inner = [mark for mark in inner if mark.startswith(FILE)]
    return (SETUP + setup, *(FILE + hashed for hashed in files + entry.weight_hashes), *inner)


def _environment() -> str:
    folders = filter(os.path.isdir, sys.path)
    installed = {name for f in folders for name in os.listdir(f) if name.endswith("-info")}
    return digest(sys.version, sorted(installed))
