"""A configured plugin as a value that tasks can hold, and how a worker brings it to life."""

import importlib
import random
import sys
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vpbench.engine.task import Job, Output, Resources
from vpbench.keys import Keyed
from vpbench.plugins.contracts import Anonymizer, Encoder, Fittable, Plugin
from vpbench.plugins.inputs import Clip
from vpbench.plugins.options import (
    SHORTEST_TIMEOUT,
    CommandLine,
    Inline,
    Reference,
    default_timeout,
    options_of,
    transform,
    validate,
)
from vpbench.plugins.registry import KINDS, Address, load
from vpbench.plugins.source import Source

KEPT_LOADED = 3
MOST_NAMED = 8

P = TypeVar("P", bound=Plugin)
_loaded: OrderedDict[tuple[str, str], Plugin] = OrderedDict()


@dataclass(frozen=True)
class PluginFactory:
    """How to construct a plugin here. `paths` maps each path as written to where it was found.

    `folder` is that of the protocol. `fingerprints` are an encoder's; see plugins/marks.py.
    `analyses` has the identity of each that an anonymizer declares, and `hashes` each path's.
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


@dataclass(frozen=True)
class ResolvedPlugin(Keyed):
    """`identity` hashes the source, libraries, options and files. `state` is the fit's output.

    `encoders` and `parts` are the encoders and the purifiers that its options take.
    """

    identity: str
    factory: PluginFactory = field(compare=False)
    gpu: bool = False
    encoders: Mapping[str, "ResolvedPlugin"] = field(default_factory=dict)
    parts: Mapping[str, "ResolvedPlugin"] = field(default_factory=dict)
    state: Output | None = None

    def resources(self, verb: str, seconds: float, size: float = 0) -> Resources:
        label, gpu = f"{verb} {self.factory.name}", any(resolved.gpu for resolved in self._family)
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
            yield

    def loading(self, job: Job) -> AbstractContextManager[None]:
        return job.step("loading", max(2 * SHORTEST_TIMEOUT, self.factory.timeout or 0))

    def plugin(self, kind: type[P], job: Job) -> P:
        """The plugin, kept in this process for its next shard."""
        key = (self.key, job.device)
        if key not in _loaded:
            with self.loading(job):
                _loaded[key] = self.build(job.device)
        _loaded.move_to_end(key)
        while len(_loaded) > KEPT_LOADED:
            _loaded.popitem(last=False)
        plugin = _loaded[key]
        assert isinstance(plugin, kind)
        prepare_torch(job.threads)
        return plugin

    def build(self, device: str) -> Plugin:
        factory = self.factory
        if not factory.source.unchanged():
            raise RuntimeError(f"the source of {factory.name} changed during the run; run again")
        if "torch" in factory.source.libraries:
            importlib.import_module("torch")  # so that it is seeded, also if imported on first use

        def resolve(value: object) -> object:
            if isinstance(value, Reference):
                return self.encoders[value.name].build(device)
            if isinstance(value, CommandLine):
                return CommandLine(value.words, factory.folder)
            if isinstance(value, Inline):
                return self.parts[value.text].build(device)
            return factory.paths[str(value)] if isinstance(value, Path) else value

        target = load(factory.address)
        options = options_of(factory.address.kind, target)
        values = {
            name: transform(value, resolve)
            for name, value in validate(options, factory.options).items()
            if not options[name].runner
        }
        seed_globals(0)
        wrapper: Any = KINDS[factory.address.kind].wrapper
        plugin: Plugin = target(**values) if isinstance(target, type) else wrapper(target, values)
        # Not plain assignment, so that a plugin may be a frozen dataclass.
        vars(plugin)["device"] = device if self.gpu else "cpu"
        if isinstance(plugin, Encoder):
            vars(plugin).update(
                _features_key=self.identity,
                protocol_name=factory.name,
                fingerprints=factory.fingerprints,
            )
        if isinstance(plugin, Anonymizer):
            declared = (*plugin.source_analyses, *plugin.target_analyses)
            for analysis, identity in zip(declared, factory.analyses, strict=False):
                vars(analysis).update(_features_key=identity, device=plugin.device)
        if self.state and isinstance(plugin, Fittable):
            plugin.load(self.state.folder / "state")
        return plugin

    @cached_property
    def _isolation(self) -> str:
        """Loose files from two folders may both import a `model.py`, so they share no process."""
        roots = sorted({resolved.factory.address.root or "" for resolved in self._family} - {""})
        address = self.factory.address
        return ":".join(roots + ([] if address.module else [address.file]))

    @cached_property
    def _family(self) -> list["ResolvedPlugin"]:
        held = (*self.encoders.values(), *self.parts.values())
        return [self, *(resolved for member in held for resolved in member._family)]


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**63)


def prepare_torch(threads: int) -> None:
    """Undoes what an earlier task may have left: importing SpeechBrain switches TF32 on."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
