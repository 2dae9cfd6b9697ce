"""Everything that is known before work starts: the protocol, its data and its plugins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from vpbench.data.utterance import Utterance, genders
from vpbench.pipeline.resolve.configure import Configurer
from vpbench.pipeline.resolve.held_out import held_out_error
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.plugin_config import PluginConfig, purifier_config
from vpbench.pipeline.tasks.inspection import DataSplits
from vpbench.pipeline.tasks.targets import targets_error
from vpbench.plugins.inputs import Data
from vpbench.plugins.options import CONVERTER_OPTIONS
from vpbench.problems import Problems, suggestion
from vpbench.protocol.corpus import Corpus, load_corpus
from vpbench.protocol.document import Document
from vpbench.protocol.layout import check_layouts
from vpbench.protocol.schema import CONTROL, Protocol, name_error, parse


@dataclass
class Setup:
    """`systems` lacks the control, which has no plugin."""

    document: Document
    protocol: Protocol
    corpus: Corpus
    encoders: dict[str, PluginConfig]
    systems: dict[str, PluginConfig]
    attackers: dict[str, PluginConfig]
    utility: dict[str, PluginConfig]

    def members(self, attacker: PluginConfig) -> list[PluginConfig]:
        """The attackers that a fusion joins; any other attacker is its own only member."""
        if not attacker.capabilities.fuses:
            return [attacker]
        return [self.attackers[n] for n in attacker.runner["attackers"] if n in self.attackers]

    def is_trained(self, attacker: PluginConfig) -> bool:
        """Whether it learns from the system's output, itself or through a purifier."""
        return any(
            member.capabilities.trains_on == "anonymized"
            or any(p.capabilities.learns for p in member.purifiers)
            for member in self.members(attacker)
        )

    def needs_anonymized_train(self, attacker: PluginConfig) -> bool:
        return attacker.capabilities.fuses or self.is_trained(attacker)

    def applies(self, attacker: PluginConfig, system: str) -> bool:
        """An attacker that needs targets applies only where they vary."""
        if not any(member.capabilities.needs_targets for member in self.members(attacker)):
            return True
        if not (config := self.systems.get(system)):
            return False
        is_fixed = config.runner.get("targets") in genders(self.corpus.targets)
        return config.capabilities.names_targets or (config.capabilities.converts and not is_fixed)


def set_up(
    document: Document,
    only: Sequence[str],
    machine: Machine,
    problems: Problems,
    recordings: Sequence[Utterance] | None = None,
) -> Setup:
    """Raises InputError with all problems. With `recordings`, sets up for anonymizing them only."""
    protocol = parse(Protocol, document, (), problems)

    def configs(kind: str, section: str) -> dict[str, PluginConfig]:
        values = getattr(protocol, section)
        for name in values:
            if recordings is None and (error := name_error(name)):
                problems.add(error, document.location(section, name))
        return {name: PluginConfig(kind, name, (section, name), values[name]) for name in values}

    systems = configs("anonymizer", "anonymizers")
    if systems.pop(CONTROL, None):
        message = (
            f"{CONTROL!r} is the unprotected control, which is always there; pick another name"
        )
        problems.add(message, document.location("anonymizers", CONTROL))
    for name in only:
        if name not in (known := [CONTROL, *systems]):
            problems.add(f"the protocol has no system {name!r}.{suggestion(name, known)}")
    systems = {name: config for name, config in systems.items() if not only or name in only}
    setup = Setup(document, protocol, Corpus(), configs("encoder", "encoders"), systems, {}, {})
    configurer = Configurer(document, setup.encoders, machine, problems)
    if recordings is None:
        setup.attackers = configs("attacker", "attackers")
        setup.utility = configs("utility metric", "utility")
        _set_up_run(setup, configurer, every_system=not only)
    else:
        _set_up_anonymizing(setup, configurer, recordings)
    problems.sort(key=lambda p: (p.location.file, p.location.line or 0) if p.location else ("", 0))
    problems.raise_any()
    return setup


def _set_up_run(setup: Setup, configurer: Configurer, every_system: bool) -> None:
    document, problems = setup.document, configurer.problems
    known = len(problems)
    corpus = setup.corpus = load_corpus(document, configurer.cache, problems)
    sound = len(problems) == known and bool(corpus.evals)
    if not setup.protocol.data.get("eval") and not problems:
        problems.add("`data.eval` names no evaluation set", document.location("data"))
    if not (setup.attackers or setup.utility or problems):
        problems.add(
            "there is nothing to measure: add `attackers` or `utility`", document.location()
        )

    judges = [*setup.encoders.values(), *setup.attackers.values(), *setup.utility.values()]
    configurer.inspect([*judges, *setup.systems.values()])
    for attacker in setup.attackers.values():
        for i, value in enumerate(attacker.runner.get("purify", ())):
            attacker.purifiers.append(purifier_config(value, (*attacker.keys, "purify", i)))
    purifiers = [config for attacker in setup.attackers.values() for config in attacker.purifiers]
    configurer.inspect(purifiers)

    enrol = [utterance for trials in corpus.evals.values() for utterance in trials.enrol]
    trial = [utterance for trials in corpus.evals.values() for utterance in trials.trial]
    data = Data(corpus.train, corpus.fit, corpus.targets, enrol, trial)
    splits = DataSplits(data) if sound else None
    configurer.check([*judges, *purifiers], splits)
    if not any(map(setup.needs_anonymized_train, setup.attackers.values())):
        data = replace(data, train=())
        splits = DataSplits(data) if sound else None
    configurer.check(list(setup.systems.values()), splits)

    _require_data(setup, problems, [*enrol, *trial, *data.train] if sound else None)
    for attacker in setup.attackers.values():
        location = document.location(*attacker.keys)
        if attacker.capabilities.fuses:
            _check_fusion(setup, attacker, problems)
        judgeable = every_system and all(config.resolved for config in setup.systems.values())
        if judgeable and not any(setup.applies(attacker, s) for s in [CONTROL, *setup.systems]):
            message = "needs an anonymizer that draws target speakers, and none here does"
            problems.add(f"{attacker.name} {message}", location)
    datasets = setup.protocol.data.get("eval") or {}
    for metric in setup.utility.values():
        for name in metric.runner.get("datasets") or ():
            if name not in datasets and not document.removed("data", "eval", name):
                message = f"`data.eval` has no entry {name!r}.{suggestion(name, datasets)}"
                problems.add(message, document.location(*metric.keys, "datasets"))
    summary = setup.protocol.challenge_summary
    for key, name in summary.model_dump().items() if summary else ():
        if name not in setup.attackers:
            message = f"`attackers` has no entry {name!r}.{suggestion(name, setup.attackers)}"
            problems.add(message, document.location("challenge_summary", key))
    check_layouts(document, problems)


def _set_up_anonymizing(
    setup: Setup, configurer: Configurer, recordings: Sequence[Utterance]
) -> None:
    """Loads no more of the protocol than its one system needs."""
    systems, problems = list(setup.systems.values()), configurer.problems
    configurer.inspect(systems)
    needed: dict[str, PluginConfig] = {}
    while new := _named(setup, [*systems, *needed.values()]).keys() - needed.keys():
        needed |= {name: setup.encoders[name] for name in sorted(new)}
        configurer.inspect([needed[name] for name in sorted(new)])
    setup.encoders = needed
    configs = [*needed.values(), *systems]
    configurer.check(configs, None)
    data = setup.document.values["data"] = dict(setup.protocol.data, eval={})
    if not any(config.capabilities.converts for config in configs):
        data.pop("targets", None)
    if any(config.capabilities.learns for config in configs) or "targets" in data:
        setup.corpus = load_corpus(setup.document, configurer.cache, problems)
    _require_data(setup, problems, None if problems else recordings)
    if not problems:
        corpus = setup.corpus
        splits = DataSplits(Data(fit=corpus.fit, targets=corpus.targets, trial=recordings))
        configurer.check(systems, splits)


def _named(setup: Setup, configs: Iterable[PluginConfig]) -> dict[str, PluginConfig]:
    return {
        n: setup.encoders[n] for config in configs for n in config.encoders if n in setup.encoders
    }


def _require_data(setup: Setup, problems: Problems, sources: Sequence[Utterance] | None) -> None:
    """`sources` are the utterances to anonymize, if the data could be loaded."""
    document, declared = setup.document, setup.protocol.data
    users = [*setup.systems.values(), *setup.attackers.values(), *setup.utility.values()]
    users += [purifier for attacker in setup.attackers.values() for purifier in attacker.purifiers]
    used = _named(setup, [*users, *setup.encoders.values()])
    for config in [*used.values(), *users]:
        location = document.location(*config.keys)
        sets = ("fit", "train") if config.kind == "anonymizer" else ("train",)
        if config.capabilities.needs_speech and declared.keys().isdisjoint(sets):
            problems.add(f"{config.name} must be fitted, so it needs `data.{sets[-1]}`", location)
        given = [key for key in CONVERTER_OPTIONS if key in config.runner and key in config.values]
        if given and config.resolved and not config.capabilities.converts:
            message = f"`{given[0]}` has no effect, since {config.name} as set up takes no target"
            problems.add(message, document.location(*config.keys, given[0]))
        if config.capabilities.converts and "targets" not in declared:
            problems.add(f"{config.name} converts to target speakers: add `data.targets`", location)
        elif config.capabilities.converts and sources is not None:
            rule = config.runner.get("targets", "random")
            if error := targets_error(rule, setup.corpus.targets, sources):
                problems.add(f"{config.name}: {error}", document.location(*config.keys, "targets"))


def _check_fusion(setup: Setup, fusion: PluginConfig, problems: Problems) -> None:
    location = setup.document.location(*fusion.keys, "attackers")
    names = fusion.runner["attackers"]
    for name in names:
        if name not in setup.attackers:
            hint = suggestion(name, setup.attackers)
            problems.add(f"`attackers` has no entry {name!r}.{hint}", location)
        elif setup.attackers[name].capabilities.fuses or names.count(name) > 1:
            problems.add(f"{name!r} is named twice, or is a fusion itself", location)
    if setup.corpus.train and (error := held_out_error(setup.corpus.train)):
        problems.add(f"{fusion.name}: {error}", location)
