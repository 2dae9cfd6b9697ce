"""The result of resolving a protocol: everything that is known before work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from vpbench.data.utterance import genders
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.protocol.corpus import Corpus
from vpbench.protocol.loading import LoadedProtocol


@dataclass(frozen=True)
class Setup:
    """A protocol with its data loaded and its plugins checked.

    The plugins are by their names in the protocol. `systems` lacks the control, which has none.
    """

    protocol: LoadedProtocol
    corpus: Corpus
    encoders: Mapping[str, PluginConfig]
    systems: Mapping[str, PluginConfig]
    attackers: Mapping[str, PluginConfig] = field(default_factory=dict)
    utility: Mapping[str, PluginConfig] = field(default_factory=dict)

    def members(self, attacker: PluginConfig) -> list[PluginConfig]:
        """The attackers that a fusion joins. Any other attacker is its own only member."""
        if not attacker.capabilities.fuses:
            return [attacker]
        names = attacker.runner.attackers
        return [self.attackers[name] for name in names if name in self.attackers]

    def encoders_of(self, configs: Iterable[PluginConfig]) -> dict[str, PluginConfig]:
        """The encoders that those plugins name, and those that these name in turn."""
        found: dict[str, PluginConfig] = {}
        users = list(configs)
        for user in users:
            for name in user.encoders:
                if name in self.encoders and name not in found:
                    found[name] = self.encoders[name]
                    users.append(found[name])
        return found

    def is_trained(self, attacker: PluginConfig) -> bool:
        """Whether it learns from the system's output, itself or through a purifier."""
        for member in self.members(attacker):
            if member.capabilities.trains_on == "anonymized":
                return True
            if any(purifier.capabilities.learns for purifier in member.purifiers):
                return True
        return False

    def needs_anonymized_train(self, attacker: PluginConfig) -> bool:
        """Whether each system must anonymize the training speech for it."""
        return attacker.capabilities.fuses or self.is_trained(attacker)

    def applies(self, attacker: PluginConfig, system: str) -> bool:
        """Whether it can attack the system. One that needs targets can only where they vary."""
        if not any(member.capabilities.needs_targets for member in self.members(attacker)):
            return True
        if system not in self.systems:
            return False
        config = self.systems[system]
        has_one_target = config.runner.targets in genders(self.corpus.targets)
        draws_targets = config.capabilities.converts and not has_one_target
        return config.capabilities.names_targets or draws_targets
