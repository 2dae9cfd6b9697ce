"""An entry of the protocol, with all that has been found out about its plugin."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vpbench.pipeline.tasks.inspection import Capabilities, Inspection
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.plugins.options import RunnerOptions
from vpbench.plugins.validation import Keys


@dataclass(frozen=True)
class PluginConfig:
    """A plugin as the protocol sets it up. `Configurer` returns copies with more filled in.

    Attributes:
        kind: a key of KINDS.
        keys: where it stands in the protocol, which no other entry shares.
        values: what is written there.
        resolved: None until it is inspected, and if it has a problem.
        file_hashes: by each path as written.
        weight_hashes: of the weight files within its models' folders.
        guessed_inputs: the hashes of the code and weights that it may read, undeclared.
        purifiers: those that come before an attacker.
        parts: the purifiers that its options set up, by their entries as JSON.
        gpu_analyses: the identities of its analyses that run on a GPU.
        broken: why an anonymizer cannot even be constructed, which fails its system alone.
    """

    kind: str
    name: str
    keys: Keys
    values: Any
    inspection: Inspection = field(default_factory=Inspection)
    capabilities: Capabilities = field(default_factory=Capabilities)
    resolved: ResolvedPlugin | None = None
    file_hashes: Mapping[str, str] = field(default_factory=dict)
    weight_hashes: tuple[str, ...] = ()
    guessed_inputs: tuple[str, ...] = ()
    purifiers: tuple["PluginConfig", ...] = ()
    parts: Mapping[str, "PluginConfig"] = field(default_factory=dict)
    gpu_analyses: frozenset[str] = frozenset()
    broken: str = ""

    @property
    def encoders(self) -> list[str]:
        """The protocol's encoders that it or its parts name."""
        own = [name for names in self.inspection.encoders.values() for name in names]
        return own + [name for part in self.parts.values() for name in part.encoders]

    @property
    def runner(self) -> RunnerOptions:
        """The options that the runner acts on."""
        return self.inspection.runner


def purifier_config(value: str | dict[str, Any], keys: Keys) -> PluginConfig:
    """A purifier that is written within another entry, as a name or as a mapping."""
    values = {"use": value} if isinstance(value, str) else value
    return PluginConfig("purifier", str(values.get("use")), keys, values)
