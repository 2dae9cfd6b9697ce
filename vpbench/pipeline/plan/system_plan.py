"""Expands a protocol into the graph of tasks. Equal tasks are one, which is how work is shared."""

from dataclasses import dataclass, field

from vpbench.engine.task import Output
from vpbench.pipeline.plan.attack_plan import AttackPlanner
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.tasks.attack import SummariseScores
from vpbench.pipeline.tasks.audio import DescribeAudio
from vpbench.pipeline.tasks.speech import Shards, shards
from vpbench.pipeline.tasks.training import SummariseTraining
from vpbench.pipeline.tasks.utility import Measure, SummariseMeasures
from vpbench.protocol.schema import CONDITIONS


@dataclass
class SystemPlan:
    """The outputs that one system's report is made of.

    fit:      the anonymizer's own. `exports` names the file in it that the run's folder keeps.
    audio:    by evaluation set, as is `trial`, the trial speech.
    attacks:  by evaluation set, attacker and condition.
    utility:  by evaluation set and metric's entry.
    training: by attacker, one fit for each seed. `validation` has the figures of those.
    missed:   the attackers that apply to it, but that it cannot face.
    """

    fit: Output | None = None
    exports: str = ""
    audio: dict[str, Output] = field(default_factory=dict)
    trial: dict[str, Shards] = field(default_factory=dict)
    attacks: dict[tuple[str, str, str], Output] = field(default_factory=dict)
    utility: dict[tuple[str, str], Output] = field(default_factory=dict)
    training: dict[str, list[Output]] = field(default_factory=dict)
    validation: dict[str, Output] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)

    @property
    def goals(self) -> list[Output]:
        fits = [*filter(None, [self.fit]), *self.validation.values()]
        fits += [fit for seeds in self.training.values() for fit in seeds]  # for their logs
        return [*self.audio.values(), *self.attacks.values(), *fits, *self.utility.values()]


def plan_system(speech: SpeechPlanner, system: str) -> SystemPlan:
    setup, add = speech.setup, speech.graph.add
    plan, config = SystemPlan(), setup.systems.get(system)
    if config and config.broken:
        return plan
    if config:
        plan.fit, plan.exports = speech.anonymizer(system).state, config.capabilities.exports
    attackers = [a for a in setup.attackers.values() if setup.applies(a, system)]
    if config and not config.capabilities.covers_train:
        plan.missed = [a.name for a in attackers if setup.needs_anonymized_train(a)]
        attackers = [attacker for attacker in attackers if attacker.name not in plan.missed]
    attacks = AttackPlanner(speech, system)
    for dataset, trials in setup.corpus.evals.items():
        clear = shards(trials.enrol)
        enrol = speech.anonymized(system, clear, "enrol")
        trial = plan.trial[dataset] = speech.anonymized(system, shards(trials.trial), "trial")
        if config:
            plan.audio[dataset] = add(DescribeAudio(enrol, trial))
        for attacker in attackers:
            for condition, side in zip(CONDITIONS, (clear, enrol), strict=True):
                runs = attacks.runs(attacker, trials, side, trial)
                plan.attacks[dataset, attacker.name, condition] = add(SummariseScores(trials, runs))
        for metric in setup.utility.values():
            if dataset not in (metric.runner.get("datasets") or [dataset]):
                continue
            resolved = speech.with_fitted_encoders(metric)
            measures = tuple(add(Measure(resolved, part)) for part in trial)
            summary = SummariseMeasures(resolved, tuple(part.shard for part in trial), measures)
            plan.utility[dataset, metric.name] = add(summary)
    plan.training = {a.name: attacks.fits(a) for a in attackers if not a.capabilities.fuses}
    for name, fits in plan.training.items():
        if fits:
            plan.validation[name] = add(SummariseTraining(speech.train, tuple(fits)))
    return plan
