"""The two tasks that question a plugin before any work.

They run in workers and are cached, so the driver never imports a plugin: a finished protocol
starts fast, and a plugin that crashes on import takes nothing else with it.
"""

import dataclasses
import json
import traceback
import typing
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic_core import to_jsonable_python

from vpbench.data.labels import labels_hash
from vpbench.engine.task import Job, Resources, Task
from vpbench.keys import Keyed, digest
from vpbench.pipeline.tasks.analysis import DeclaredAnalysis, declare
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.plugins.contracts import (
    Anonymizer,
    Attacker,
    AttributeAttacker,
    Encoder,
    Fittable,
    Fusion,
    Metric,
    Plugin,
    UtilityMetric,
    analyses_of,
)
from vpbench.plugins.cost_hint import CostHint, hint_of
from vpbench.plugins.evaluation_clips import knows_errors
from vpbench.plugins.hub import Hub
from vpbench.plugins.imports import watcher
from vpbench.plugins.inputs import Data
from vpbench.plugins.mistakes import signature_errors
from vpbench.plugins.options import (
    REQUIRED,
    SHORTEST_TIMEOUT,
    CommandLine,
    Inline,
    Option,
    PathPattern,
    Reference,
    RunnerOptions,
    leaves,
    model_of,
    options_of,
    transform,
    validate,
)
from vpbench.plugins.registry import KINDS, Address, load
from vpbench.plugins.source import Source, is_tool_code
from vpbench.plugins.validation import Keys, findings
from vpbench.problems import InputError, Problem, SourceLocation, input_error

ANSWER = "answer.json"


class Inspection(BaseModel):
    """What importing a plugin and validating its options found.

    Attributes:
        errors: each bad option's keys and message.
        warnings: what the plugin's own validators warned of.
        options: its own, with the defaults filled in.
        runner: the options that the runner acts on.
        at_default: the options of both kinds that have their default values.
        paths: by option, the paths as written.
        hubs: the options whose path may be a hub id.
        patterns: the options whose path may hold a *.
        encoders: by option, the names of encoders.
        parts: by option, the entries of purifiers, as JSON.
        commands: by option, a program and its arguments.
        libraries: the version of each library that it imports.
        revision: the one that it declares, if any.
        inherited: the modules of vpbench's public tools that define its base classes.
    """

    errors: list[tuple[Keys, str]] = []
    warnings: list[str] = []
    options: dict[str, Any] = {}
    runner: RunnerOptions = RunnerOptions()
    at_default: list[str] = []
    paths: dict[str, list[str]] = {}
    hubs: dict[str, Hub] = {}
    patterns: list[str] = []
    encoders: dict[str, list[str]] = {}
    parts: dict[str, list[str]] = {}
    commands: dict[str, list[str]] = {}
    libraries: dict[str, str] = {}
    revision: int | None = None
    inherited: tuple[str, ...] = ()


class Capabilities(BaseModel):
    """What the planner must know of a constructed plugin. plugins/contracts.py explains each."""

    variant: str = ""
    files: list[Path] = []
    uses_gpu: bool | None = None
    learns: bool = False
    parallel_fit: bool = False
    supports_ddp: bool = False
    converts: bool = False
    fits_on_targets: bool = False
    names_targets: bool = False
    changes_voice: bool = False
    covers_train: bool = True
    can_be_run: bool = True
    exports: str = ""
    source_analyses: list[DeclaredAnalysis] = []
    target_analyses: list[DeclaredAnalysis] = []
    fingerprints: list[str] = []
    has_features: bool = False
    knows: list[str] = []
    trains_on: str = ""
    needs_targets: bool = False
    is_floor: bool = False
    fuses: bool = False
    needs_labels: list[str] = []
    label: str = ""
    outputs: dict[str, Metric] = {}
    cost_hint: CostHint = CostHint()
    analysis_hints: dict[str, CostHint] = {}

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
    version: ClassVar[int] = 7

    @property
    def resources(self) -> Resources:
        isolation = self.address.file if self.address.root else ""
        return Resources(f"importing {self.name}", 1.0, isolation=isolation)

    def run(self, job: Job) -> None:
        watcher.expect(self.source)
        with job.step("", SHORTEST_TIMEOUT):
            options = import_options(self.address, self.source)
        plugin = load(self.address)
        inherited = _inherited_modules(plugin)
        errors = []
        try:
            with warnings.catch_warnings(record=True, action="always") as warned:
                values = validate(options, self.options)
        except ValidationError as error:
            errors = list(findings(error, model_of(options), self.options, "option"))
            errors = [(keys, self._explained(text, plugin, options)) for keys, text in errors]
            values = self._good_values(options)
        runner = {name: value for name, value in values.items() if options[name].runner}
        answer = Inspection(
            errors=errors,
            warnings=[str(each.message) for each in warned if each.filename in self.source.files],
            options={name: _plain(value) for name, value in values.items() if name not in runner},
            runner=RunnerOptions(**runner),
            at_default=[name for name in values if _is_default(values[name], options[name])],
            libraries=self.address.source(inherited).versions(),
            revision=_declared_revision(plugin, options),
            inherited=inherited,
            **_references(values, options),
        )
        # Without the unset fields, so that `runner` still tells which keys this plugin takes.
        (job.folder / ANSWER).write_text(answer.model_dump_json(exclude_unset=True), "utf-8")

    def _explained(self, error: str, plugin: object, options: Mapping[str, Option]) -> str:
        """Adds the expected form to the message of an unknown option, or of a missing one."""
        name, wrapper = self.address.attribute, KINDS[self.address.kind].wrapper
        if error.startswith("unknown option") and "Did you mean" not in error:
            own = [key for key, option in options.items() if not option.runner]
            return f"{error} The options of {name} itself: {', '.join(own) or 'none'}."
        if error.endswith("is required") and wrapper and not isinstance(plugin, type):
            return f"{error}. Give it in the protocol, or {wrapper.form(name)}"
        return error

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
    """The protocol's utterances as a task's field, hashed once for all the plugins."""

    data: Data

    is_plain: ClassVar[bool] = True

    @cached_property
    def key(self) -> str:
        """`fit` is most often `train` itself, which is slow to hash twice."""
        is_train = self.data.fit is self.data.train
        data = dataclasses.replace(self.data, fit=()) if is_train else self.data
        return digest(is_train, data, self.labels_hash())

    def labels_hash(self, names: Sequence[str] | None = None) -> str:
        """A hash of those labels, or of all, since the utterances' own hashes leave them out."""
        return labels_hash(chain(*vars(self.data).values()), names)


@dataclass(frozen=True)
class Check(Task):
    """Constructs a plugin and lets it object to the data, unless the data has errors itself."""

    resolved: ResolvedPlugin
    splits: DataSplits | None
    environment: str

    stage: ClassVar[str] = "check"
    version: ClassVar[int] = 10

    @property
    def resources(self) -> Resources:
        return dataclasses.replace(self.resolved.resources("checking", 1.0), gpu=False)

    def run(self, job: Job) -> None:
        data = self.splits.data if self.splits else Data()
        with self.resolved.loading(job):
            try:
                plugin = self.resolved.build("cpu")
                if errors := list(signature_errors(plugin)):
                    raise InputError(*map(Problem, errors))
                files = list(plugin.files())
            except ValueError as error:
                raise input_error(str(error)) from None
        objections = []
        if isinstance(plugin, Attacker | Encoder):
            objections += knows_errors(plugin.knows)
        if self.splits:
            objections += plugin.check(data) or ()
        if objections:
            raise InputError(*map(Problem, objections))
        capabilities = self._capabilities(plugin, data)
        capabilities.files = list(map(Path, files))
        if self.splits:  # or `check` was skipped, and a hint may read a model that is not there
            capabilities.cost_hint = hint_of(plugin)
            declared = (*capabilities.source_analyses, *capabilities.target_analyses)
            for each, analysis in zip(declared, analyses_of(plugin), strict=True):
                capabilities.analysis_hints[each.identity] = hint_of(analysis)
        (job.folder / ANSWER).write_text(capabilities.model_dump_json(), encoding="utf-8")

    def _capabilities(self, plugin: Plugin, data: Data) -> Capabilities:
        found = Capabilities(variant=plugin.variant, fuses=isinstance(plugin, Fusion))
        factory = self.resolved.factory
        if plugin.uses_gpu is not None:
            found.uses_gpu = bool(plugin.uses_gpu)
        if isinstance(plugin.needs_labels, list | tuple):
            found.needs_labels = list(plugin.needs_labels)
        if isinstance(plugin, UtilityMetric) and isinstance(plugin.outputs, Mapping):
            found.outputs = {k: v for k, v in plugin.outputs.items() if isinstance(v, Metric)}
        if isinstance(plugin, AttributeAttacker):
            if not isinstance(getattr(plugin, "label", None), str):
                raise input_error('it must say what it infers, as in `label = "gender"`')
            found.label, found.needs_labels = plugin.label, [plugin.label, *found.needs_labels]
            found.trains_on = "anonymized" if plugin.learns else ""
        if isinstance(plugin, Fittable):
            found.learns, found.parallel_fit = plugin.learns, plugin.parallel_fit
            found.supports_ddp = plugin.supports_ddp
        if isinstance(plugin, Anonymizer):
            found.converts, found.names_targets = plugin.converts, plugin.names_targets
            found.fits_on_targets = plugin.converts and plugin.fits_on_targets
            found.changes_voice = plugin.converts or plugin.names_targets
            if plugin.changes_voice is not None:
                found.changes_voice = plugin.changes_voice
            found.exports, found.fingerprints = plugin.exports, list(plugin.fingerprints)
            found.source_analyses = [declare(each, factory) for each in plugin.source_analyses]
            found.target_analyses = [declare(each, factory) for each in plugin.target_analyses]
            found.can_be_run = plugin.can_be_run
            found.covers_train = not data.train or plugin.covers(data.train)
        if isinstance(plugin, Attacker | Encoder):
            found.knows = sorted(plugin.knows or ())
        if isinstance(plugin, Encoder):
            found.has_features = plugin.has_features
            found.source_analyses = [declare(each, factory) for each in analyses_of(plugin)]
        if isinstance(plugin, Attacker):
            found.trains_on = plugin.trains_on if plugin.learns else ""
            found.needs_targets, found.is_floor = plugin.needs_targets, plugin.is_floor
            found.source_analyses = [declare(each, factory) for each in analyses_of(plugin)]
        return found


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


def _inherited_modules(plugin: object) -> tuple[str, ...]:
    bases = plugin.__mro__ if isinstance(plugin, type) else ()
    return tuple(base.__module__ for base in bases if is_tool_code(base.__module__))


def _declared_revision(plugin: object, options: Mapping[str, Option]) -> int | None:
    """Not a base class's, and not an option of that name, such as a model's revision on a hub."""
    revision = getattr(plugin, "__dict__", {}).get("revision")
    return revision if type(revision) is int and "revision" not in options else None


def _is_default(value: object, option: Option) -> bool:
    return option.default is not REQUIRED and bool(_plain(value) == _plain(option.default))


def _references(values: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """The fields of an Inspection that list what the options refer to."""
    paths, hubs, patterns, encoders, commands, parts = {}, {}, [], {}, {}, {}
    for name, value in values.items():
        if found := leaves(value, Path):
            paths[name] = list(map(str, found))
        if hub := _hub_in(options[name].annotation):
            hubs[name] = hub
        if options[name].annotation == PathPattern:
            patterns.append(name)
        if references := leaves(value, Reference):
            encoders[name] = [reference.name for reference in references]
        if isinstance(value, CommandLine):
            commands[name] = list(value.words)
        if purifiers := leaves(value, Inline):
            parts[name] = [purifier.text for purifier in purifiers]
    return {
        "paths": paths,
        "hubs": hubs,
        "patterns": patterns,
        "encoders": encoders,
        "commands": commands,
        "parts": parts,
    }


def _plain(value: object) -> Any:
    """An option's value as JSON."""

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
