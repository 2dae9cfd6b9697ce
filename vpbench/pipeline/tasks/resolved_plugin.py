"""A configured plugin as a value that tasks can hold, and how a worker constructs it."""

import importlib
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from vpbench.engine.task import Job, Output, Resources
from vpbench.keys import Keyed
from vpbench.pipeline.tasks.output_checks import ContractError
from vpbench.plugins.changes import LargeFolder, WatchedFile, check_recording, forget_files, rely_on
from vpbench.plugins.contracts import Encoder, Fittable, Plugin, analyses_of
from vpbench.plugins.cost_hint import CostHint
from vpbench.plugins.imports import watcher
from vpbench.plugins.inputs import Clip
from vpbench.plugins.mistakes import definition_of
from vpbench.plugins.options import (
    SHORTEST_TIMEOUT,
    CommandLine,
    Inline,
    Reference,
    default_timeout,
    leaves,
    options_of,
    transform,
    validate,
)
from vpbench.plugins.registry import KINDS, Address, load, run_file
from vpbench.plugins.source import Source

MOST_NAMED = 8  # utterances in a failure's message

P = TypeVar("P", bound=Plugin)
# The plugins that this process used last, by their key and device.
_loaded: LRUCache[tuple[str, ...], Plugin] = LRUCache(maxsize=3)


@dataclass(frozen=True)
class PluginFactory:
    """All that is needed to construct a plugin on this machine. None of it is in a cache key.

    Attributes:
        name: in the protocol.
        options: as the protocol gives them.
        paths: where each path, as written, was found.
        timeout: seconds for one call, if not the default.
        folder: that of the protocol.
        fingerprints: an encoder's; see plugins/fingerprints.py.
        analyses: the identity of each analysis that it declares.
        hashes: of the content of each path.
        guessed: the names and hashes of the files that each plain text among its options names.
        salts: for those of its files that once changed during a run; see plugins/changes.py.
        watched: its files as they were hashed, to notice a change during this run.
        large_folders: the same for folders with too many files to list.
        runs_program: whether an option of it is a `CommandLine`.
        cost_hint: its own.
        analysis_hints: those of its analyses, by identity.
    """

    name: str
    address: Address
    source: Source
    options: Mapping[str, Any]
    paths: Mapping[str, Path]
    timeout: float | None = None
    folder: Path = Path()
    fingerprints: tuple[str, ...] = ()
    analyses: tuple[str, ...] = ()
    hashes: Mapping[Path, str] = field(default_factory=dict)
    guessed: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)
    salts: tuple[str, ...] = ()
    watched: Mapping[str, WatchedFile] = field(default_factory=dict)
    large_folders: tuple[LargeFolder, ...] = ()
    runs_program: bool = False
    cost_hint: CostHint = field(default_factory=CostHint)
    analysis_hints: Mapping[str, CostHint] = field(default_factory=dict)


@dataclass(frozen=True)
class ResolvedPlugin(Keyed):
    """A plugin with its options, as a task holds it.

    Attributes:
        identity: a hash of its code, libraries, options and files.
        gpu: whether it runs on a GPU.
        encoders: the encoders that its options name.
        parts: the purifiers that its options set up.
        state: the output of its fit, once that is planned.
    """

    identity: str
    factory: PluginFactory = field(compare=False)
    gpu: bool = False
    encoders: Mapping[str, "ResolvedPlugin"] = field(default_factory=dict)
    parts: Mapping[str, "ResolvedPlugin"] = field(default_factory=dict)
    state: Output | None = None

    def resources(self, verb: str, seconds: float, size: float = 0) -> Resources:
        """What a task needs that runs this plugin, for about `seconds` and `size` bytes."""
        gpu = any(member.gpu for member in self._family)
        label = f"{verb} {self.factory.name}"
        return Resources(label, seconds, gpu, isolation=self._isolation, size=size)

    @contextmanager
    def working_on(self, job: Job, clips: Sequence[Clip]) -> Iterator[None]:
        """Names the utterances in any failure, and seeds code that ignores `clip.rng`."""
        seconds = sum(clip.utterance.seconds for clip in clips)
        limit = self.factory.timeout or default_timeout(seconds)
        ids = [clip.utterance.id for clip in clips]
        few = len(ids) <= MOST_NAMED
        doing = f"utterance {' or '.join(ids)}" if few else f"utterances {ids[0]} to {ids[-1]}"
        with job.step(doing, limit):
            seed_globals(clips[0]._seed)
            try:
                yield
            except ContractError as error:
                raise self._with_expected_form(error) from None
            for clip in clips:
                self._check_files_of(clip)

    def _with_expected_form(self, error: ContractError) -> ContractError:
        """A wrong value is noticed outside the plugin, so no traceback leads to its code."""
        address = self.factory.address
        where = definition_of(load(address))
        name = f"{address.attribute} ({where})" if where else address.attribute
        return ContractError(f"{error}. {name} must return {KINDS[address.kind].returns}")

    def _check_files_of(self, clip: Clip) -> None:
        """A plugin may read a recording by its path, which the clip does not notice."""
        for each in (clip, *(clip.target.clips if clip.target else ())):
            if each._hashed:
                check_recording(each._hashed, was_used=True)
        for member in self._family:
            for folder in member.factory.large_folders:
                folder.check(clip.utterance)

    def watch_files(self) -> None:
        """Has the present task notice a change to the plugin's files."""
        for member in self._family:
            rely_on(member.factory.watched)

    def loading(self, job: Job) -> AbstractContextManager[None]:
        """Names the step and sets its time limit while the plugin is constructed."""
        return job.step("loading", max(2 * SHORTEST_TIMEOUT, self.factory.timeout or 0))

    def plugin(self, kind: type[P], job: Job) -> P:
        """The constructed plugin, which this process keeps for its next shard."""
        # Two files with one content give one key, but only one of them may go on to change.
        files = [file for member in self._family for file in member.factory.watched]
        key = (self.key, job.device, *files)
        self.watch_files()
        if key not in _loaded:
            with self.loading(job):
                _loaded[key] = self.build(job.device)
        plugin = _loaded[key]
        assert isinstance(plugin, kind)
        prepare_torch(job.threads)
        return plugin

    def build(self, device: str) -> Plugin:
        """Constructs the plugin anew, and loads its fit."""
        factory = self.factory
        if not factory.source.unchanged():
            raise RuntimeError(f"the source of {factory.name} changed during the run; run again")
        watcher.expect(factory.source)
        rely_on(factory.watched)
        if "torch" in factory.source.libraries:
            importlib.import_module("torch")  # so that it is seeded, also if imported on first use
        target = load(factory.address)
        values = self._arguments(target, device)
        seed_globals(0)
        wrapper: Any = KINDS[factory.address.kind].wrapper
        plugin: Plugin = target(**values) if isinstance(target, type) else wrapper(target, values)

        # Set through vars, so that a plugin may be a frozen dataclass.
        vars(plugin)["device"] = device if self.gpu else "cpu"
        vars(plugin)["_given_encoders"] = leaves(values, Encoder)
        if isinstance(plugin, Encoder):
            vars(plugin).update(
                _features_key=self.identity,
                protocol_name=factory.name,
                fingerprints=factory.fingerprints,
            )
        for analysis, identity in zip(analyses_of(plugin), factory.analyses, strict=False):
            own_device = "cpu" if analysis.uses_gpu is False else plugin.device
            vars(analysis).update(_features_key=identity, device=own_device)
        if self.state and isinstance(plugin, Fittable):
            plugin.load(self.state.folder / "state")
        return plugin

    def _arguments(self, target: object, device: str) -> dict[str, Any]:
        """Its options as the plugin takes them, with encoders and purifiers constructed."""
        factory = self.factory

        def resolve(value: object) -> object:
            if isinstance(value, Reference):
                return self.encoders[value.name].build(device)
            if isinstance(value, Inline):
                return self.parts[value.text].build(device)
            if isinstance(value, CommandLine):
                return CommandLine(value.words, factory.folder)
            if isinstance(value, Path):
                return factory.paths[str(value)]
            return value

        options = options_of(factory.address.kind, target)
        values = validate(options, factory.options)
        own = {name: value for name, value in values.items() if not options[name].runner}
        return {name: transform(value, resolve) for name, value in own.items()}

    @cached_property
    def _isolation(self) -> str:
        """Loose files from two folders may both import a `model.py`, so they share no process.

        Nor does a plugin that runs a program, so that no other displaces it and ends the program.
        """
        roots = sorted({member.factory.address.root or "" for member in self._family} - {""})
        if not self.factory.address.module:
            roots.append(self.factory.address.file)
        if self.factory.runs_program:
            roots.append(self.identity)
        return ":".join(roots)

    @cached_property
    def _family(self) -> list["ResolvedPlugin"]:
        """Itself, and the encoders and purifiers within it at any depth."""
        family = [self]
        for member in (*self.encoders.values(), *self.parts.values()):
            family += member._family
        return family


def forget_plugins() -> None:
    """Leaves this process as if it had never loaded a plugin, for one that outlives a run."""
    _loaded.clear()
    run_file.cache_clear()
    watcher.stop()
    forget_files()


def encoders_within(plugin: Plugin) -> list[Encoder]:
    """The encoders that `build` gave to a plugin, and those that it gave to them."""
    found = []
    for encoder in vars(plugin)["_given_encoders"]:
        found += [encoder, *encoders_within(encoder)]
    return found


def seed_globals(seed: int) -> None:
    """Seeds the global random generators of Python, NumPy and torch."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**63)


def prepare_torch(threads: int) -> None:
    """Undoes what an earlier task may have left. A GPU multiplies in its faster format, TF32."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
        torch.backends.cuda.matmul.allow_tf32 = True
        torch.backends.cudnn.allow_tf32 = True
