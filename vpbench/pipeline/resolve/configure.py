"""From a protocol's entries to configured plugins, collecting every problem on the way."""

import functools
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vpbench.engine.task import Output
from vpbench.engine.worker import Failure
from vpbench.keys import digest
from vpbench.pipeline.resolve.file_hashes import Hashed
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.plugin_config import PluginConfig, purifier_config
from vpbench.pipeline.resolve.plugin_files import FoundFiles, PluginFiles
from vpbench.pipeline.tasks.inspection import (
    ANSWER,
    Capabilities,
    Check,
    DataSplits,
    Inspect,
    Inspection,
)
from vpbench.pipeline.tasks.resolved_plugin import PluginFactory, ResolvedPlugin
from vpbench.plugins.fingerprints import FILE, setup_fingerprints
from vpbench.plugins.imports import with_late_imports
from vpbench.plugins.options import transform
from vpbench.plugins.registry import Address, locate, registered
from vpbench.plugins.source import Source
from vpbench.plugins.syntax import read_syntax
from vpbench.plugins.validation import Keys
from vpbench.problems import Problems, abridged, input_error, suggestion
from vpbench.protocol.document import Document

#: Entries by where they stand in the protocol.
Configs = dict[Keys, PluginConfig]


class Configurer:
    """Inspects and checks the plugins of one protocol. What is wrong goes to `problems`.

    Each step takes many entries at once, so that the workers can share them.
    """

    def __init__(
        self, document: Document, encoder_names: Iterable[str], machine: Machine, problems: Problems
    ) -> None:
        self.document, self.encoder_names, self.problems = document, list(encoder_names), problems
        self.run, self.gpu = machine.run, machine.device != "cpu"
        self.environment = _environment()
        self.import_notes = machine.graph.store.imports
        # Many entries use the same plugin. Remembered for this run only, since files change.
        self.read_source = functools.cache(self._read_source)
        self.registered = functools.cache(registered)
        self.files = PluginFiles(document, machine.cache, problems)

    def inspect(self, configs: Iterable[PluginConfig]) -> Configs:
        """Finds each plugin, validates its options, and finds its files and its purifiers."""
        done = {config.keys: config for config in configs}
        tasks = {}
        for keys, config in done.items():
            with self.problems.collect(self.document.location(*keys, "use")):
                tasks[keys] = self._inspect_task(config)
        for keys, result in zip(tasks, self.run(list(tasks.values())), strict=True):
            if isinstance(result, Failure):
                self._report(done[keys], result)
            else:
                done[keys] = self._inspected(done[keys], tasks[keys], result)
        if nested := _nested(done.values()):
            inspected = self.inspect(nested)
            done = {keys: _with_nested(config, inspected) for keys, config in done.items()}
        return done

    def check_encoders(
        self, encoders: Mapping[str, PluginConfig], splits: DataSplits | None
    ) -> dict[str, PluginConfig]:
        """Checks the inspected encoders, each after those that it names."""
        checked: dict[str, PluginConfig] = {}
        while waiting := {name for name in encoders if name not in checked}:
            left = [config for name, config in encoders.items() if name in waiting]
            ready = [config for config in left if waiting.isdisjoint(config.encoders)]
            if ready:
                done = list(self.check(ready, checked, splits).values())
            else:
                self.problems.add("encoders name each other", self.document.location(*left[0].keys))
                done = [replace(config, resolved=None) for config in left]
            checked |= {config.name: config for config in done}
        return {name: checked[name] for name in encoders}

    def check(
        self,
        configs: Iterable[PluginConfig],
        encoders: Mapping[str, PluginConfig],
        splits: DataSplits | None,
    ) -> Configs:
        """Constructs each inspected plugin, lets it object to the data, and learns what it can do.

        Args:
            configs: as `inspect` returned them.
            encoders: the checked encoders that they may name.
            splits: the data, or None if that has errors itself.
        """
        done = {config.keys: config for config in configs}
        if nested := _nested(done.values()):
            checked = self.check(nested, encoders, splits)
            done = {keys: _with_nested(config, checked) for keys, config in done.items()}
        tasks = {}
        for keys, config in done.items():
            if resolved := self._with_members(config, encoders):
                tasks[keys] = Check(resolved, splits, self.environment)
            done[keys] = replace(config, resolved=None)
        for keys, result in zip(tasks, self.run(list(tasks.values())), strict=True):
            if isinstance(result, Output):
                with self.problems.collect(self.document.location(*keys)):
                    done[keys] = self._checked(done[keys], tasks[keys], result)
            elif done[keys].kind == "anonymizer" and not result.problems:
                done[keys] = replace(done[keys], broken=result.message)
            else:
                self._report(done[keys], result)
        return done

    def _read_source(self, address: Address, inherited: tuple[str, ...] = ()) -> Source:
        return with_late_imports(address.source(inherited), self.import_notes)

    def _inspect_task(self, config: PluginConfig) -> Inspect:
        values = config.values
        if not isinstance(values, dict) or not isinstance(values.get("use"), str):
            given = [key for key in values if key != "use"] if isinstance(values, dict) else []
            hint = suggestion("use", given, list_all=False, ask="Is it")
            raise input_error(f"{config.name!r} needs `use: PLUGIN`.{hint}")
        keys = (*config.keys, "use")

        def find(path: str) -> Path:
            return self.document.find(path, *keys)

        roots = [self.document.folder(*keys), Path()]
        address = locate(config.kind, values["use"], find, roots, self.registered)
        options = {key: value for key, value in values.items() if key != "use"}
        return Inspect(address, self.read_source(address), options, self.environment, config.name)

    def _inspected(self, config: PluginConfig, task: Inspect, output: Output) -> PluginConfig:
        inspection = Inspection.model_validate_json((output.folder / ANSWER).read_bytes())
        problems_before = len(self.problems)
        for keys, message in inspection.errors:
            self.problems.add(message, self.document.location(*config.keys, *keys))
        for option, names in inspection.encoders.items():
            for name in names:
                if name not in self.encoder_names:
                    hint = suggestion(name, self.encoder_names)
                    location = self.document.location(*config.keys, option)
                    self.problems.add(f"`encoders` has no entry {name!r}.{hint}", location)
        for message in inspection.warnings:
            self.files.warn(config.keys, message)
        files = self.files.find(config.keys, inspection, task.address)
        parts = {}
        for option, texts in inspection.parts.items():
            for i, text in enumerate(texts):
                parts[text] = purifier_config(json.loads(text), (*config.keys, option, i))
        purifiers = tuple(
            purifier_config(value, (*config.keys, "purify", i))
            for i, value in enumerate(inspection.runner.purify)
        )
        config = replace(
            config,
            inspection=inspection,
            file_hashes=files.hashes,
            weight_hashes=tuple(files.weight_hashes),
            guessed_inputs=tuple(sorted(files.guessed_inputs)),
            parts=parts,
            purifiers=purifiers,
        )
        if len(self.problems) > problems_before:
            return config
        return replace(config, resolved=self._resolve(config, task, files))

    def _resolve(self, config: PluginConfig, task: Inspect, files: FoundFiles) -> ResolvedPlugin:
        inspection, address = config.inspection, task.address
        source = task.source
        if inspection.inherited:
            source = self.read_source(address, inspection.inherited)
        # Its own file stands apart, since two modules of one package may import all the same code.
        own = (address.kind, address.attribute, source.files[address.file])
        salts = self.files.hasher.salts(files.watched)
        identity = digest(
            own,
            source.whole_hash,
            inspection.libraries,
            _portable_options(config),
            files.hashes if inspection.commands else None,
            files.guessed,
            salts,
        )
        keeps_time = inspection.commands and "timeout" in inspection.options  # see CommandLine
        factory = PluginFactory(
            name=config.name,
            address=address,
            source=source,
            options=task.options,
            paths=files.paths,
            timeout=math.inf if keeps_time else inspection.runner.timeout,
            folder=files.folder,
            hashes={path: files.hashes[written] for written, path in files.paths.items()},
            guessed=files.guessed,
            salts=tuple(salts),
            watched=files.watched.files,
            large_folders=tuple(files.watched.large_folders),
            runs_program=bool(inspection.commands),
        )
        return ResolvedPlugin(identity, factory)

    def _with_members(
        self, config: PluginConfig, encoders: Mapping[str, PluginConfig]
    ) -> ResolvedPlugin | None:
        """The plugin with its encoders and purifiers, or None if any of them has a problem."""
        resolved_encoders, resolved_parts = {}, {}
        for text, part in config.parts.items():
            if part.capabilities.learns:
                reason = "learns from a system's output, so only an attacker can use it"
                self.problems.add(f"{part.name} {reason}", self.document.location(*part.keys))
            elif part.resolved:
                resolved_parts[text] = part.resolved
        for name in config.encoders:
            resolved = encoders[name].resolved if name in encoders else None
            if resolved is None:
                return None
            resolved_encoders[name] = resolved
        if config.resolved is None or len(resolved_parts) < len(config.parts):
            return None
        return replace(config.resolved, encoders=resolved_encoders, parts=resolved_parts)

    def _checked(self, config: PluginConfig, task: Check, output: Output) -> PluginConfig:
        resolved = task.resolved
        capabilities = Capabilities.model_validate_json((output.folder / ANSWER).read_bytes())
        listed = Hashed()
        hashes = [(file.name, self.files.hasher.hash(file, listed)) for file in capabilities.files]
        config = replace(config, file_hashes={**config.file_hashes, **dict(hashes)})
        members = (*resolved.encoders.values(), *resolved.parts.values())
        salts = self.files.hasher.salts(listed)
        identity = digest(resolved.identity, hashes, [each.identity for each in members], salts)
        if task.splits and (labels := _labels_read(task.splits, resolved, capabilities)):
            identity = digest(identity, labels)

        gpu = self._gets_gpu(capabilities.uses_gpu, "torch" in resolved.factory.source.libraries)
        analyses = (*capabilities.source_analyses, *capabilities.target_analyses)
        gpu_analyses = frozenset(
            analysis.identity
            for analysis in analyses
            if self._gets_gpu(analysis.uses_gpu, gpu and analysis.uses_torch)
        )
        factory = replace(
            resolved.factory,
            fingerprints=_fingerprints(config, resolved),
            analyses=tuple(analysis.identity for analysis in analyses),
            cost_hint=capabilities.cost_hint,
            analysis_hints=capabilities.analysis_hints,
            watched={**resolved.factory.watched, **listed.files},
            large_folders=(*resolved.factory.large_folders, *listed.large_folders),
        )
        resolved = replace(resolved, identity=identity, factory=factory, gpu=gpu)
        return replace(
            config, capabilities=capabilities, resolved=resolved, gpu_analyses=gpu_analyses
        )

    def _gets_gpu(self, declared: bool | None, guess: bool) -> bool:
        return self.gpu and (guess if declared is None else declared)

    def _report(self, config: PluginConfig, failure: Failure) -> None:
        location = self.document.location(*config.keys)
        for problem in abridged(failure.problems):
            self.problems.add(f"{config.name}: {problem.message}", problem.location or location)
        if not failure.problems:
            self.problems.add(failure.message, location)


def _labels_read(splits: DataSplits, resolved: ResolvedPlugin, found: Capabilities) -> str:
    """A hash of the labels that it declares, or of all if its code seems to read some anyway."""
    files = resolved.factory.source.files
    if found.needs_labels:
        return splits.labels_hash(found.needs_labels)
    if any(read_syntax(Path(file)).names_labels for file in files):
        return splits.labels_hash()
    return ""


def _nested(configs: Iterable[PluginConfig]) -> list[PluginConfig]:
    """The purifiers that are written within those entries."""
    return [each for config in configs for each in (*config.parts.values(), *config.purifiers)]


def _with_nested(config: PluginConfig, updated: Configs) -> PluginConfig:
    parts = {text: updated[part.keys] for text, part in config.parts.items()}
    purifiers = tuple(updated[purifier.keys] for purifier in config.purifiers)
    return replace(config, parts=parts, purifiers=purifiers)


def _portable_options(config: PluginConfig) -> dict[str, Any]:
    """Its options, with each path replaced by the hash of what it holds."""
    options = dict(config.inspection.options)
    for name in config.inspection.paths:
        options[name] = transform(options[name], lambda value: config.file_hashes.get(value, value))
    return options


def _fingerprints(config: PluginConfig, resolved: ResolvedPlugin) -> tuple[str, ...]:
    """An encoder's fingerprints: those of its set-up first, and then those of its files."""
    files = sorted(config.file_hashes.values())
    inner, inner_files = [], []
    for encoder in resolved.encoders.values():
        fingerprints = encoder.factory.fingerprints
        of_files = [each for each in fingerprints if each.startswith(FILE)]
        inner += [fingerprints[0], *of_files]
        inner_files += of_files
    name, at_default = resolved.factory.address.attribute, config.inspection.at_default
    setups = setup_fingerprints(name, _portable_options(config), at_default, files, inner)
    return (*setups, *(FILE + hashed for hashed in (*files, *config.weight_hashes)), *inner_files)


def _environment() -> str:
    """A hash that changes whenever a package is installed, upgraded or removed."""
    folders = filter(os.path.isdir, sys.path)
    installed = {name for f in folders for name in os.listdir(f) if name.endswith("-info")}
    return digest(sys.version, sorted(installed))
