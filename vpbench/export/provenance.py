"""What run.json says of how a run was set up."""

import platform
from collections.abc import Sequence
from importlib import metadata

import vpbench
from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance, genders
from vpbench.keys import digest
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.plugins.fingerprints import SPEAKER, speaker_fingerprint
from vpbench.protocol.layout import Layout
from vpbench.protocol.schema import CONTROL
from vpbench.run_folder.metadata import (
    AttackerMetadata,
    EvalMetadata,
    PluginMetadata,
    RunMetadata,
    SetMetadata,
    SystemMetadata,
)

PACKAGES = ("numpy", "soundfile", "soxr", "torch")


def describe(setup: Setup, device: str, ranks: int) -> RunMetadata:
    protocol, corpus = setup.protocol, setup.corpus
    sets = {"train": corpus.train, "fit": corpus.fit, "targets": corpus.targets}
    return RunMetadata(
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
        encoders={name: _plugin(config) for name, config in setup.encoders.items()},
        attackers={name: _attacker(setup, config) for name, config in setup.attackers.items()},
        utility={name: _plugin(config) for name, config in setup.utility.items()},
        systems={name: _system(setup, name) for name in (CONTROL, *setup.systems)},
    )


def _plugin(config: PluginConfig) -> PluginMetadata:
    own = (
        config.resolved.factory.fingerprints if config.kind == "encoder" and config.resolved else ()
    )
    return PluginMetadata(
        use=config.values["use"],
        options=config.inspection.options | config.runner,
        source=digest(sorted(config.resolved.factory.source.files.values()))
        if config.resolved
        else "",
        libraries=config.inspection.libraries,
        files=config.file_hashes,
        encoders=config.encoders,
        variant=config.capabilities.variant,
        marks=[
            fingerprint
            for fingerprint in (*own, *config.capabilities.fingerprints)
            if not fingerprint.startswith(SPEAKER)
        ],
    )


def _attacker(setup: Setup, config: PluginConfig) -> AttackerMetadata:
    members = setup.members(config)
    return AttackerMetadata(
        plugin=_plugin(config),
        trained=setup.is_trained(config),
        encoders=sorted({name for member in members for name in member.encoders}),
        purifiers=list(map(_plugin, config.purifiers)),
        members=[member.name for member in members if member is not config],
    )


def _system(setup: Setup, name: str) -> SystemMetadata:
    attackers = setup.attackers.values()
    facts = SystemMetadata(not_applicable=[a.name for a in attackers if not setup.applies(a, name)])
    if config := setup.systems.get(name):
        facts.plugin, facts.changes_voice = _plugin(config), config.capabilities.changes_voice
        corpus, elsewhere = setup.corpus, set(config.capabilities.fingerprints)
        met = elsewhere | (_speakers(corpus.fit) if config.capabilities.needs_speech else set())
        shared = not met.isdisjoint(_speakers(corpus.train))
        facts.in_sample = shared and any(map(setup.is_trained, attackers))
        facts.known_speakers = {
            dataset: len(elsewhere & _speakers(trials.enrol + trials.trial))
            for dataset, trials in corpus.evals.items()
        }
        facts.failures = [config.broken] if config.broken else []
    return facts


def _speakers(utterances: Sequence[Utterance]) -> set[str]:
    return set(map(speaker_fingerprint, genders(utterances)))


def _set(utterances: Sequence[Utterance]) -> SetMetadata:
    return SetMetadata(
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


def _eval(trials: Trials) -> EvalMetadata:
    is_target = trials.is_target()
    return EvalMetadata(
        enrol=_set(trials.enrol),
        trial=_set(trials.trial),
        rule=trials.rule,
        target_trials=int(is_target.sum()),
        nontarget_trials=int((~is_target).sum()),
        on_both_sides=_on_both_sides(trials),
        hash=trials.key,
    )
