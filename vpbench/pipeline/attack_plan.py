"""Plans the attacks on one system: purify, fit, embed, score, fuse."""

from collections.abc import Iterator, Sequence

from vpbench.data.trials import Trials
from vpbench.engine.task import Output
from vpbench.pipeline.entry import Entry
from vpbench.pipeline.spec import Spec
from vpbench.pipeline.speech import Shards, Speech
from vpbench.pipeline.speech_plan import SpeechPlanner, Variant
from vpbench.pipeline.tasks.attack import Embed, Fuse, Score
from vpbench.pipeline.tasks.audio import Purify
from vpbench.protocol.schema import CONTROL

EMBEDDED_SECONDS = 600  # of speech in one task, unless a shard has more


class AttackPlanner:
    def __init__(self, speech: SpeechPlanner, system: str) -> None:
        self.speech, self.system = speech, system
        self.setup, self.add = speech.setup, speech.graph.add
        self._attackers: dict[tuple[str, Variant], Spec] = {}
        self._heard: dict[tuple[object, ...], Shards] = {}
        self._embedded: dict[tuple[str, ...], tuple[Output, ...]] = {}

    def runs(
        self, attacker: Entry, trials: Trials, enrol: Shards, trial: Shards
    ) -> tuple[Output, ...]:
        """The scores under each of the attacker's seeds."""
        score = self._fused if attacker.traits.fuses else self._scores
        return tuple(score(attacker, v, trials, enrol, trial) for v in _seeds(attacker))

    def fits(self, attacker: Entry) -> list[Output]:
        """For each seed, the fit with the training log: the encoder's, for a lazy attacker."""
        found = []
        for spec in (self._attacker(attacker, variant) for variant in _seeds(attacker)):
            found += [part.state for part in (*spec.encoders.values(), spec) if part.state][:1]
        return found

    def _scores(
        self, attacker: Entry, variant: Variant, trials: Trials, enrol: Shards, trial: Shards
    ) -> Output:
        spec = self._attacker(attacker, variant)

        def embedded(speech: Shards, role: str) -> tuple[Output, ...]:
            heard = self._as_heard(attacker, variant, speech, "train" if variant.held_out else role)
            known = (spec.key, trials.key, role, *(part.key for part in heard))
            if known not in self._embedded:
                packs = _packed(self.speech.side(trials, role).of(heard))
                self._embedded[known] = tuple(self.add(Embed(spec, pack)) for pack in packs)
            return self._embedded[known]

        sides = embedded(enrol, "enrol"), embedded(trial, "trial")
        return self.add(Score(spec, trials, *sides))

    def _fused(
        self, fusion: Entry, variant: Variant, trials: Trials, enrol: Shards, trial: Shards
    ) -> Output:
        members = self.setup.members(fusion)
        scores = tuple(self._scores(member, variant, trials, enrol, trial) for member in members)
        anonymized = self.speech.anonymized_train(self.system)
        sides = anonymized if enrol[0].audio else self.speech.train, anonymized
        folds = []
        for fold in range(fusion.runner["folds"]):
            held = self.speech.folds[fold]
            without = Variant(variant.repeat, frozenset(held.speakers))
            folds.append((held, tuple(self._scores(m, without, held, *sides) for m in members)))
        assert fusion.spec
        return self.add(Fuse(fusion.spec, trials, scores, tuple(folds)))

    def _attacker(self, entry: Entry, variant: Variant) -> Spec:
        if (entry.name, variant) not in self._attackers:
            assert entry.spec
            informed = entry.traits.trains_on == "anonymized"
            spec = entry.spec if informed else self.speech.with_fitted_encoders(entry, variant)
            if entry.traits.learns:
                train = self._anonymized_train(entry) if informed else self.speech.train
                heard = self._as_heard(entry, variant, train, "train")
                spec = self.speech.fitted(entry, spec, heard, variant, originals=self.speech.train)
            self._attackers[entry.name, variant] = spec
        return self._attackers[entry.name, variant]

    def _anonymized_train(self, learner: Entry) -> Shards:
        copies = range(1 if self.system == CONTROL else learner.runner.get("copies", 1))
        each = (self.speech.anonymized_train(self.system, n) for n in copies)
        return tuple(part for speech in each for part in speech)

    def _as_heard(self, attacker: Entry, variant: Variant, speech: Shards, role: str) -> Shards:
        """The speech after the attacker's purifiers, with its encoders' features."""
        known = (attacker.name, variant.repeat, role, *(part.key for part in speech))
        if known not in self._heard:
            purified = self._purified(attacker.purifiers, variant.repeat, speech, role)
            self._heard[known] = self.speech.with_features(attacker.encoders, purified)
        return self._heard[known]

    def _purified(self, chain: Sequence[Entry], repeat: int, speech: Shards, role: str) -> Shards:
        is_anonymized = speech[0].audio is not None
        for position, purifier in enumerate(chain):
            spec = self.speech.with_fitted_encoders(purifier)
            if purifier.traits.learns:
                if not is_anonymized:
                    continue
                # On all training speakers, also for a fusion's folds, or each would redo the audio.
                train = self._anonymized_train(purifier)
                train = self._purified(chain[:position], repeat, train, "train")
                originals = self.speech.train
                spec = self.speech.fitted(
                    purifier, spec, train, Variant(repeat), originals=originals
                )
            tasks = [Purify(spec, part, role, (self.speech.seed, position)) for part in speech]
            speech = tuple(Speech(task.speech.shard, self.add(task)) for task in tasks)
        return speech


def _packed(speech: Shards) -> Iterator[Shards]:
    start, seconds = 0, 0.0
    for stop, part in enumerate(speech, 1):
        if (seconds := seconds + part.seconds) >= EMBEDDED_SECONDS or stop == len(speech):
            yield speech[start:stop]
            start, seconds = stop, 0.0


def _seeds(attacker: Entry) -> list[Variant]:
    return [Variant(repeat) for repeat in range(attacker.runner.get("repeats", 1))]
