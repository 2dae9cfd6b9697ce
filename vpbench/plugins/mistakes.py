"""Explains a plugin's mistakes to its author: where each is, and what was expected there."""

import inspect
import os
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vpbench.plugins import contracts
from vpbench.plugins.contracts import Anonymizer, Encoder, Fittable, Plugin, UtilityMetric
from vpbench.plugins.source import CORE, STANDARD_LIBRARY, is_installed, is_own_code
from vpbench.problems import SourceLocation

#: The methods that the runner calls on every plugin that has them.
ALWAYS_CALLED = (
    "check",
    "files",
    "anonymize_batch",
    "embed",
    "score",
    "combine",
    "purify",
    "predict",
)


def failing_line(error: BaseException) -> SourceLocation | None:
    """The last line of the user's code that an exception passed through.

    For an installed plugin, it is the first line outside vpbench.
    """
    frames = traceback.extract_tb(error.__traceback__)
    outside = []
    for frame in frames:
        path = Path(frame.filename)
        is_ours = path.is_relative_to(CORE) and not path.is_relative_to(CORE / "metrics/utility")
        is_pythons = path.is_relative_to(STANDARD_LIBRARY) and not is_installed(path)
        if not (is_ours or is_pythons) and not frame.filename.startswith("<"):
            outside.append(frame)
    own = [frame for frame in outside if is_own_code(frame.filename)]
    chosen = own[-1] if own else next(iter(outside), None)
    return chosen and SourceLocation(_short(chosen.filename), chosen.lineno)


def definition_of(plugin: Any) -> SourceLocation | None:
    """Where a function is defined, or the first method of a class."""
    members = [*vars(plugin).values()] if isinstance(plugin, type) else [plugin]
    for member in members:
        code = getattr(getattr(member, "func", member), "__code__", None)
        if (
            code
            and os.path.isabs(code.co_filename)
            and not Path(code.co_filename).is_relative_to(CORE)
        ):
            return SourceLocation(_short(code.co_filename), code.co_firstlineno)
    return None


def hint_for(error: BaseException) -> str:
    """A sentence to append to the message of a common mistake, or ""."""
    if isinstance(error, TypeError | AttributeError) and "Clip'" in str(error):
        return ". A method gets a vpbench.Clip, whose samples are `clip.audio`"
    return ""


def signature_errors(plugin: Plugin) -> Iterator[str]:
    """Yields a message for each method that the runner could not call as its base class says."""
    for name in _called_methods(plugin):
        base = next((kind for kind in type(plugin).__mro__ if _defines(kind, name)), None)
        if base is None:
            continue
        expected = list(inspect.signature(vars(base)[name]).parameters)
        if not _takes(getattr(plugin, name), len(expected) - 1):
            form = f"def {name}({', '.join(expected)})"
            yield f"{type(plugin).__name__}.{name} must have the form `{form}`"


def _called_methods(plugin: Plugin) -> list[str]:
    names = [*ALWAYS_CALLED, "measure_batch"]
    kind: Any = type(plugin)
    if isinstance(plugin, Fittable) and plugin.learns:
        names += ["fit", "load"]
    if isinstance(plugin, Anonymizer) and kind.anonymize_batch is Anonymizer.anonymize_batch:
        names.append("anonymize")
    if isinstance(plugin, UtilityMetric) and kind.measure_batch is UtilityMetric.measure_batch:
        names.append("measure")
    if isinstance(plugin, Encoder):  # whose `embed` only its attacker calls
        names.remove("embed")
        names.append("features")
    return names


def _defines(kind: type, name: str) -> bool:
    return kind.__module__ == contracts.__name__ and name in vars(kind)


def _takes(method: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(method, follow_wrapped=False).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code, which has no signature to look at
        pass
    return True


def _short(file: str) -> str:
    """Relative to the working directory if it lies there, as the user would write it."""
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file
