"""The result of resolving a protocol: everything that is known before work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from vpbench.data.utterance import genders, label_name
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.protocol.corpus import Corpus
from vpbench.protocol.loading import LoadedProtocol
from vpbench.protocol.schema import CONTROL


@dataclass(frozen=True)
class Setup:
    """A protocol with its data loaded and its plugins checked.

    The plugins are by their names in the protocol. `systems` lacks the control, which has none.
    `other_systems` are not scored, but give training speech to an attacker with `train_systems`.
    """

    protocol: LoadedProtocol
    corpus: Corpus
    encoders: Mapping[str, PluginConfig]
    systems: Mapping[str, PluginConfig]
    attackers: Mapping[str, PluginConfig] = field(default_factory=dict)
    utility: Mapping[str, PluginConfig] = field(default_factory=dict)
    other_systems: Mapping[str, PluginConfig] = field(default_factory=dict)
    attributes: Mapping[str, PluginConfig] = field(default_factory=dict)

    @property
    def group_by(self) -> list[str]:
        return list(dict.fromkeys(map(label_name, self.protocol.settings.group_by)))

    def measures(self, config: PluginConfig, dataset: str) -> bool:
        """Whether a utility metric or an attribute attacker applies to an evaluation set."""
        return config.runner.datasets is None or dataset in config.runner.datasets

    def anonymizer(self, system: str) -> PluginConfig:
        """One of `systems` or of `other_systems`."""
        return self.systems.get(system) or self.other_systems[system]

    def can_be_run(self, system: str) -> bool:
        """Whether an attacker gains anything by running the system with draws of its own."""
        return system != CONTROL and self.anonymizer(system).capabilities.can_be_run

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
        if attacker.runner.train_systems and not attacker.capabilities.fuses:
            return any(purifier.capabilities.learns for purifier in attacker.purifiers)
        return attacker.capabilities.fuses or self.is_trained(attacker)

    def applies(self, attacker: PluginConfig, system: str) -> bool:
        """Whether it can attack the system. One that needs targets can only where they vary."""
        if attacker.capabilities.is_floor and "text" in (attacker.capabilities.knows or ()):
            return self._has_transcripts
        if not any(member.capabilities.needs_targets for member in self.members(attacker)):
            return True
        if system == CONTROL:
            return False
        config = self.anonymizer(system)
        has_one_target = config.runner.targets in genders(self.corpus.targets)
        draws_targets = config.capabilities.converts and not has_one_target
        return config.capabilities.names_targets or draws_targets

    @cached_property
    def _has_transcripts(self) -> bool:
        """Whether every training and evaluation utterance has one."""
        utterances = list(self.corpus.train)
        for trials in self.corpus.evals.values():
            utterances += [*trials.enrol, *trials.trial]
        return all(utterance.text is not None for utterance in utterances)
