"""Plans the attacks on one system: purify, fit, embed, score, fuse."""

from collections.abc import Iterator, Sequence

from vpbench.data.trials import Trials
from vpbench.engine.task import Output
from vpbench.pipeline.plan.speech_plan import SpeechPlanner, Variant
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.tasks.attack import Embed, Fuse, Score
from vpbench.pipeline.tasks.audio import Purify
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.pipeline.tasks.speech import Shards, Speech
from vpbench.protocol.schema import CONTROL

EMBEDDED_SECONDS = 600  # of speech in one task, unless a shard has more


class AttackPlanner:
    """Adds the tasks of each attack on one system, and remembers what attacks share."""

    def __init__(self, speech: SpeechPlanner, system: str) -> None:
        self.speech, self.system = speech, system
        self.setup, self.add = speech.setup, speech.graph.add
        self._attackers: dict[tuple[str, Variant], ResolvedPlugin] = {}
        self._heard: dict[tuple[object, ...], Shards] = {}
        self._embedded: dict[tuple[str, ...], tuple[Output, ...]] = {}

    def runs(
        self, attacker: PluginConfig, trials: Trials, enrol: Shards, trial: Shards
    ) -> tuple[Output, ...]:
        """The scores under each of the attacker's seeds."""
        score = self._fused if attacker.capabilities.fuses else self._scores
        return tuple(score(attacker, v, trials, enrol, trial) for v in _seeds(attacker))

    def fits(self, attacker: PluginConfig) -> list[Output]:
        """For each seed, the fit with the training log: the encoder's, for a lazy attacker."""
        found = []
        for variant in _seeds(attacker):
            resolved = self._attacker(attacker, variant)
            states = [part.state for part in (*resolved.encoders.values(), resolved) if part.state]
            found += states[:1]
        return found

    def _scores(
        self, attacker: PluginConfig, variant: Variant, trials: Trials, enrol: Shards, trial: Shards
    ) -> Output:
        resolved = self._attacker(attacker, variant)

        def embedded(speech: Shards, role: str) -> tuple[Output, ...]:
            heard = self._as_heard(attacker, variant, speech, "train" if variant.held_out else role)
            known = (resolved.key, trials.key, role, *(part.key for part in heard))
            if known not in self._embedded:
                packs = _packed(self.speech.side(trials, role).of(heard))
                self._embedded[known] = tuple(self.add(Embed(resolved, pack)) for pack in packs)
            return self._embedded[known]

        sides = embedded(enrol, "enrol"), embedded(trial, "trial")
        return self.add(Score(resolved, trials, *sides))

    def _fused(
        self, fusion: PluginConfig, variant: Variant, trials: Trials, enrol: Shards, trial: Shards
    ) -> Output:
        members = self.setup.members(fusion)
        scores = tuple(self._scores(member, variant, trials, enrol, trial) for member in members)
        anonymized = self.speech.anonymized_train(self.system)
        sides = anonymized if enrol[0].audio else self.speech.train, anonymized
        folds = []
        for fold in range(fusion.runner.folds):
            held = self.speech.folds[fold]
            without = Variant(variant.repeat, frozenset(held.speakers))
            folds.append((held, tuple(self._scores(m, without, held, *sides) for m in members)))
        assert fusion.resolved
        return self.add(Fuse(fusion.resolved, trials, scores, tuple(folds)))

    def _attacker(self, config: PluginConfig, variant: Variant) -> ResolvedPlugin:
        if (config.name, variant) not in self._attackers:
            assert config.resolved
            informed = config.capabilities.trains_on == "anonymized"
            resolved = (
                config.resolved if informed else self.speech.with_fitted_encoders(config, variant)
            )
            if config.capabilities.learns:
                train = self._anonymized_train(config) if informed else self.speech.train
                heard = self._as_heard(config, variant, train, "train")
                resolved = self.speech.fitted(
                    config, resolved, heard, variant, originals=self.speech.train
                )
            self._attackers[config.name, variant] = resolved
        return self._attackers[config.name, variant]

    def _anonymized_train(self, learner: PluginConfig) -> Shards:
        """The system's training speech, as many copies as the learner asks for."""
        copies = 1 if self.system == CONTROL else learner.runner.copies
        speech: list[Speech] = []
        for copy in range(copies):
            speech += self.speech.anonymized_train(self.system, copy)
        return tuple(speech)

    def _as_heard(
        self, attacker: PluginConfig, variant: Variant, speech: Shards, role: str
    ) -> Shards:
        """The speech after the attacker's purifiers, with its encoders' features."""
        known = (attacker.name, variant.repeat, role, *(part.key for part in speech))
        if known not in self._heard:
            purified = self._purified(attacker.purifiers, variant.repeat, speech, role)
            self._heard[known] = self.speech.with_features(attacker.encoders, purified)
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
            tasks = [Purify(resolved, part, role, (self.speech.seed, position)) for part in speech]
            speech = tuple(Speech(task.speech.shard, self.add(task)) for task in tasks)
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
