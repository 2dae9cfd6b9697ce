"""Strict YAML 1.2 into plain values, with the line of each key."""

from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent

from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, Problems, SourceLocation, input_error

MOST_CHARACTERS = 200_000
MOST_VALUES = 50_000  # counted with aliases expanded
DEEPEST = 20
TAG = "tag:yaml.org,2002:"


def parse_yaml(text: str, file: str, problems: Problems) -> tuple[Any, dict[Keys, SourceLocation]]:
    """Keys are always text. A repeated key goes to `problems`; what cannot be read is raised."""
    if len(text) > MOST_CHARACTERS:
        raise input_error(
            f"this is longer than the limit of {MOST_CHARACTERS:,} characters", SourceLocation(file)
        )
    yaml = YAML(typ="safe", pure=True)
    locations: dict[Keys, SourceLocation] = {}

    def location_of(node: Node) -> SourceLocation:
        return SourceLocation(file, node.start_mark.line + 1)

    def pairs(node: MappingNode, depth: int) -> dict[str, tuple[Node, Node]]:
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise input_error("a key must be plain text", location_of(key))
            if key.tag == TAG + "merge":
                for part in value.value if isinstance(value, SequenceNode) else [value]:
                    count(part, depth)
                    if not isinstance(part, MappingNode):
                        raise input_error("<< takes mappings only", location_of(key))
                    merged = pairs(part, depth + 1) | merged
            elif key.value in own:
                first = location_of(own[key.value][0]).line
                problems.add(f"the key {key.value!r} is already on line {first}", location_of(key))
            else:
                own[key.value] = (key, value)
        return merged | own

    counted = 0

    def count(node: Node, depth: int) -> None:
        nonlocal counted
        counted += 1
        if depth > DEEPEST or counted > MOST_VALUES:
            raise _too_big(location_of(node))

    def plain(node: Node, keys: Keys, location: SourceLocation) -> Any:
        count(node, len(keys))
        locations[keys] = location
        if isinstance(node, MappingNode) and node.tag == TAG + "map":
            items = pairs(node, len(keys)).items()
            return {name: plain(v, (*keys, name), location_of(k)) for name, (k, v) in items}
        if isinstance(node, SequenceNode) and node.tag == TAG + "seq":
            return [plain(item, (*keys, i), location_of(item)) for i, item in enumerate(node.value)]
        if node.tag in (TAG + "str", TAG + "timestamp"):
            return node.value
        if node.tag not in (TAG + "null", TAG + "bool", TAG + "int", TAG + "float"):
            raise input_error(f"the tag {node.tag} is not allowed; put text in quotes", location)
        if node.tag == TAG + "int" and len(node.value) > 1 and node.value.isdigit():
            return node.value if node.value[0] == "0" else int(node.value)  # 0024 is an id
        return yaml.constructor.construct_object(node)

    try:
        depth = 0
        # Looked at first, since composing deep nesting takes quadratic time.
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > DEEPEST:
                raise _too_big(SourceLocation(file, event.start_mark.line + 1))
        root = yaml.compose(text)
        return (plain(root, (), location_of(root)) if root else None), locations
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        reason = ", ".join(filter(None, [error.context, error.problem]))
        raise input_error(
            f"this is not valid YAML: {reason}", SourceLocation(file, mark.line + 1)
        ) from None
    except (YAMLError, ValueError, KeyError) as error:
        raise input_error(f"this is not valid YAML: {error}", SourceLocation(file)) from None


def check_version(
    kind: str, newest: int, values: Any, locations: dict[Keys, SourceLocation]
) -> None:
    """Refuses a file whose `version` is newer than this vpbench reads."""
    version = values.get("version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > newest:
        message = f"this is a {kind} of version {version}, which needs a newer vpbench"
        raise input_error(message, locations["version",])


def _too_big(location: SourceLocation) -> InputError:
    return input_error(
        f"this is past the limit of {DEEPEST} levels or {MOST_VALUES:,} values", location
    )
