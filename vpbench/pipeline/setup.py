"""Everything that is known before work starts: the protocol, its data and its plugins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from vpbench.data.utterance import Utterance, genders
from vpbench.pipeline.configure import Configurer
from vpbench.pipeline.entry import Entry, purifier_entry
from vpbench.pipeline.held_out import held_out_fault
from vpbench.pipeline.inspection import Listing
from vpbench.pipeline.machine import Machine
from vpbench.pipeline.targets import targets_fault
from vpbench.plugins.inputs import Data
from vpbench.plugins.options import CONVERTER_OPTIONS
from vpbench.problems import Problems, suggestion
from vpbench.protocol.corpus import Corpus, load_corpus
from vpbench.protocol.document import Document
from vpbench.protocol.layout import check_layouts
from vpbench.protocol.schema import CONTROL, Protocol, name_fault, parse


@dataclass
class Setup:
    """`systems` lacks the control, which has no plugin."""

    document: Document
    protocol: Protocol
    corpus: Corpus
    encoders: dict[str, Entry]
    systems: dict[str, Entry]
    attackers: dict[str, Entry]
    utility: dict[str, Entry]

    def members(self, attacker: Entry) -> list[Entry]:
        """The attackers that a fusion joins; any other attacker is its own only member."""
        if not attacker.traits.fuses:
            return [attacker]
        return [self.attackers[n] for n in attacker.runner["attackers"] if n in self.attackers]

    def is_trained(self, attacker: Entry) -> bool:
        """Whether it learns from the system's output, itself or through a purifier."""
        return any(
            member.traits.trains_on == "anonymized"
            or any(p.traits.learns for p in member.purifiers)
            for member in self.members(attacker)
        )

    def needs_anonymized_train(self, attacker: Entry) -> bool:
        return attacker.traits.fuses or self.is_trained(attacker)

    def applies(self, attacker: Entry, system: str) -> bool:
        """An attacker that needs targets applies only where they vary."""
        if not any(member.traits.needs_targets for member in self.members(attacker)):
            return True
        if not (entry := self.systems.get(system)):
            return False
        is_fixed = entry.runner.get("targets") in genders(self.corpus.targets)
        return entry.traits.names_targets or (entry.traits.converts and not is_fixed)


def set_up(
    document: Document,
    only: Sequence[str],
    machine: Machine,
    problems: Problems,
    recordings: Sequence[Utterance] | None = None,
) -> Setup:
    """Raises InputError with all problems. With `recordings`, sets up for anonymizing them only."""
    protocol = parse(Protocol, document, (), problems)

    def entries(kind: str, section: str) -> dict[str, Entry]:
        values = getattr(protocol, section)
        for name in values:
            if recordings is None and (fault := name_fault(name)):
                problems.add(fault, document.place(section, name))
        return {name: Entry(kind, name, (section, name), values[name]) for name in values}

    systems = entries("anonymizer", "anonymizers")
    if systems.pop(CONTROL, None):
        message = (
            f"{CONTROL!r} is the unprotected control, which is always there; pick another name"
        )
        problems.add(message, document.place("anonymizers", CONTROL))
    for name in only:
        if name not in (known := [CONTROL, *systems]):
            problems.add(f"the protocol has no system {name!r}.{suggestion(name, known)}")
    systems = {name: entry for name, entry in systems.items() if not only or name in only}
    setup = Setup(document, protocol, Corpus(), entries("encoder", "encoders"), systems, {}, {})
    configurer = Configurer(document, setup.encoders, machine, problems)
    if recordings is None:
        setup.attackers = entries("attacker", "attackers")
        setup.utility = entries("utility metric", "utility")
        _set_up_run(setup, configurer, every_system=not only)
    else:
        _set_up_anonymizing(setup, configurer, recordings)
    problems.sort(key=lambda p: (p.place.file, p.place.line or 0) if p.place else ("", 0))
    problems.raise_any()
    return setup


def _set_up_run(setup: Setup, configurer: Configurer, every_system: bool) -> None:
    document, problems = setup.document, configurer.problems
    known = len(problems)
    corpus = setup.corpus = load_corpus(document, configurer.cache, problems)
    sound = len(problems) == known and bool(corpus.evals)
    if not setup.protocol.data.get("eval") and not problems:
        problems.add("`data.eval` names no evaluation set", document.place("data"))
    if not (setup.attackers or setup.utility or problems):
        problems.add("there is nothing to measure: add `attackers` or `utility`", document.place())

    judges = [*setup.encoders.values(), *setup.attackers.values(), *setup.utility.values()]
    configurer.inspect([*judges, *setup.systems.values()])
    for attacker in setup.attackers.values():
        for i, value in enumerate(attacker.runner.get("purify", ())):
            attacker.purifiers.append(purifier_entry(value, (*attacker.keys, "purify", i)))
    purifiers = [entry for attacker in setup.attackers.values() for entry in attacker.purifiers]
    configurer.inspect(purifiers)

    enrol = [utterance for trials in corpus.evals.values() for utterance in trials.enrol]
    trial = [utterance for trials in corpus.evals.values() for utterance in trials.trial]
    data = Data(corpus.train, corpus.fit, corpus.targets, enrol, trial)
    listing = Listing(data) if sound else None
    configurer.check([*judges, *purifiers], listing)
    if not any(map(setup.needs_anonymized_train, setup.attackers.values())):
        data = replace(data, train=())
        listing = Listing(data) if sound else None
    configurer.check(list(setup.systems.values()), listing)

    _require_data(setup, problems, [*enrol, *trial, *data.train] if sound else None)
    for attacker in setup.attackers.values():
        place = document.place(*attacker.keys)
        if attacker.traits.fuses:
            _check_fusion(setup, attacker, problems)
        judgeable = every_system and all(entry.spec for entry in setup.systems.values())
        if judgeable and not any(setup.applies(attacker, s) for s in [CONTROL, *setup.systems]):
            message = "needs an anonymizer that draws target speakers, and none here does"
            problems.add(f"{attacker.name} {message}", place)
    datasets = setup.protocol.data.get("eval") or {}
    for metric in setup.utility.values():
        for name in metric.runner.get("datasets") or ():
            if name not in datasets and not document.removed("data", "eval", name):
                message = f"`data.eval` has no entry {name!r}.{suggestion(name, datasets)}"
                problems.add(message, document.place(*metric.keys, "datasets"))
    summary = setup.protocol.challenge_summary
    for key, name in summary.model_dump().items() if summary else ():
        if name not in setup.attackers:
            message = f"`attackers` has no entry {name!r}.{suggestion(name, setup.attackers)}"
            problems.add(message, document.place("challenge_summary", key))
    check_layouts(document, problems)


def _set_up_anonymizing(
    setup: Setup, configurer: Configurer, recordings: Sequence[Utterance]
) -> None:
    """Loads no more of the protocol than its one system needs."""
    systems, problems = list(setup.systems.values()), configurer.problems
    configurer.inspect(systems)
    needed: dict[str, Entry] = {}
    while new := _named(setup, [*systems, *needed.values()]).keys() - needed.keys():
        needed |= {name: setup.encoders[name] for name in sorted(new)}
        configurer.inspect([needed[name] for name in sorted(new)])
    setup.encoders = needed
    entries = [*needed.values(), *systems]
    configurer.check(entries, None)
    data = setup.document.values["data"] = dict(setup.protocol.data, eval={})
    if not any(entry.traits.converts for entry in entries):
        data.pop("targets", None)
    if any(entry.traits.learns for entry in entries) or "targets" in data:
        setup.corpus = load_corpus(setup.document, configurer.cache, problems)
    _require_data(setup, problems, None if problems else recordings)
    if not problems:
        corpus = setup.corpus
        listing = Listing(Data(fit=corpus.fit, targets=corpus.targets, trial=recordings))
        configurer.check(systems, listing)


def _named(setup: Setup, entries: Iterable[Entry]) -> dict[str, Entry]:
    return {
        n: setup.encoders[n] for entry in entries for n in entry.encoders if n in setup.encoders
    }


def _require_data(setup: Setup, problems: Problems, sources: Sequence[Utterance] | None) -> None:
    """`sources` are the utterances to anonymize, if the data could be loaded."""
    document, declared = setup.document, setup.protocol.data
    users = [*setup.systems.values(), *setup.attackers.values(), *setup.utility.values()]
    users += [purifier for attacker in setup.attackers.values() for purifier in attacker.purifiers]
    used = _named(setup, [*users, *setup.encoders.values()])
    for entry in [*used.values(), *users]:
        place = document.place(*entry.keys)
        sets = ("fit", "train") if entry.kind == "anonymizer" else ("train",)
        if entry.traits.needs_speech and declared.keys().isdisjoint(sets):
            problems.add(f"{entry.name} must be fitted, so it needs `data.{sets[-1]}`", place)
        given = [key for key in CONVERTER_OPTIONS if key in entry.runner and key in entry.values]
        if given and entry.spec and not entry.traits.converts:
            message = f"`{given[0]}` has no effect, since {entry.name} as set up takes no target"
            problems.add(message, document.place(*entry.keys, given[0]))
        if entry.traits.converts and "targets" not in declared:
            problems.add(f"{entry.name} converts to target speakers: add `data.targets`", place)
        elif entry.traits.converts and sources is not None:
            rule = entry.runner.get("targets", "random")
            if fault := targets_fault(rule, setup.corpus.targets, sources):
                problems.add(f"{entry.name}: {fault}", document.place(*entry.keys, "targets"))


def _check_fusion(setup: Setup, fusion: Entry, problems: Problems) -> None:
    place = setup.document.place(*fusion.keys, "attackers")
    names = fusion.runner["attackers"]
    for name in names:
        if name not in setup.attackers:
            hint = suggestion(name, setup.attackers)
            problems.add(f"`attackers` has no entry {name!r}.{hint}", place)
        elif setup.attackers[name].traits.fuses or names.count(name) > 1:
            problems.add(f"{name!r} is named twice, or is a fusion itself", place)
    if setup.corpus.train and (fault := held_out_fault(setup.corpus.train)):
        problems.add(f"{fusion.name}: {fault}", place)
