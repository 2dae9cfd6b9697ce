"""An entry of the protocol, with all that has been found out about its plugin."""

from dataclasses import dataclass, field
from typing import Any

from vpbench.pipeline.tasks.inspection import Capabilities, Inspection
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.plugins.validation import Keys


@dataclass
class PluginConfig:
    """A plugin as the protocol sets it up. `resolved` stays None if it has a problem.

    `broken` says why an anonymizer cannot even be constructed, which fails its system alone.
    `purifiers` come before an attacker, and `parts` are the purifiers that the options take.
    `file_hashes` is by each path as written, and `weight_hashes` has those of its models' weights.
    """

    kind: str
    name: str
    keys: Keys
    values: Any
    inspection: Inspection = field(default_factory=Inspection)
    capabilities: Capabilities = field(default_factory=Capabilities)
    resolved: ResolvedPlugin | None = None
    unchecked: ResolvedPlugin | None = (
        None  # each check starts from this, so a second one keeps the key
    )
    file_hashes: dict[str, str] = field(default_factory=dict)
    weight_hashes: list[str] = field(default_factory=list)
    purifiers: list["PluginConfig"] = field(default_factory=list)
    parts: dict[str, "PluginConfig"] = field(default_factory=dict)
    broken: str = ""

    @property
    def encoders(self) -> list[str]:
        own = [name for names in self.inspection.encoders.values() for name in names]
        return own + [name for part in self.parts.values() for name in part.encoders]

    @property
    def runner(self) -> dict[str, Any]:
        return self.inspection.runner


def purifier_config(value: str | dict[str, Any], keys: Keys) -> PluginConfig:
    values = {"use": value} if isinstance(value, str) else value
    return PluginConfig("purifier", str(values.get("use")), keys, values)
