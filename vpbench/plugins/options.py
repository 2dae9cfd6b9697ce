"""A plugin's options: read from its signature, and validated by pydantic."""

import inspect
import json
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from vpbench.plugins.contracts import (
    Anonymizer,
    Attacker,
    AttributeAttacker,
    Encoder,
    Fusion,
    Purifier,
    UtilityMetric,
)
from vpbench.plugins.functions import Wrapper, name_of
from vpbench.plugins.registry import KINDS
from vpbench.problems import input_error

REQUIRED = inspect.Parameter.empty
SHORTEST_TIMEOUT = 300
STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, validate_default=False)


@dataclass(frozen=True)
class Reference:
    """An option's value that names one of the protocol's encoders."""

    name: str


@dataclass(frozen=True)
class Inline:
    """An option's value that sets up a purifier on the spot. `text` is its entry, as JSON."""

    text: str

    @classmethod
    def of(cls, value: str | dict[str, Any]) -> "Inline":
        return cls(json.dumps({"use": value} if isinstance(value, str) else value, sort_keys=True))


@dataclass(frozen=True)
class CommandLine:
    """The type of an option that is a program and its arguments, written as a list.

    The content of each word that names a file is part of the cache key. A plugin with such an
    option and its own `timeout` option must stop the program itself; the runner sets no limit.

    Attributes:
        words: the program, and then its arguments.
        folder: where to run it, which is the protocol's folder.
    """

    words: tuple[str, ...]
    folder: Path = Path()

    @staticmethod
    def default_timeout(seconds: float) -> float:
        """Returns the seconds that the runner would allow a plugin.

        Args:
            seconds: the duration of the audio to work on.
        """
        return default_timeout(seconds)


#: An option's type for a path whose last part may hold a *. `vpbench.io.matching_paths` expands it.
PathPattern = Annotated[Path, "pattern"]


@dataclass(frozen=True)
class Option:
    """One key of a plugin's entry. With `runner`, the runner acts on it and not the plugin."""

    annotation: Any
    default: Any = REQUIRED
    runner: bool = False


Count = Annotated[int, Field(ge=1, le=100)]


class RunnerOptions(BaseModel):
    """The keys of a plugin's entry that the runner acts on. RUNNER_KEYS says who takes which."""

    timeout: Annotated[float, Field(gt=0)] | None = None
    purify: list[str | dict[str, Any]] = []
    repeats: Count = 1
    copies: Count = 1
    enrol_copies: Annotated[int, Field(ge=0, le=100)] = 0
    train_systems: list[str] = []
    attackers: Annotated[list[str], Field(min_length=2)] = []
    folds: Annotated[int, Field(ge=1, le=4)] = 4
    datasets: Annotated[list[str], Field(min_length=1)] | None = None
    targets: str = "random"
    level: Literal["utterance", "speaker"] = "utterance"


RUNNER_KEYS: dict[type, tuple[str, ...]] = {
    object: ("timeout",),
    Attacker: ("purify", "repeats", "copies", "enrol_copies", "train_systems"),
    Fusion: ("repeats", "attackers", "folds"),
    AttributeAttacker: ("datasets", "copies"),
    UtilityMetric: ("datasets",),
}
CONVERTER_KEYS = ("targets", "level")
REQUIRED_KEYS = ("attackers",)


def default_timeout(seconds: float) -> float:
    """The seconds that a plugin may take for that many seconds of audio."""
    return max(SHORTEST_TIMEOUT, 60 * seconds)


def options_of(kind: str, plugin: Any) -> dict[str, Option]:
    """The options of a plugin's class or function. Its own win over the runner's."""
    parameters = list(inspect.signature(plugin, eval_str=True).parameters.values())
    is_class, wrapper = isinstance(plugin, type), KINDS[kind].wrapper
    if wrapper and not is_class:
        parameters = _after_the_audio(parameters, wrapper, name_of(plugin))
    options = {}
    for parameter in parameters:
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise input_error(f"the option {parameter.name!r} must be one that has a keyword")
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        is_bound = isinstance(plugin, partial) and parameter.name in plugin.keywords
        if is_bound and not _is_plain(parameter.default):
            continue  # no protocol could give such a value
        annotation = parameter.annotation
        if annotation is parameter.empty:
            annotation = _type_of_default(parameter.default)
        options[parameter.name] = Option(annotation, parameter.default)
    for name in _runner_keys(plugin if is_class else KINDS[kind].bases[0]):
        default = REQUIRED if name in REQUIRED_KEYS else RunnerOptions.model_fields[name].default
        options.setdefault(name, Option(RunnerOptions.__annotations__[name], default, runner=True))
    return options


def _after_the_audio(
    parameters: list[inspect.Parameter], wrapper: type[Wrapper], name: str
) -> list[inspect.Parameter]:
    """A function's parameters that are options. Raises InputError if it cannot take the audio."""
    count = len(wrapper.arguments)
    leading, rest = parameters[:count], parameters[count:]
    by_keyword = [each for each in leading if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD)]
    needs_rng = any(each.name == "rng" and each.default is REQUIRED for each in rest)
    is_misplaced = any(each.name == "rng" for each in leading)
    if len(leading) < count or by_keyword or is_misplaced or (needs_rng and not wrapper.has_rng):
        taken = ", ".join(wrapper.arguments)
        raise input_error(f"the function must take ({taken}): {wrapper.form(name)}")
    return [parameter for parameter in rest if parameter.name != "rng"]


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)


def _runner_keys(plugin: type) -> list[str]:
    keys = [key for base, own in RUNNER_KEYS.items() if issubclass(plugin, base) for key in own]
    if issubclass(plugin, Anonymizer) and plugin.converts:
        keys += CONVERTER_KEYS
    if issubclass(plugin, Purifier) and plugin.fit is not Purifier.fit:
        keys.append("copies")
    return keys


def validate(options: Mapping[str, Option], values: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's value, or pydantic's ValidationError.

    Validated as JSON, so that a list may fill a tuple and text a path, but `yes` is no number.
    """
    model = model_of(options).model_validate_json(json.dumps(values))
    return {
        name: getattr(model, f"option_{i}")
        for i, (name, option) in enumerate(options.items())
        if name in values or not _has_default_factory(option)
    }


def model_of(options: Mapping[str, Option]) -> type[BaseModel]:
    """A pydantic model with a field for each option."""
    # Aliased, since options may have names that pydantic reserves, such as `json` or `copy`.
    fields: dict[str, Any] = {
        f"option_{i}": (
            _by_name(option.annotation),
            Field(alias=name) if option.default is REQUIRED else Field(option.default, alias=name),
        )
        for i, (name, option) in enumerate(options.items())
    }
    return create_model("Options", __config__=STRICT, **fields)


def transform(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """Applies `leaf` to everything inside lists, tuples and mappings."""
    if type(value) in (list, tuple):
        return type(value)(transform(item, leaf) for item in value)
    if isinstance(value, dict):
        return {key: transform(item, leaf) for key, item in value.items()}
    return leaf(value)


def leaves(value: Any, of: type) -> Sequence[Any]:
    """Everything of that type inside lists, tuples and mappings."""
    found: list[Any] = []
    transform(value, found.append)
    return [leaf for leaf in found if isinstance(leaf, of)]


def _has_default_factory(option: Option) -> bool:
    return repr(option.default) == "<factory>"  # how a dataclass's signature shows one


def _type_of_default(default: object) -> Any:
    if type(default) in (bool, float, str):
        return type(default)
    return int | float if type(default) is int else Any


def _by_name(annotation: Any) -> Any:
    """Where a plugin takes an Encoder, the protocol names one; a Purifier is written out."""
    if annotation is CommandLine:
        as_line = AfterValidator(lambda words: CommandLine(tuple(map(str, words))))
        return Annotated[list[str | int | float], Field(min_length=1), as_line]
    if annotation is Purifier:
        return Annotated[str | dict[str, Any], AfterValidator(Inline.of)]
    if annotation is Encoder:
        return Annotated[str, AfterValidator(Reference)]
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (UnionType, typing.Union):
        return reduce(or_, map(_by_name, arguments))
    if origin in (list, tuple, Sequence):
        return origin[tuple(map(_by_name, arguments))]
    return annotation
