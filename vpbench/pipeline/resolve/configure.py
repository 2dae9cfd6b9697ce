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
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.plugin_config import PluginConfig, purifier_config
from vpbench.pipeline.resolve.plugin_files import PluginFiles
from vpbench.pipeline.tasks.inspection import (
    ANSWER,
    Capabilities,
    Check,
    DataSplits,
    Inspect,
    Inspection,
)
from vpbench.pipeline.tasks.resolved_plugin import PluginFactory, ResolvedPlugin
from vpbench.plugins.fingerprints import FILE, SETUP
from vpbench.plugins.options import transform
from vpbench.plugins.registry import Address, locate, registered
from vpbench.problems import Problems, abridged, input_error, suggestion
from vpbench.protocol.document import Document


class Configurer:
    """`encoders` are the entries that options may name."""

    def __init__(
        self,
        document: Document,
        encoders: Mapping[str, PluginConfig],
        machine: Machine,
        problems: Problems,
    ) -> None:
        self.document, self.encoders, self.problems = document, encoders, problems
        self.cache, self.run, self.gpu = machine.cache, machine.run, machine.device != "cpu"
        self.environment = _environment()
        # Many entries use the same plugin. Remembered for this run only, since files change.
        self.read_source = functools.cache(Address.source)
        self.registered = functools.cache(registered)
        self.files = PluginFiles(document, machine.cache, problems)

    def inspect(self, configs: Sequence[PluginConfig]) -> None:
        """Finds each plugin, validates its options and resolves its paths."""
        found = []
        for config in configs:
            with self.problems.collect(self.document.location(*config.keys, "use")):
                found.append((config, self._inspect_task(config)))
        for (config, task), result in zip(found, self.run([t for _, t in found]), strict=True):
            if isinstance(result, Failure):
                self._report(config, result)
                continue
            config.inspection = Inspection.model_validate_json(
                (result.folder / ANSWER).read_bytes()
            )
            known = len(self.problems)
            for keys, message in config.inspection.errors:
                self.problems.add(message, self.document.location(*config.keys, *keys))
            paths = self.files.find_paths(config)
            self.files.find_programs(config)
            for option, names in config.inspection.encoders.items():
                for name in (name for name in names if name not in self.encoders):
                    message = f"`encoders` has no entry {name!r}.{suggestion(name, self.encoders)}"
                    self.problems.add(message, self.document.location(*config.keys, option))
            if len(self.problems) == known:
                config.resolved = config.unchecked = self._resolve(config, task, paths)
            config.parts = {
                text: purifier_config(json.loads(text), (*config.keys, option, i))
                for option, texts in config.inspection.parts.items()
                for i, text in enumerate(texts)
            }
        if parts := _parts(configs):
            self.inspect(parts)

    def check(self, configs: Sequence[PluginConfig], splits: DataSplits | None) -> None:
        """Constructs each plugin, after the encoders that it names."""
        todo = [config for config in configs if config.resolved]
        while todo:
            pending = {config.name for config in todo if config.kind == "encoder"}
            wave = [config for config in todo if pending.isdisjoint(config.encoders)]
            if not wave:
                self.problems.add("encoders name each other", self.document.location(*todo[0].keys))
                for config in todo:
                    config.resolved = None
                return
            todo = [config for config in todo if not pending.isdisjoint(config.encoders)]
            self._check_wave(wave, splits)

    def _check_wave(self, configs: Sequence[PluginConfig], splits: DataSplits | None) -> None:
        if held := _parts(configs):
            self._check_wave(held, splits)
        for part in (part for part in held if part.capabilities.learns):
            message = f"{part.name} learns from a system's output, so only an attacker can use it"
            self.problems.add(message, self.document.location(*part.keys))
            part.resolved = None
        tasks = []
        for config in configs:
            resolved, config.resolved = config.resolved and config.unchecked, None
            if not resolved:
                continue
            encoders = {name: s for name in config.encoders if (s := self.encoders[name].resolved)}
            parts = {text: part.resolved for text, part in config.parts.items() if part.resolved}
            if encoders.keys() == set(config.encoders) and len(parts) == len(config.parts):
                resolved = replace(resolved, encoders=encoders, parts=parts)
                tasks.append((config, Check(resolved, splits, self.environment)))
        for (config, task), result in zip(tasks, self.run([t for _, t in tasks]), strict=True):
            if isinstance(result, Output):
                config.capabilities = Capabilities.model_validate_json(
                    (result.folder / ANSWER).read_bytes()
                )
                with self.problems.collect(self.document.location(*config.keys)):
                    hashes = [
                        (file.name, self.files.hash(file)) for file in config.capabilities.files
                    ]
                    config.file_hashes |= hashes
                    named = (*task.resolved.encoders.values(), *task.resolved.parts.values())
                    identity = digest(task.resolved.identity, hashes, [s.identity for s in named])
                    declared = (
                        *config.capabilities.source_analyses,
                        *config.capabilities.target_analyses,
                    )
                    analyses = tuple(analysis.identity for analysis in declared)
                    fingerprints = _fingerprints(config, task.resolved)
                    factory = replace(
                        task.resolved.factory, fingerprints=fingerprints, analyses=analyses
                    )
                    config.resolved = replace(task.resolved, identity=identity, factory=factory)
            elif config.kind == "anonymizer" and not result.problems:
                config.broken = result.message
            else:
                self._report(config, result)

    def _inspect_task(self, config: PluginConfig) -> Inspect:
        values = config.values
        if not isinstance(values, dict) or not isinstance(values.get("use"), str):
            given = [key for key in values if key != "use"] if isinstance(values, dict) else []
            hint = suggestion("use", given, list_all=False, ask="Is it")
            raise input_error(f"{config.name!r} needs `use: PLUGIN`.{hint}")
        keys = (*config.keys, "use")
        roots = [self.document.folder(*keys), Path()]
        address = locate(
            config.kind,
            values["use"],
            lambda p: self.document.find(p, *keys),
            roots,
            self.registered,
        )
        options = {key: value for key, value in values.items() if key != "use"}
        return Inspect(address, self.read_source(address), options, self.environment, config.name)

    def _resolve(
        self, config: PluginConfig, task: Inspect, paths: dict[str, Path]
    ) -> ResolvedPlugin:
        inspection, options = config.inspection, _portable_options(config)
        address, files = task.address, task.source.files
        # Its own file stands apart, since two modules of one package may import all the same code.
        own = (address.kind, address.attribute, files[address.file])
        code = (own, sorted(files.values()), inspection.libraries)
        timeout = inspection.runner.get("timeout", math.inf if inspection.commands else None)
        folder = self.files.folder(config)
        hashes = {path: config.file_hashes[written] for written, path in paths.items()}
        factory = PluginFactory(
            config.name, address, task.source, task.options, paths, timeout, folder, hashes=hashes
        )
        identity = digest(code, options, *([config.file_hashes] if inspection.commands else []))
        return ResolvedPlugin(identity, factory, self.gpu and "torch" in task.source.libraries)

    def _report(self, config: PluginConfig, failure: Failure) -> None:
        location = self.document.location(*config.keys)
        for problem in abridged(failure.problems):
            self.problems.add(f"{config.name}: {problem.message}", problem.location or location)
        if not failure.problems:
            self.problems.add(failure.message, location)


def _parts(configs: Sequence[PluginConfig]) -> list[PluginConfig]:
    return [part for config in configs for part in config.parts.values()]


def _portable_options(config: PluginConfig) -> dict[str, Any]:
    """With each path replaced by the hash of what it holds."""
    return config.inspection.options | {
        name: transform(config.inspection.options[name], lambda v: config.file_hashes.get(v, v))
        for name in config.inspection.paths
    }


def _fingerprints(config: PluginConfig, resolved: ResolvedPlugin) -> tuple[str, ...]:
    files = sorted(config.file_hashes.values())
    inner = [
        fingerprint
        for encoder in resolved.encoders.values()
        for fingerprint in encoder.factory.fingerprints
    ]
    setup = digest(resolved.factory.address.attribute, _portable_options(config), files, inner)
    inner = [fingerprint for fingerprint in inner if fingerprint.startswith(FILE)]
    return (SETUP + setup, *(FILE + hashed for hashed in files + config.weight_hashes), *inner)


def _environment() -> str:
    folders = filter(os.path.isdir, sys.path)
    installed = {name for f in folders for name in os.listdir(f) if name.endswith("-info")}
    return digest(sys.version, sorted(installed))
