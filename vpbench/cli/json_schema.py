"""A JSON Schema of protocols, with the options of the installed plugins, for editors.

It requires no key, since `extends` may give any, and lets each be null, which removes it.
"""

import inspect
import warnings
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError

from vpbench.pipeline.tasks.inspection import import_options
from vpbench.plugins.options import model_of
from vpbench.plugins.registry import KINDS, load, registered
from vpbench.problems import InputError
from vpbench.protocol.document import bundled_protocols
from vpbench.protocol.layout import Layout
from vpbench.protocol.schema import DataSection, EvalSection, Protocol, Source
from vpbench.testing.lookup import address_of

Schema = dict[str, Any]
NULL = {"type": "null"}
SWEEP = {"type": "object", "required": ["sweep"], "properties": {"sweep": {"type": "array"}}}


def protocol_schema() -> Schema:
    source, evaluation = _schema_of(Source), _schema_of(EvalSection)
    data, protocol = _schema_of(DataSection), _schema_of(Protocol)
    evaluation["properties"] |= dict.fromkeys(("enrol", "trial"), source)
    data["properties"] |= dict.fromkeys(("corpus", "train", "fit", "targets"), source)
    data["properties"]["eval"] = _named(evaluation)
    protocol["properties"] |= {
        "extends": _suggesting(list(bundled_protocols())),
        "data": data,
        "tables": _named(_schema_of(Layout)),
    }
    for kind, facts in KINDS.items():
        if facts.group in protocol["properties"]:
            protocol["properties"][facts.group] = _named(_entry(kind))
    return {"$schema": "http://json-schema.org/draft-07/schema#", **protocol, "title": "vpbench"}


def _entry(kind: str) -> Schema:
    """The schema of one plugin in a protocol: its name, or `use` with that plugin's options."""
    use, cases = _suggesting(list(registered(kind))), []
    for name in registered(kind):
        with suppress(InputError, PydanticUserError):  # a broken plugin just gets no completion
            address = address_of(kind, name)
            options = _schema_of(model_of(import_options(address, address.source())))
            if kind == "anonymizer":
                for option in options["properties"].values():
                    option["anyOf"].append(SWEEP)
            if options.get("additionalProperties") is False:
                options["additionalProperties"] = NULL  # which removes an inherited option
            options["properties"]["use"] = {"description": inspect.getdoc(load(address)) or ""}
            chosen = {"type": "object", "required": ["use"], "properties": {"use": {"const": name}}}
            cases.append({"if": chosen, "then": options})
    return {"anyOf": [use, NULL, {"type": "object", "properties": {"use": use}, "allOf": cases}]}


def _named(entry: Schema) -> Schema:
    """The schema of a section whose keys are names that the user chooses."""
    return {"type": ["object", "null"], "additionalProperties": entry}


def _suggesting(names: list[str]) -> Schema:
    """The schema of any string, for which an editor offers these."""
    return {"anyOf": [{"enum": names}, {"type": "string"}]}


def _schema_of(model: type[BaseModel]) -> Schema:
    """The model's schema with its definitions inlined, since two plugins' may have one name."""
    with warnings.catch_warnings(action="ignore"):  # of defaults that are no JSON
        whole = model.model_json_schema()
    definitions = whole.pop("$defs", {})

    def inlined(value: Any, within: tuple[str, ...] = ()) -> Any:
        if isinstance(value, list):
            return [inlined(item, within) for item in value]
        if not isinstance(value, dict):
            return value
        if "$ref" in value:
            name = value["$ref"].rpartition("/")[2]
            if name in within:  # it refers to itself
                return {}
            return inlined(definitions[name], (*within, name))
        dropped = ("required", "title", "format", "properties")
        found = {key: inlined(item, within) for key, item in value.items() if key not in dropped}
        if "properties" in value:
            found["properties"] = {
                key: {"anyOf": [inlined(item, within), NULL]}
                for key, item in value["properties"].items()
            }
            found["type"] = ["object", "null"]
        return found

    schema: Schema = inlined(whole)
    return schema
