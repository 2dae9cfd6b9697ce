"""Plans what all attackers share: anonymized speech, features and fitted encoders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from vpbench.data.trials import Trials
from vpbench.engine.graph import Graph
from vpbench.engine.task import Output
from vpbench.pipeline.entry import Entry
from vpbench.pipeline.held_out import FOLDS, held_out_trials
from vpbench.pipeline.setup import Setup
from vpbench.pipeline.spec import Spec
from vpbench.pipeline.speech import Selection, Shards, Speech, shards
from vpbench.pipeline.targets import TargetPolicy
from vpbench.pipeline.tasks.analysis import Analyse, Declared
from vpbench.pipeline.tasks.attack import Features
from vpbench.pipeline.tasks.audio import Anonymize
from vpbench.pipeline.tasks.fit import Fit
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
        self._anonymizers: dict[str, Spec] = {}
        self._train: dict[tuple[str, int], Shards] = {}
        self._encoders: dict[tuple[str, Variant], Spec] = {}

    @cached_property
    def folds(self) -> list[Trials]:
        return [held_out_trials(self.setup.corpus.train, fold) for fold in range(FOLDS)]

    def anonymizer(self, system: str) -> Spec:
        if system not in self._anonymizers:
            entry = self.setup.systems[system]
            spec = self.with_fitted_encoders(entry)
            if entry.traits.learns:
                speech = self.fit if entry.traits.needs_speech else ()
                speech = self._analysed(entry, entry.traits.source_analyses, speech)
                spec = self.fitted(entry, spec, speech, targets=self._targets_of(system))
            self._anonymizers[system] = spec
        return self._anonymizers[system]

    def anonymized_train(self, system: str, copy: int = 0) -> Shards:
        if (system, copy) not in self._train:
            self._train[system, copy] = self.anonymized(system, self.train, "train", copy)
        return self._train[system, copy]

    def anonymized(self, system: str, speech: Shards, role: str, copy: int = 0) -> Shards:
        if system == CONTROL:
            return speech
        entry = self.setup.systems[system]
        policy, targets = None, self._targets_of(system)
        if targets:
            rule, level = entry.runner.get("targets"), entry.runner.get("level")
            policy = TargetPolicy(rule or "random", level or "utterance")
        spec, seed = self.anonymizer(system), (self.seed, system, copy)
        return tuple(
            Speech(part.shard, self.graph.add(Anonymize(spec, part, role, seed, policy, targets)))
            for part in self._analysed(entry, entry.traits.source_analyses, speech)
        )

    def with_fitted_encoders(self, entry: Entry, variant: Variant = FIRST) -> Spec:
        assert entry.spec
        encoders = {name: self._encoder(name, variant) for name in entry.encoders}
        parts = {text: self.with_fitted_encoders(p, variant) for text, p in entry.parts.items()}
        return replace(entry.spec, encoders=encoders, parts=parts)

    def fitted(
        self,
        entry: Entry,
        spec: Spec,
        speech: Shards,
        variant: Variant = FIRST,
        targets: Shards = (),
        originals: Shards = (),
    ) -> Spec:
        if variant.held_out:
            speech, originals = map(self._without(variant.held_out).of, (speech, originals))
        role = "fit" if entry.kind == "anonymizer" else "train"
        seed = (self.seed, variant.repeat)
        ranks = self.ranks if entry.traits.spreads else 1
        fit = Fit(spec, speech, role, seed, targets, originals, entry.traits.parallel_fit, ranks)
        return replace(spec, state=self.graph.add(fit))

    def with_features(self, encoders: Sequence[str], speech: Shards) -> Shards:
        specs, add = self._frozen_parts(encoders), self.graph.add
        for part in (part for part in speech if (part.key, *specs) not in self._features):
            features = {key: add(Features(spec, part)) for key, spec in specs.items()}
            self._features[part.key, *specs] = replace(part, features=features)
        return tuple(self._features[part.key, *specs] for part in speech)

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
        entry = self.setup.systems[system]
        pool = self.targets if entry.traits.converts else ()
        return self._analysed(entry, entry.traits.target_analyses, pool)

    def _analysed(self, entry: Entry, analyses: Sequence[Declared], speech: Shards) -> Shards:
        def stored(analysis: Declared, part: Speech) -> Output:
            assert entry.spec
            gpu = entry.spec.gpu and analysis.uses_torch
            return self.graph.add(Analyse(analysis.identity, part, gpu, entry.spec))

        if not analyses:
            return speech
        return tuple(
            replace(p, features={a.identity: stored(a, p) for a in analyses}) for p in speech
        )

    def _encoder(self, name: str, variant: Variant) -> Spec:
        """The encoder, fitted on the original training speech if it learns."""
        if (name, variant) not in self._encoders:
            entry = self.setup.encoders[name]
            spec = self.with_fitted_encoders(entry, variant)
            if entry.traits.learns:
                spec = self.fitted(entry, spec, self.with_features([name], self.train), variant)
            self._encoders[name, variant] = spec
        return self._encoders[name, variant]

    def _frozen_parts(self, encoders: Sequence[str]) -> dict[str, Spec]:
        found: dict[str, Spec] = {}
        for entry in (self.setup.encoders[name] for name in encoders):
            found |= self._frozen_parts(entry.encoders)
            if entry.spec and entry.traits.has_features:
                found[entry.spec.identity] = entry.spec
        return found
