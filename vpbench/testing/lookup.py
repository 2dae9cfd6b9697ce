"""Finds a plugin that is named outside a protocol, where no section gives its kind."""

from pathlib import Path

from vpbench.pipeline.tasks.inspection import import_options
from vpbench.plugins.registry import KINDS, Address, locate, registered
from vpbench.problems import InputError, input_error, suggestion
from vpbench.protocol.document import Document


def find_plugin(use: str, kind: str | None = None) -> Address:
    """Finds the plugin that `use` names. Without a `kind`, it takes the first that fits."""
    if kind == "utility":
        kind = "utility metric"
    if kind is not None and kind not in KINDS:
        raise input_error(f"there is no kind of plugin {kind!r}.{suggestion(kind, KINDS)}")
    kinds = [kind] if kind else [each for each in KINDS if use in registered(each)]
    if not kinds and ":" not in use and not use.endswith(".py"):
        known = [name for each in KINDS for name in registered(each)]
        raise input_error(f"there is no plugin named {use!r}.{suggestion(use, known)}")
    errors = []
    for each in kinds or KINDS:
        try:
            address = address_of(each, use)
            import_options(address, address.source())
            return address
        except InputError as error:
            errors.append(error)
    raise errors[0]


def address_of(kind: str, use: str) -> Address:
    """Locates a plugin of a known kind. A file is looked for in the working directory."""
    return locate(kind, use, Document().find, [Path()])
