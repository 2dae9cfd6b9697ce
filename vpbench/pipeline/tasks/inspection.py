"""The two tasks that question a plugin before any work.

They run in workers and are cached, so the driver never imports a plugin: a finished protocol
starts fast, and a plugin that crashes on import takes nothing else with it.
"""

import dataclasses
import json
import traceback
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic_core import to_jsonable_python

from vpbench.engine.task import Job, Resources, Task
from vpbench.keys import Keyed, digest
from vpbench.pipeline.tasks.analysis import Declared, declare
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.plugins.contracts import Anonymizer, Attacker, Encoder, Fittable, Fusion
from vpbench.plugins.hub import Hub
from vpbench.plugins.inputs import Data
from vpbench.plugins.options import (
    SHORTEST_TIMEOUT,
    CommandLine,
    Inline,
    Option,
    PathPattern,
    Reference,
    leaves,
    model_of,
    options_of,
    transform,
    validate,
)
from vpbench.plugins.registry import Address, load
from vpbench.plugins.source import Source
from vpbench.plugins.validation import Keys, findings
from vpbench.problems import InputError, Problem, SourceLocation, input_error

ANSWER = "answer.json"


class Inspection(BaseModel):
    """`options` has the defaults filled in. From `paths` to `commands`, each is by option."""

    errors: list[tuple[Keys, str]] = []
    options: dict[str, Any] = {}
    runner: dict[str, Any] = {}
    paths: dict[str, list[str]] = {}
    hubs: dict[str, Hub] = {}
    patterns: list[str] = []
    encoders: dict[str, list[str]] = {}
    parts: dict[str, list[str]] = {}
    commands: dict[str, list[str]] = {}
    libraries: dict[str, str] = {}


class Capabilities(BaseModel):
    """What the planner must know of a constructed plugin; see plugins/contracts.py."""

    variant: str = ""
    files: list[Path] = []
    learns: bool = False
    parallel_fit: bool = False
    supports_ddp: bool = False
    converts: bool = False
    fits_on_targets: bool = False
    names_targets: bool = False
    changes_voice: bool = False
    covers_train: bool = True
    exports: str = ""
    source_analyses: list[Declared] = []
    target_analyses: list[Declared] = []
    fingerprints: list[str] = []
    has_features: bool = False
    trains_on: str = ""
    needs_targets: bool = False
    fuses: bool = False

    @property
    def needs_speech(self) -> bool:
        """Whether it is fitted on `data.train`, or as an anonymizer on `data.fit`."""
        return self.fuses or (self.learns and not self.fits_on_targets)


@dataclass(frozen=True)
class Inspect(Task):
    """Imports a plugin and validates its options. `environment` changes with any installation."""

    address: Address
    source: Source
    options: Mapping[str, Any]
    environment: str
    name: str = field(compare=False)

    stage: ClassVar[str] = "check"
    version: ClassVar[int] = 3

    @property
    def resources(self) -> Resources:
        isolation = self.address.file if self.address.root else ""
        return Resources(f"importing {self.name}", 1.0, isolation=isolation)

    def run(self, job: Job) -> None:
        with job.step("", SHORTEST_TIMEOUT):
            options = import_options(self.address, self.source)
        answer = Inspection(libraries=self.source.versions())
        try:
            values = validate(options, self.options)
        except ValidationError as error:
            answer.errors = list(findings(error, model_of(options), self.options, "option"))
            values = self._good_values(options)
        for name, value in values.items():
            (answer.runner if options[name].runner else answer.options)[name] = _plain(value)
            if paths := leaves(value, Path):
                answer.paths[name] = list(map(str, paths))
            if hub := _hub_in(options[name].annotation):
                answer.hubs[name] = hub
            if options[name].annotation == PathPattern:
                answer.patterns.append(name)
            if references := leaves(value, Reference):
                answer.encoders[name] = [reference.name for reference in references]
            if isinstance(value, CommandLine):
                answer.commands[name] = list(value.words)
            if parts := leaves(value, Inline):
                answer.parts[name] = [part.text for part in parts]
        (job.folder / ANSWER).write_text(answer.model_dump_json(), encoding="utf-8")

    def _good_values(self, options: Mapping[str, Option]) -> dict[str, Any]:
        """So that a wrong path is reported together with a wrong number beside it."""
        values: dict[str, Any] = {}
        for name in self.options.keys() & options.keys():
            try:
                values |= validate({name: options[name]}, {name: self.options[name]})
            except ValidationError:
                continue
        return values


@dataclass(frozen=True)
class DataSplits(Keyed):
    data: Data

    is_plain: ClassVar[bool] = True

    @cached_property
    def key(self) -> str:
        """`fit` is most often `train` itself, which is slow to hash twice."""
        is_train = self.data.fit is self.data.train
        return digest(is_train, dataclasses.replace(self.data, fit=()) if is_train else self.data)


@dataclass(frozen=True)
class Check(Task):
    """Constructs a plugin and lets it object to the data, unless the data has faults itself."""

    resolved: ResolvedPlugin
    splits: DataSplits | None
    environment: str

    stage: ClassVar[str] = "check"
    version: ClassVar[int] = 6

    @property
    def resources(self) -> Resources:
        return dataclasses.replace(self.resolved.resources("checking", 1.0), gpu=False)

    def run(self, job: Job) -> None:
        data = self.splits.data if self.splits else Data()
        with self.resolved.loading(job):
            try:
                plugin = self.resolved.build("cpu")
                files = list(plugin.files())
            except ValueError as error:
                raise input_error(str(error)) from None
        if self.splits and (objections := plugin.check(data)):
            raise InputError(*map(Problem, objections))
        capabilities = Capabilities(
            variant=plugin.variant, files=files, fuses=isinstance(plugin, Fusion)
        )
        if isinstance(plugin, Fittable):
            capabilities.learns, capabilities.parallel_fit = plugin.learns, plugin.parallel_fit
            capabilities.supports_ddp = plugin.supports_ddp
        if isinstance(plugin, Anonymizer):
            capabilities.converts, capabilities.names_targets = (
                plugin.converts,
                plugin.names_targets,
            )
            capabilities.fits_on_targets = plugin.converts and plugin.fits_on_targets
            declared = plugin.changes_voice
            has_targets = plugin.converts or plugin.names_targets
            capabilities.changes_voice = has_targets if declared is None else declared
            capabilities.exports, capabilities.fingerprints = (
                plugin.exports,
                list(plugin.fingerprints),
            )
            factory = self.resolved.factory
            capabilities.source_analyses = [declare(a, factory) for a in plugin.source_analyses]
            capabilities.target_analyses = [declare(a, factory) for a in plugin.target_analyses]
            capabilities.covers_train = not data.train or plugin.covers(data.train)
        if isinstance(plugin, Encoder):
            capabilities.has_features = plugin.has_features
        if isinstance(plugin, Attacker):
            capabilities.trains_on = plugin.trains_on if plugin.learns else ""
            capabilities.needs_targets = plugin.needs_targets
        (job.folder / ANSWER).write_text(capabilities.model_dump_json(), encoding="utf-8")


def import_options(address: Address, source: Source) -> dict[str, Option]:
    """Raises InputError, with the plugin's own file and line, if it cannot be imported."""
    try:
        options = options_of(address.kind, load(address))
        model_of(options)
    except InputError:
        raise
    except PydanticUserError as error:
        reason = error.message.partition(". ")[0]
        raise input_error(f"an option's type cannot be read from YAML: {reason}") from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        locations = [
            SourceLocation(f.filename, f.lineno) for f in frames if f.filename in source.files
        ]
        message = f"importing {address.attribute} failed: {type(error).__name__}: {error}"
        raise input_error(message, locations[-1] if locations else None) from None
    return options


def _plain(value: object) -> Any:
    def leaf(item: object) -> object:
        if isinstance(item, BaseModel):  # its plugin may fill what is unset from a preset
            return item.model_dump(exclude_unset=True)
        if isinstance(item, CommandLine):
            return item.words
        if isinstance(item, Inline):
            return json.loads(item.text)
        return item.name if isinstance(item, Reference) else item

    named = transform(value, leaf)
    return to_jsonable_python(named, inf_nan_mode="strings", fallback=lambda o: type(o).__name__)


def _hub_in(annotation: object) -> Hub | None:
    if isinstance(annotation, Hub):
        return annotation
    return next(filter(None, map(_hub_in, typing.get_args(annotation))), None)
