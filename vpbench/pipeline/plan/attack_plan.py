"""Plans the attacks on one system: purify, fit, embed, score, fuse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vpbench.data.pooled_trials import PooledTrials
from vpbench.data.trials import Trials
from vpbench.engine.task import Output
from vpbench.pipeline.plan.speech_plan import SpeechPlanner, Variant
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.tasks.attack import Embed, Fuse, Score
from vpbench.pipeline.tasks.attribute import Predict, SummarisePredictions
from vpbench.pipeline.tasks.audio import Purify
from vpbench.pipeline.tasks.breakdown import Groups
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.pipeline.tasks.speech import Shards, Speech

EMBEDDED_SECONDS = 600  # of speech in one task, unless a shard has more


@dataclass(frozen=True)
class TrialSpeech:
    """Some trials with the speech of their two sides, and how to pool the trial side, if at all."""

    trials: Trials
    enrol: Shards
    trial: Shards
    pool: PooledTrials | None = None

    @property
    def scored(self) -> Trials:
        """The trials that get a score."""
        return self.pool.trials if self.pool else self.trials


class AttackPlanner:
    """Adds the tasks of each attack on one system, and remembers what attacks share."""

    def __init__(self, speech: SpeechPlanner, system: str) -> None:
        self.speech, self.system = speech, system
        self.setup, self.add = speech.setup, speech.graph.add
        self._attackers: dict[tuple[str, Variant], ResolvedPlugin] = {}
        self._heard: dict[tuple[object, ...], Shards] = {}
        self._embedded: dict[tuple[object, ...], tuple[Output, ...]] = {}

    def runs(self, attacker: PluginConfig, test: TrialSpeech) -> tuple[Output, ...]:
        """The scores under each of the attacker's seeds."""
        score = self._fused if attacker.capabilities.fuses else self._scores
        return tuple(score(attacker, variant, test) for variant in _seeds(attacker))

    def fits(self, attacker: PluginConfig) -> list[Output]:
        """For each seed, the fit with the training log: the encoder's, for a lazy attacker."""
        found = []
        for variant in _seeds(attacker):
            resolved = self._attacker(attacker, variant)
            states = [part.state for part in (*resolved.encoders.values(), resolved) if part.state]
            found += states[:1]
        return found

    def inferred(self, attribute: PluginConfig, trial: Shards, groups: Groups) -> Output:
        """The result of an attribute attack on that speech."""
        resolved, label = self._attacker(attribute, Variant()), attribute.capabilities.label
        heard = self._as_heard(attribute, Variant(), trial, "trial")
        predictions = tuple(self.add(Predict(resolved, part, self.speech.seed)) for part in heard)
        shards = tuple(part.shard for part in trial)
        true = tuple(each.label(label) or "" for shard in shards for each in shard.utterances)
        return self.add(SummarisePredictions(shards, true, predictions, groups))

    def _scores(self, attacker: PluginConfig, variant: Variant, test: TrialSpeech) -> Output:
        resolved, seed = self._attacker(attacker, variant), (self.speech.seed, variant.repeat)

        def embedded(speech: Shards, role: str) -> tuple[Output, ...]:
            heard = self._as_heard(attacker, variant, speech, "train" if variant.held_out else role)
            known = (resolved.key, seed, test.trials.key, role, *(part.key for part in heard))
            if known not in self._embedded:
                packs = _packed(self.speech.side(test.trials, role).of(heard))
                tasks = [Embed(resolved, pack, seed) for pack in packs]
                self._embedded[known] = tuple(map(self.add, tasks))
            return self._embedded[known]

        enrol: tuple[Output, ...] = ()
        for copy in self._enrolments(attacker, variant, test.enrol):
            enrol += embedded(copy, "enrol")
        groups = test.pool.groups if test.pool else ()
        trial = embedded(test.trial, "trial")
        return self.add(Score(resolved, test.scored, enrol, trial, seed, groups))

    def _enrolments(self, attacker: PluginConfig, variant: Variant, enrol: Shards) -> list[Shards]:
        """What the attacker enrols: the speech as given, or its own anonymized copies of that.

        It can make those only of clear speech. Copy 0 has the defender's draws, and is never one.
        """
        copies = attacker.runner.enrol_copies
        if not copies or enrol[0].audio or not self.setup.can_be_run(self.system):
            return [enrol]
        if variant.held_out:  # for a fusion's weights, the training speech that there is will do
            return [self.speech.anonymized_train(self.system)]
        own = [self.speech.anonymized(self.system, enrol, "enrol", 1 + n) for n in range(copies)]
        return [self.speech.checked(copy) for copy in own]

    def _fused(self, fusion: PluginConfig, variant: Variant, test: TrialSpeech) -> Output:
        members = self.setup.members(fusion)
        scores = tuple(self._scores(member, variant, test) for member in members)
        anonymized = self.speech.anonymized_train(self.system)
        enrol = anonymized if test.enrol[0].audio else self.speech.train
        folds = []
        for held in self.speech.folds[: fusion.runner.folds]:
            without = Variant(variant.repeat, frozenset(held.speakers))
            among_held = TrialSpeech(held, enrol, anonymized)
            folds.append((held, tuple(self._scores(each, without, among_held) for each in members)))
        assert fusion.resolved
        seed = (self.speech.seed, variant.repeat)
        return self.add(Fuse(fusion.resolved, test.scored, scores, tuple(folds), seed))

    def _attacker(self, config: PluginConfig, variant: Variant) -> ResolvedPlugin:
        """The attacker, fitted if it learns."""
        if (config.name, variant) not in self._attackers:
            resolved = config.resolved
            if config.capabilities.trains_on != "anonymized":
                resolved = self.speech.with_fitted_encoders(config, variant)
            assert resolved
            if config.capabilities.learns:
                heard = self._training_speech(config, variant)
                originals = self.speech.originals(config.encoders)
                resolved = self.speech.fitted(config, resolved, heard, variant, originals=originals)
            self._attackers[config.name, variant] = resolved
        return self._attackers[config.name, variant]

    def _training_speech(self, attacker: PluginConfig, variant: Variant) -> Shards:
        if attacker.capabilities.trains_on != "anonymized":
            return self._as_heard(attacker, variant, self.speech.train, "train")
        heard: Shards = ()
        for system in attacker.runner.train_systems or [self.system]:
            planner = self if system == self.system else AttackPlanner(self.speech, system)
            heard += planner._as_heard(
                attacker, variant, planner._anonymized_train(attacker), "train"
            )
        return heard

    def _anonymized_train(self, learner: PluginConfig) -> Shards:
        """The system's training speech, as many copies as the learner asks for."""
        copies = learner.runner.copies if self.setup.can_be_run(self.system) else 1
        speech: list[Speech] = []
        for copy in range(copies):
            speech += self.speech.anonymized_train(self.system, copy)
        return tuple(speech)

    def _as_heard(
        self, attacker: PluginConfig, variant: Variant, speech: Shards, role: str
    ) -> Shards:
        """The speech after the attacker's purifiers, with its features and analyses."""
        known = (attacker.name, variant.repeat, role, *(part.key for part in speech))
        if known not in self._heard:
            purified = self._purified(attacker.purifiers, variant.repeat, speech, role)
            heard = self.speech.with_features(attacker.encoders, purified)
            analyses = attacker.capabilities.source_analyses
            self._heard[known] = self.speech.analysed(attacker, analyses, heard)
        return self._heard[known]

    def _purified(
        self, chain: Sequence[PluginConfig], repeat: int, speech: Shards, role: str
    ) -> Shards:
        is_anonymized = speech[0].audio is not None
        for position, purifier in enumerate(chain):
            resolved = self.speech.with_fitted_encoders(purifier)
            if purifier.capabilities.learns:
                if not is_anonymized:
                    continue
                # On all training speakers, also for a fusion's folds, or each would redo the audio.
                train = self._anonymized_train(purifier)
                train = self._purified(chain[:position], repeat, train, "train")
                originals = self.speech.train
                resolved = self.speech.fitted(
                    purifier, resolved, train, Variant(repeat), originals=originals
                )
            seed = (self.speech.seed, position, repeat) if repeat else (self.speech.seed, position)
            tasks = [Purify(resolved, part, role, seed) for part in speech]
            speech = tuple(
                Speech(task.speech.shard, self.add(task), system=task.speech.system)
                for task in tasks
            )
        return speech


def _packed(speech: Shards) -> Iterator[Shards]:
    """Runs of shards with about EMBEDDED_SECONDS of speech."""
    start, seconds = 0, 0.0
    for stop, part in enumerate(speech, 1):
        seconds += part.seconds
        if seconds >= EMBEDDED_SECONDS or stop == len(speech):
            yield speech[start:stop]
            start, seconds = stop, 0.0


def _seeds(attacker: PluginConfig) -> list[Variant]:
    return [Variant(repeat) for repeat in range(attacker.runner.repeats)]
