"""Plans what all attackers share: anonymized speech, features and fitted encoders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from vpbench.data.trials import Trials
from vpbench.engine.graph import Graph
from vpbench.engine.task import Output
from vpbench.pipeline.resolve.held_out import FOLDS, held_out_trials
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.pipeline.tasks.analysis import Analyse, Declared
from vpbench.pipeline.tasks.attack import Features
from vpbench.pipeline.tasks.audio import Anonymize
from vpbench.pipeline.tasks.fit import Fit
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.pipeline.tasks.speech import Selection, Shards, Speech, shards
from vpbench.pipeline.tasks.targets import TargetPolicy
from vpbench.protocol.schema import CONTROL


@dataclass(frozen=True)
class Variant:
    """Which fit of a plugin: its seed, and the training speakers that it is kept from."""

    repeat: int = 0
    held_out: frozenset[str] = frozenset()


FIRST = Variant()


class SpeechPlanner:
    def __init__(self, setup: Setup, graph: Graph, ranks: int = 1) -> None:
        self.setup, self.graph, self.seed = setup, graph, setup.protocol.seed
        self.ranks = ranks
        self.train = shards(setup.corpus.train)
        self.fit = (
            self.train if setup.corpus.fit is setup.corpus.train else shards(setup.corpus.fit)
        )
        self.targets = shards(setup.corpus.targets)
        self._selections: dict[object, Selection] = {}
        self._features: dict[tuple[str, ...], Speech] = {}
        self._anonymizers: dict[str, ResolvedPlugin] = {}
        self._train: dict[tuple[str, int], Shards] = {}
        self._encoders: dict[tuple[str, Variant], ResolvedPlugin] = {}

    @cached_property
    def folds(self) -> list[Trials]:
        return [held_out_trials(self.setup.corpus.train, fold) for fold in range(FOLDS)]

    def anonymizer(self, system: str) -> ResolvedPlugin:
        if system not in self._anonymizers:
            config = self.setup.systems[system]
            resolved = self.with_fitted_encoders(config)
            if config.capabilities.learns:
                speech = self.fit if config.capabilities.needs_speech else ()
                speech = self._analysed(config, config.capabilities.source_analyses, speech)
                resolved = self.fitted(config, resolved, speech, targets=self._targets_of(system))
            self._anonymizers[system] = resolved
        return self._anonymizers[system]

    def anonymized_train(self, system: str, copy: int = 0) -> Shards:
        if (system, copy) not in self._train:
            self._train[system, copy] = self.anonymized(system, self.train, "train", copy)
        return self._train[system, copy]

    def anonymized(self, system: str, speech: Shards, role: str, copy: int = 0) -> Shards:
        if system == CONTROL:
            return speech
        config = self.setup.systems[system]
        policy, targets = None, self._targets_of(system)
        if targets:
            rule, level = config.runner.get("targets"), config.runner.get("level")
            policy = TargetPolicy(rule or "random", level or "utterance")
        resolved, seed = self.anonymizer(system), (self.seed, system, copy)
        return tuple(
            Speech(
                part.shard, self.graph.add(Anonymize(resolved, part, role, seed, policy, targets))
            )
            for part in self._analysed(config, config.capabilities.source_analyses, speech)
        )

    def with_fitted_encoders(
        self, config: PluginConfig, variant: Variant = FIRST
    ) -> ResolvedPlugin:
        assert config.resolved
        encoders = {name: self._encoder(name, variant) for name in config.encoders}
        parts = {text: self.with_fitted_encoders(p, variant) for text, p in config.parts.items()}
        return replace(config.resolved, encoders=encoders, parts=parts)

    def fitted(
        self,
        config: PluginConfig,
        resolved: ResolvedPlugin,
        speech: Shards,
        variant: Variant = FIRST,
        targets: Shards = (),
        originals: Shards = (),
    ) -> ResolvedPlugin:
        if variant.held_out:
            speech, originals = map(self._without(variant.held_out).of, (speech, originals))
        role = "fit" if config.kind == "anonymizer" else "train"
        seed = (self.seed, variant.repeat)
        ranks = self.ranks if config.capabilities.supports_ddp else 1
        fit = Fit(
            resolved,
            speech,
            role,
            seed,
            targets,
            originals,
            config.capabilities.parallel_fit,
            ranks,
        )
        return replace(resolved, state=self.graph.add(fit))

    def with_features(self, encoders: Sequence[str], speech: Shards) -> Shards:
        resolved_plugins, add = self._frozen_parts(encoders), self.graph.add
        for part in (
            part for part in speech if (part.key, *resolved_plugins) not in self._features
        ):
            features = {
                key: add(Features(resolved, part)) for key, resolved in resolved_plugins.items()
            }
            self._features[part.key, *resolved_plugins] = replace(part, features=features)
        return tuple(self._features[part.key, *resolved_plugins] for part in speech)

    def side(self, trials: Trials, role: str) -> Selection:
        if (trials.key, role) not in self._selections:
            self._selections[trials.key, role] = Selection(getattr(trials, role))
        return self._selections[trials.key, role]

    def _without(self, speakers: frozenset[str]) -> Selection:
        if speakers not in self._selections:
            others = (u for u in self.setup.corpus.train if u.speaker not in speakers)
            self._selections[speakers] = Selection(others)
        return self._selections[speakers]

    def _targets_of(self, system: str) -> Shards:
        config = self.setup.systems[system]
        pool = self.targets if config.capabilities.converts else ()
        return self._analysed(config, config.capabilities.target_analyses, pool)

    def _analysed(
        self, config: PluginConfig, analyses: Sequence[Declared], speech: Shards
    ) -> Shards:
        def stored(analysis: Declared, part: Speech) -> Output:
            assert config.resolved
            gpu = config.resolved.gpu and analysis.uses_torch
            return self.graph.add(Analyse(analysis.identity, part, gpu, config.resolved))

        if not analyses:
            return speech
        return tuple(
            replace(p, features={a.identity: stored(a, p) for a in analyses}) for p in speech
        )

    def _encoder(self, name: str, variant: Variant) -> ResolvedPlugin:
        """The encoder, fitted on the original training speech if it learns."""
        if (name, variant) not in self._encoders:
            config = self.setup.encoders[name]
            resolved = self.with_fitted_encoders(config, variant)
            if config.capabilities.learns:
                resolved = self.fitted(
                    config, resolved, self.with_features([name], self.train), variant
                )
            self._encoders[name, variant] = resolved
        return self._encoders[name, variant]

    def _frozen_parts(self, encoders: Sequence[str]) -> dict[str, ResolvedPlugin]:
        found: dict[str, ResolvedPlugin] = {}
        for config in (self.setup.encoders[name] for name in encoders):
            found |= self._frozen_parts(config.encoders)
            if config.resolved and config.capabilities.has_features:
                found[config.resolved.identity] = config.resolved
        return found
