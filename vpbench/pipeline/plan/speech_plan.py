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
from vpbench.pipeline.tasks.analysis import Analyse, DeclaredAnalysis
from vpbench.pipeline.tasks.attack import Features
from vpbench.pipeline.tasks.audio import Anonymize
from vpbench.pipeline.tasks.checked_audio import CheckAudio, CheckedSpeech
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
    """Adds the tasks that do not depend on the attacker, and remembers them for the next one.

    `draws_seed` replaces the protocol's seed in anonymizing, but not in fitting, which is cached.
    """

    def __init__(
        self, setup: Setup, graph: Graph, ranks: int = 1, draws_seed: int | None = None
    ) -> None:
        self.setup, self.graph, self.ranks = setup, graph, ranks
        self.seed = setup.protocol.settings.seed
        self.draws_seed = self.seed if draws_seed is None else draws_seed
        self.train = shards(setup.corpus.train)
        self.targets = shards(setup.corpus.targets)
        self._selections: dict[object, Selection] = {}
        self._features: dict[tuple[str, ...], Speech] = {}
        self._anonymizers: dict[str, ResolvedPlugin] = {}
        self._train: dict[tuple[str, int], Shards] = {}
        self._encoders: dict[tuple[str, Variant], ResolvedPlugin] = {}

    @cached_property
    def folds(self) -> list[Trials]:
        """The trials among training speakers on which fusions are fitted."""
        return [held_out_trials(self.setup.corpus.train, fold) for fold in range(FOLDS)]

    def anonymizer(self, system: str) -> ResolvedPlugin:
        """The system's anonymizer, fitted if it learns."""
        if system not in self._anonymizers:
            config = self.setup.anonymizer(system)
            resolved = self.with_fitted_encoders(config)
            if config.capabilities.learns:
                speech = shards(self.setup.corpus.fit) if config.capabilities.needs_speech else ()
                speech = self.analysed(config, config.capabilities.source_analyses, speech)
                resolved = self.fitted(config, resolved, speech, targets=self._targets_of(system))
            self._anonymizers[system] = resolved
        return self._anonymizers[system]

    def anonymized_train(self, system: str, copy: int = 0) -> Shards:
        """The attackers' training speech as they hear it. Each copy has its own random draws."""
        if (system, copy) not in self._train:
            anonymized = self.anonymized(system, self.train, "train", copy)
            self._train[system, copy] = self.checked(anonymized)
        return self._train[system, copy]

    def checked(self, speech: Shards) -> Shards:
        """A system's outputs as attackers hear them: without any sounds added to the speech."""
        if speech[0].audio is None:
            return speech
        heard = []
        for part in speech:
            checks = self.graph.add(CheckAudio(part))
            heard.append(CheckedSpeech(part.shard, part.audio, system=part.system, checks=checks))
        return tuple(heard)

    def anonymized(self, system: str, speech: Shards, role: str, copy: int = 0) -> Shards:
        """The speech after the system."""
        if system == CONTROL:
            return speech
        config = self.setup.anonymizer(system)
        policy, targets = None, self._targets_of(system)
        if targets:
            policy = TargetPolicy(config.runner.targets, config.runner.level)
        resolved, seed = self.anonymizer(system), (self.draws_seed, system, copy)
        anonymized = []
        for part in self.analysed(config, config.capabilities.source_analyses, speech):
            audio = self.graph.add(Anonymize(resolved, part, role, seed, policy, targets))
            anonymized.append(Speech(part.shard, audio, system=system))
        return tuple(anonymized)

    def with_fitted_encoders(
        self, config: PluginConfig, variant: Variant = FIRST
    ) -> ResolvedPlugin:
        """The plugin, with its encoders fitted on the original training speech."""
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
        """The plugin with the task that fits it on `speech`."""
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
        """The speech, with the frozen features of those encoders and of any within them."""
        frozen, found = self._frozen_parts(encoders), []
        for part in speech:
            key = (part.key, *frozen)
            if key not in self._features:
                features = {
                    identity: self.graph.add(Features(encoder, part))
                    for identity, encoder in frozen.items()
                }
                self._features[key] = replace(part, features=features)
            found.append(self._features[key])
        return tuple(found)

    def originals(self, encoders: Sequence[str]) -> Shards:
        """The original training speech, with what those encoders want computed ahead for it."""
        speech = self.train
        for name in encoders:
            config = self.setup.encoders[name]
            if analyses := config.capabilities.source_analyses:
                if speech is self.train:
                    speech = self.with_features(encoders, speech)
                speech = self.analysed(config, analyses, speech)
        return speech

    def side(self, trials: Trials, role: str) -> Selection:
        """The enrolment or trial utterances of some trials."""
        if (trials.key, role) not in self._selections:
            self._selections[trials.key, role] = Selection(getattr(trials, role))
        return self._selections[trials.key, role]

    def _without(self, speakers: frozenset[str]) -> Selection:
        if speakers not in self._selections:
            others = (u for u in self.setup.corpus.train if u.speaker not in speakers)
            self._selections[speakers] = Selection(others)
        return self._selections[speakers]

    def _targets_of(self, system: str) -> Shards:
        config = self.setup.anonymizer(system)
        pool = self.targets if config.capabilities.converts else ()
        return self.analysed(config, config.capabilities.target_analyses, pool)

    def analysed(
        self, config: PluginConfig, analyses: Sequence[DeclaredAnalysis], speech: Shards
    ) -> Shards:
        """The speech, with the results of some of a plugin's analyses."""

        def stored(analysis: DeclaredAnalysis, part: Speech) -> Output:
            assert config.resolved
            gpu = analysis.identity in config.gpu_analyses
            return self.graph.add(Analyse(analysis.identity, part, gpu, config.resolved))

        if not analyses:
            return speech
        analysed = []
        for part in speech:
            plain = replace(part, features={})  # so that whoever declares it shares the task
            features = {each.identity: stored(each, plain) for each in analyses}
            analysed.append(replace(part, features={**part.features, **features}))
        return tuple(analysed)

    def _encoder(self, name: str, variant: Variant) -> ResolvedPlugin:
        """The encoder, fitted on the original training speech if it learns."""
        if (name, variant) not in self._encoders:
            config = self.setup.encoders[name]
            resolved = self.with_fitted_encoders(config, variant)
            if config.capabilities.learns:
                speech = self.with_features([name], self.train)
                originals = self.originals([name]) if config.capabilities.source_analyses else ()
                resolved = self.fitted(config, resolved, speech, variant, originals=originals)
            self._encoders[name, variant] = resolved
        return self._encoders[name, variant]

    def _frozen_parts(self, encoders: Sequence[str]) -> dict[str, ResolvedPlugin]:
        """By identity, those encoders and the ones within them, as far as they have features."""
        found: dict[str, ResolvedPlugin] = {}
        for name in encoders:
            config = self.setup.encoders[name]
            found |= self._frozen_parts(config.encoders)
            if config.resolved and config.capabilities.has_features:
                found[config.resolved.identity] = config.resolved
        return found
