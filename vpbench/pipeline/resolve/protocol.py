"""The second step of a run: loads a protocol's data and checks its plugins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vpbench.data.utterance import Utterance
from vpbench.pipeline.resolve.configure import Configs, Configurer
from vpbench.pipeline.resolve.consistency import check_data_needs, check_references
from vpbench.pipeline.resolve.label_checks import check_labels
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.pipeline.tasks.inspection import DataSplits
from vpbench.plugins.inputs import Data
from vpbench.plugins.options import leaves
from vpbench.plugins.registry import KINDS
from vpbench.problems import Problem, Problems, input_error, join_names, suggestion
from vpbench.protocol.corpus import Corpus, load_corpus
from vpbench.protocol.limit import limited
from vpbench.protocol.loading import LoadedProtocol
from vpbench.protocol.schema import CONTROL, name_error

Section = dict[str, PluginConfig]


def resolve_protocol(
    protocol: LoadedProtocol,
    only: Sequence[str],
    machine: Machine,
    problems: Problems,
    limit: int | None = None,
) -> Setup:
    """Raises InputError with all problems, the earlier ones included.

    Args:
        protocol: as it was loaded.
        only: the systems to keep, or none for all.
        machine: runs the checks of the plugins.
        problems: those found so far.
        limit: how many utterances to try it on, if not all.
    """
    document, only = protocol.document, [*only, *protocol.added]
    if limit is not None and limit < 2:
        problems.add(f"--limit {limit}: a trial of each kind takes at least 2")
    systems = _systems(protocol, only, problems)
    encoders, attackers = _section(protocol, "encoder"), _section(protocol, "attacker")
    utility = _section(protocol, "utility metric")
    attributes = _section(protocol, "attribute attacker")
    judges = [*attackers.values(), *attributes.values(), *utility.values()]
    for config in (*_section(protocol, "anonymizer").values(), *encoders.values(), *judges):
        if error := name_error(config.name):
            problems.add(error, document.location(*config.keys))

    problems_before = len(problems)
    corpus = load_corpus(document, machine.cache, problems)
    data = None
    if corpus.evals and len(problems) == problems_before:
        if limit is not None:
            entries = [config.values for config in systems.values()]
            corpus = limited(corpus, max(2, limit), leaves(entries, str))
        data = _data(corpus)
    if not corpus.evals and not problems:
        problems.add("`data.eval` names no evaluation set", document.location("data"))
    if not judges and not problems:
        message = "there is nothing to measure: add `attackers` or `utility`"
        problems.add(message, document.location())

    configurer = Configurer(document, encoders, machine, problems)
    inspected = configurer.inspect([*encoders.values(), *judges, *systems.values()])
    splits = DataSplits(data) if data else None
    encoders = configurer.check_encoders(_updated(encoders, inspected), splits)
    checked = configurer.check([inspected[judge.keys] for judge in judges], encoders, splits)
    attackers, utility = _updated(attackers, checked), _updated(utility, checked)
    attributes = _updated(attributes, checked)
    setup = Setup(protocol, corpus, encoders, {}, attackers, utility, attributes=attributes)

    # The systems come last, since the attackers decide which of them get the training speech.
    teachers = {name for attacker in attackers.values() for name in attacker.runner.train_systems}
    others = {
        name: config
        for name, config in _section(protocol, "anonymizer").items()
        if name in teachers and name not in (CONTROL, *systems)
    }
    inspected |= configurer.inspect(others.values())
    learners = [*attackers.values(), *attributes.values()]
    if data and not teachers and not any(map(setup.needs_anonymized_train, learners)):
        data = replace(data, train=())
        splits = DataSplits(data)
    checked = configurer.check(_updated(systems | others, inspected).values(), encoders, splits)
    systems, others = _updated(systems, checked), _updated(others, checked)
    setup = replace(setup, systems=systems, other_systems=others)

    check_data_needs(setup, [*data.enrol, *data.trial, *data.train] if data else None, problems)
    check_references(setup, not only, problems)
    if data:
        check_labels(setup, problems)
    _raise_in_order(problems)
    return setup


def resolve_one_system(
    protocol: LoadedProtocol,
    system: str,
    recordings: Sequence[Utterance],
    targets: tuple[Utterance, ...],
    machine: Machine,
    problems: Problems,
) -> Setup:
    """The same for `vpbench anonymize`. It loads no more than that system needs.

    Any `targets` take the place of the protocol's.
    """
    systems, all_encoders = _systems(protocol, [system], problems), _section(protocol, "encoder")
    if len(systems) > 1 or not systems.keys() <= {system}:
        raise input_error(f"{system!r} is a sweep; name one of {join_names(map(repr, systems), 3)}")
    configurer = Configurer(protocol.document, all_encoders, machine, problems)
    systems = _updated(systems, configurer.inspect(systems.values()))
    encoders: Section = {}
    users = systems
    while users:
        named = {name for user in users.values() for name in user.encoders} - encoders.keys()
        users = {name: config for name, config in all_encoders.items() if name in named}
        users = _updated(users, configurer.inspect(users.values()))
        encoders |= users

    # First without data, to learn which data they need.
    encoders = configurer.check_encoders(encoders, None)
    checked = configurer.check(systems.values(), encoders, None)
    capabilities = [config.capabilities for config in (*encoders.values(), *checked.values())]
    converts = any(each.converts for each in capabilities)
    parts = ["targets"] if converts and not targets else []
    if any(each.needs_speech for each in capabilities):
        parts += ["train", "fit"]
    corpus = load_corpus(protocol.document, machine.cache, problems, parts) if parts else Corpus()
    if targets:
        corpus = replace(corpus, targets=targets)
        if not converts and all(config.resolved for config in checked.values()):
            problems.add(f"--targets has no effect, since {system} takes no target speaker")
    setup = Setup(protocol, corpus, encoders, _updated(systems, checked))
    check_data_needs(setup, None if problems else recordings, problems)
    if not problems:
        splits = DataSplits(Data(fit=corpus.fit, targets=corpus.targets, trial=recordings))
        checked = configurer.check(systems.values(), encoders, splits)
    _raise_in_order(problems)
    return replace(setup, systems=_updated(systems, checked))


def _section(protocol: LoadedProtocol, kind: str) -> Section:
    section = KINDS[kind].group
    entries = getattr(protocol.settings, section)
    return {name: PluginConfig(kind, name, (section, name), entries[name]) for name in entries}


def _systems(protocol: LoadedProtocol, only: Sequence[str], problems: Problems) -> Section:
    systems = _section(protocol, "anonymizer")
    if systems.pop(CONTROL, None):
        problems.add(
            f"{CONTROL!r} is the unprotected control, which is always there; pick another name",
            protocol.document.location("anonymizers", CONTROL),
        )
    known = [CONTROL, *systems, *(point.sweep for point in protocol.sweeps.values())]
    for name in only:
        if name not in known:
            problems.add(f"the protocol has no system {name!r}.{suggestion(name, known)}")
    wanted = [*only, *(name for name, point in protocol.sweeps.items() if point.sweep in only)]
    return {name: config for name, config in systems.items() if not only or name in wanted}


def _updated(section: Mapping[str, PluginConfig], configs: Configs) -> Section:
    return {name: configs[config.keys] for name, config in section.items()}


def _data(corpus: Corpus) -> Data:
    enrol = [utterance for trials in corpus.evals.values() for utterance in trials.enrol]
    trial = [utterance for trials in corpus.evals.values() for utterance in trials.trial]
    return Data(corpus.train, corpus.fit, corpus.targets, enrol, trial)


def _raise_in_order(problems: Problems) -> None:
    def position(problem: Problem) -> tuple[str, int]:
        location = problem.location
        return (location.file, location.line or 0) if location else ("", 0)

    problems.sort(key=position)
    problems.raise_any()
