"""What run.json says of how a run was set up."""

import platform
from collections.abc import Sequence
from importlib import metadata

import vpbench
from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance, genders
from vpbench.keys import digest
from vpbench.pipeline.entry import Entry
from vpbench.pipeline.setup import Setup
from vpbench.plugins.marks import SPEAKER, speaker_mark
from vpbench.protocol.layout import Layout
from vpbench.protocol.schema import CONTROL
from vpbench.report.record import (
    AttackerFacts,
    EvalFacts,
    PluginFacts,
    Record,
    SetFacts,
    SystemFacts,
)

PACKAGES = ("numpy", "soundfile", "soxr", "torch")


def describe(setup: Setup, device: str, ranks: int) -> Record:
    protocol, corpus = setup.protocol, setup.corpus
    sets = {"train": corpus.train, "fit": corpus.fit, "targets": corpus.targets}
    return Record(
        name=protocol.name,
        note=protocol.note,
        protocol=protocol.model_dump(exclude={"extends"}),
        ranking=protocol.ranking,
        tables={name: Layout.model_validate(values) for name, values in protocol.tables.items()},
        device=device,
        ranks=ranks,
        versions={"vpbench": vpbench.__version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in PACKAGES},
        data={name: _set(utterances) for name, utterances in sets.items() if utterances},
        evals={name: _eval(trials) for name, trials in corpus.evals.items()},
        overlaps=corpus.overlaps,
        encoders={name: _plugin(entry) for name, entry in setup.encoders.items()},
        attackers={name: _attacker(setup, entry) for name, entry in setup.attackers.items()},
        utility={name: _plugin(entry) for name, entry in setup.utility.items()},
        systems={name: _system(setup, name) for name in (CONTROL, *setup.systems)},
    )


def _plugin(entry: Entry) -> PluginFacts:
    own = entry.spec.blueprint.marks if entry.kind == "encoder" and entry.spec else ()
    return PluginFacts(
        use=entry.values["use"],
        options=entry.inspection.options | entry.runner,
        source=digest(sorted(entry.spec.blueprint.source.files.values())) if entry.spec else "",
        libraries=entry.inspection.libraries,
        files=entry.file_hashes,
        encoders=entry.encoders,
        variant=entry.traits.variant,
        marks=[mark for mark in (*own, *entry.traits.marks) if not mark.startswith(SPEAKER)],
    )


def _attacker(setup: Setup, entry: Entry) -> AttackerFacts:
    members = setup.members(entry)
    return AttackerFacts(
        plugin=_plugin(entry),
        trained=setup.is_trained(entry),
        encoders=sorted({name for member in members for name in member.encoders}),
        purifiers=list(map(_plugin, entry.purifiers)),
        members=[member.name for member in members if member is not entry],
    )


def _system(setup: Setup, name: str) -> SystemFacts:
    attackers = setup.attackers.values()
    facts = SystemFacts(not_applicable=[a.name for a in attackers if not setup.applies(a, name)])
    if entry := setup.systems.get(name):
        facts.plugin, facts.changes_voice = _plugin(entry), entry.traits.changes_voice
        corpus, elsewhere = setup.corpus, set(entry.traits.marks)
        met = elsewhere | (_speakers(corpus.fit) if entry.traits.needs_speech else set())
        shared = not met.isdisjoint(_speakers(corpus.train))
        facts.in_sample = shared and any(map(setup.is_trained, attackers))
        facts.known_speakers = {
            dataset: len(elsewhere & _speakers(trials.enrol + trials.trial))
            for dataset, trials in corpus.evals.items()
        }
        facts.failures = [entry.broken] if entry.broken else []
    return facts


def _speakers(utterances: Sequence[Utterance]) -> set[str]:
    return set(map(speaker_mark, genders(utterances)))


def _set(utterances: Sequence[Utterance]) -> SetFacts:
    return SetFacts(
        utterances=len(utterances),
        speakers=len(genders(utterances)),
        minutes=round(sum(utterance.seconds for utterance in utterances) / 60, 2),
        hash=digest(utterances),
    )


def _on_both_sides(trials: Trials) -> int:
    """With single utterances as models, only a recording that is compared with itself counts."""
    if trials.rule == "pairs":
        pairs = ((trials.enrol[i].sha256, trials.trial[j].sha256) for i, j in trials.listed)
        return len({ours for ours, theirs in pairs if ours == theirs})
    return len({u.sha256 for u in trials.enrol} & {u.sha256 for u in trials.trial})


def _eval(trials: Trials) -> EvalFacts:
    is_target = trials.is_target()
    return EvalFacts(
        enrol=_set(trials.enrol),
        trial=_set(trials.trial),
        rule=trials.rule,
        target_trials=int(is_target.sum()),
        nontarget_trials=int((~is_target).sum()),
        on_both_sides=_on_both_sides(trials),
        hash=trials.key,
    )
