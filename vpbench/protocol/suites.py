"""Suites: versioned sets of attackers, which `suite: NAME` adds to a protocol.

A suite's file has `encoders` and `attackers`, as a protocol does. A released one never changes.
"""

from pathlib import Path
from typing import Any

from vpbench.data.text import read_text
from vpbench.problems import Problems, SourceLocation, input_error, suggestion
from vpbench.protocol.yaml_text import parse_yaml

_PACKAGE = Path(__file__).parent.parent
#: The folder of the bundled protocols: inside the package in a wheel, beside it in a checkout.
BUNDLED = next(filter(Path.is_dir, [_PACKAGE / "protocols"]), _PACKAGE.parent / "protocols")
#: A verdict from anything less than this suite is marked.
STANDARD = "standard-1"

#: Entries by section and name.
Entries = dict[str, dict[str, Any]]


def bundled_suites() -> dict[str, Path]:
    """The file of each suite, by name."""
    return {file.stem: file for file in sorted(BUNDLED.glob("suites/*.yaml"))}


def read_suite(name: object, location: SourceLocation | None = None) -> Entries:
    """The suite's entries. Raises InputError, at `location`, if there is none of that name."""
    suites = bundled_suites()
    if not isinstance(name, str) or name not in suites:
        raise input_error(f"there is no suite {name!r}.{suggestion(str(name), suites)}", location)
    entries: Entries = parse_yaml(read_text(suites[name]), name, Problems())[0]
    return entries


def drop_orphans(values: dict[str, Any]) -> None:
    """Takes out of a protocol the attackers of its suite that rest on an entry which it removed."""
    attackers, encoders = values.get("attackers"), values.get("encoders", {})
    if "suite" not in values or not (isinstance(attackers, dict) and isinstance(encoders, dict)):
        return
    for name, in_suite in read_suite(values["suite"])["attackers"].items():
        entry = attackers.get(name)
        if not isinstance(entry, dict):
            continue
        if "encoder" in in_suite and entry.get("encoder") == in_suite["encoder"]:
            if in_suite["encoder"] not in encoders:
                del attackers[name]
        elif "attackers" in in_suite and entry.get("attackers") == in_suite["attackers"]:
            entry["attackers"] = [member for member in in_suite["attackers"] if member in attackers]
            if len(entry["attackers"]) < 2:
                del attackers[name]


def complete_suite(values: dict[str, Any]) -> str:
    """The name of a protocol's suite if it has all of that unchanged, and else ""."""
    if "suite" not in values:
        return ""
    for section, entries in read_suite(values["suite"]).items():
        for name, in_suite in entries.items():
            entry = dict(values.get(section, {}).get(name, {}))
            entry.pop("timeout", None)  # a time limit changes no result
            if entry != in_suite:
                return ""
    return str(values["suite"])
