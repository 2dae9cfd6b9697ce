"""Turns pydantic's errors into messages for the person who wrote the protocol."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from vpbench.problems import suggestion

#: The keys and list positions that lead to a value in a protocol.
Keys = tuple[str | int, ...]


def findings(
    error: ValidationError, model: type[BaseModel], given: Any, noun: str = "key"
) -> Iterator[tuple[Keys, str]]:
    """For each error, the keys that lead to it in `given`, and a message."""
    wrong: dict[Keys, list[str]] = {}
    misspelt = ""
    for item in sorted(error.errors(), key=lambda item: item["type"] == "missing"):
        keys, value = _follow(given, item["loc"])
        name = str(item["loc"][-1]) if item["loc"] else ""
        if item["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            hint = suggestion(name, _known(model, keys[:-1]))
            misspelt += hint
            yield keys, f"unknown {noun} {name!r}.{hint}"
        elif item["type"] == "missing" and isinstance(value, Mapping):
            if repr(name) not in misspelt:
                yield keys, f"the {noun} {name!r} is required"
        else:
            wrong.setdefault(keys, []).append(_about_value(item, value))
    for keys, messages in wrong.items():
        has_error_inside = any(other != keys and other[: len(keys)] == keys for other in wrong)
        if not has_error_inside:
            name, value = ".".join(map(str, keys)) or "this", _follow(given, keys)[1]
            yield keys, f"{name} is {value!r:.60}, but {', or '.join(dict.fromkeys(messages))}"


def _about_value(item: ErrorDetails, value: object) -> str:
    message = item["msg"].removeprefix("Value error, ").replace("Input should", "should")
    message = message.replace("a valid array", "a list").replace("an object", "a mapping")
    if item["type"] == "string_type" and isinstance(value, int | float):
        message += " (put quotes around it)"
    if item["type"] == "literal_error" and isinstance(value, str):
        choices = item["ctx"]["expected"].split("'")[1::2]
        message += "." + suggestion(value, choices, list_all=False)
    return message


def _follow(value: Any, location: Keys) -> tuple[Keys, Any]:
    """pydantic's location also names the members of unions, which are not in the document."""
    keys = []
    for key in location:
        in_list = isinstance(value, list) and isinstance(key, int) and key < len(value)
        if in_list or (isinstance(value, Mapping) and key in value):
            keys.append(key)
            value = value[key]
    return tuple(keys), value


def _known(model: type[BaseModel], keys: Keys) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if not keys:
        return list(fields)
    annotation = fields[str(keys[0])].annotation
    for inner in (annotation, *getattr(annotation, "__args__", ())):
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            return _known(inner, keys[1:])
    return []
