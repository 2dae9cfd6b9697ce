"""The third step of a run: expands a resolved protocol into the graph of tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from vpbench.engine.task import Output
from vpbench.pipeline.plan.attack_plan import AttackPlanner, TrialSpeech
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.pipeline.tasks.attack import SummarisePools, SummariseScores
from vpbench.pipeline.tasks.breakdown import Groups, SummariseGalleries, SummariseGroups
from vpbench.pipeline.tasks.checked_audio import DescribeAudio
from vpbench.pipeline.tasks.speech import Shards, shards
from vpbench.pipeline.tasks.training import SummariseTraining
from vpbench.pipeline.tasks.utility import Measure, SummariseMeasures
from vpbench.protocol.schema import CONDITIONS, CONTROL


@dataclass
class SystemPlan:
    """The outputs that one system's results are made of.

    Attributes:
        fit: the anonymizer's own.
        exports: the file in that fit which the run folder keeps.
        audio: the record of its outputs, by evaluation set.
        trial: its trial speech, by evaluation set.
        attacks: by evaluation set, attacker and condition.
        breakdowns: the same three names, with each output by pool, by group or by gallery.
        attributes: by evaluation set and attribute attacker.
        utility: by evaluation set and metric's entry.
        training: by attacker, one fit for each seed.
        validation: by attacker, the metrics of those fits.
        missed: the attackers that apply to it, but that it cannot face.
    """

    fit: Output | None = None
    exports: str = ""
    audio: dict[str, Output] = field(default_factory=dict)
    trial: dict[str, Shards] = field(default_factory=dict)
    attacks: dict[tuple[str, str, str], Output] = field(default_factory=dict)
    breakdowns: list[tuple[tuple[str, str, str], Output]] = field(default_factory=list)
    attributes: dict[tuple[str, str], Output] = field(default_factory=dict)
    utility: dict[tuple[str, str], Output] = field(default_factory=dict)
    training: dict[str, list[Output]] = field(default_factory=dict)
    validation: dict[str, Output] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)

    @property
    def goals(self) -> list[Output]:
        """All of those outputs that the report reads."""
        fits = [self.fit] if self.fit else []
        fits += self.validation.values()
        fits += [fit for seeds in self.training.values() for fit in seeds]  # for their logs
        attacks = [*self.attacks.values(), *(output for _, output in self.breakdowns)]
        attacks += self.attributes.values()
        return [*self.audio.values(), *attacks, *fits, *self.utility.values()]


@dataclass(frozen=True)
class Plan:
    """What a run must compute: the plan of each system, the control first, and all their goals."""

    setup: Setup
    systems: Mapping[str, SystemPlan]
    goals: tuple[Output, ...]


def plan_run(setup: Setup, machine: Machine, needs_trial_audio: bool = False) -> Plan:
    """Adds the run's tasks to the machine's graph.

    Ask with `needs_trial_audio` for the anonymized trial speech too, which may have left the cache
    while all that was made of it is there.
    """
    speech = SpeechPlanner(setup, machine.graph, machine.ranks)
    systems = {name: plan_system(speech, name) for name in (CONTROL, *setup.systems)}
    goals = [goal for system in systems.values() for goal in system.goals]
    if needs_trial_audio:
        for system in systems.values():
            for trial in system.trial.values():
                goals += [part.audio for part in trial if part.audio]
    return Plan(setup, systems, tuple(goals))


def plan_system(speech: SpeechPlanner, system: str) -> SystemPlan:
    """Adds the tasks that anonymize, attack and measure one system, or the control."""
    setup, add = speech.setup, speech.graph.add
    plan, config = SystemPlan(), setup.systems.get(system)
    if config and config.broken:
        return plan
    attackers = [each for each in setup.attackers.values() if setup.applies(each, system)]
    if config:
        plan.fit, plan.exports = speech.anonymizer(system).state, config.capabilities.exports
    if config and not config.capabilities.covers_train:
        plan.missed = [each.name for each in attackers if setup.needs_anonymized_train(each)]
        attackers = [each for each in attackers if each.name not in plan.missed]
    attributes = list(setup.attributes.values())
    if config and not config.capabilities.covers_train:
        attributes = [each for each in attributes if not each.capabilities.learns]
    if not any(trials.enrol for trials in setup.corpus.evals.values()):
        attackers = []
    attacks = AttackPlanner(speech, system)
    for dataset, trials in setup.corpus.evals.items():
        clear, groups = shards(trials.enrol), Groups.of(trials.trial, setup.group_by)
        plan.trial[dataset] = speech.anonymized(system, shards(trials.trial), "trial")
        outputs = {"enrol": speech.anonymized(system, clear, "enrol"), "trial": plan.trial[dataset]}
        checked = {role: speech.checked(side) for role, side in outputs.items() if side}
        if config:
            if any(_learns_from(setup, each, system) for each in (*attackers, *attributes)):
                checked["train"] = speech.anonymized_train(system)
            plan.audio[dataset] = add(DescribeAudio(checked))
        for attacker in attackers if trials.enrol else ():
            for condition, side in zip(CONDITIONS, (clear, checked["enrol"]), strict=True):
                test = TrialSpeech(trials, side, checked["trial"])
                _plan_attack(plan, attacks, (dataset, attacker.name, condition), test, groups)
        for each in attributes:
            if setup.measures(each, dataset):
                plan.attributes[dataset, each.name] = attacks.inferred(
                    each, checked["trial"], groups
                )
        for metric in setup.utility.values():
            if setup.measures(metric, dataset):
                summary = _plan_metric(speech, metric, outputs["trial"], groups)
                plan.utility[dataset, metric.name] = summary
    for attacker in attackers:
        fits = [] if attacker.capabilities.fuses else attacks.fits(attacker)
        if fits:
            plan.training[attacker.name] = fits
            plan.validation[attacker.name] = add(SummariseTraining(speech.train, tuple(fits)))
    return plan


def _plan_attack(
    plan: SystemPlan,
    attacks: AttackPlanner,
    names: tuple[str, str, str],
    test: TrialSpeech,
    groups: Groups,
) -> None:
    """Adds one attack and its breakdowns. `names` are its set, attacker and condition."""
    dataset, corpus, add = names[0], attacks.setup.corpus, attacks.add
    attacker = attacks.setup.attackers[names[1]]
    runs = attacks.runs(attacker, test)
    plan.attacks[names] = add(SummariseScores(test.trials, runs))
    if groups.members:
        plan.breakdowns.append((names, add(SummariseGroups(test.trials, groups, runs))))
    if sizes := corpus.galleries.get(dataset):
        plan.breakdowns.append((names, add(SummariseGalleries(test.trials, sizes, runs))))
    for pool in corpus.pools.get(dataset, ()):
        pooled = attacks.runs(attacker, replace(test, pool=pool))
        plan.breakdowns.append((names, add(SummarisePools(pool, pooled))))


def _learns_from(setup: Setup, attacker: PluginConfig, system: str) -> bool:
    """Whether the attacker needs that system's training speech."""
    return setup.needs_anonymized_train(attacker) or system in (attacker.runner.train_systems or ())


def _plan_metric(
    speech: SpeechPlanner, metric: PluginConfig, trial: Shards, groups: Groups
) -> Output:
    resolved, add = speech.with_fitted_encoders(metric), speech.graph.add
    if metric.capabilities.learns:
        train = speech.with_features(metric.encoders, speech.train)
        resolved = speech.fitted(metric, resolved, train, originals=speech.train)
    measures = tuple(add(Measure(resolved, part, speech.seed)) for part in trial)
    return add(SummariseMeasures(resolved, tuple(part.shard for part in trial), measures, groups))
