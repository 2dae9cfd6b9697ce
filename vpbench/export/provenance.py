"""What run.json says of how a run was set up."""

import datetime
import platform
from collections.abc import Sequence
from importlib import metadata

import numpy as np

import vpbench
from vpbench.data.labels import labels_hash
from vpbench.data.trials import NO_TRIALS, Trials
from vpbench.data.utterance import Utterance, genders
from vpbench.export.commit import commit_of
from vpbench.keys import digest
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.plugins.fingerprints import SPEAKER, speaker_fingerprint
from vpbench.plugins.imports import with_late_imports
from vpbench.plugins.source import Source
from vpbench.protocol.schema import CONTROL
from vpbench.protocol.suites import complete_suite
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
    """All of run.json that is known before any work."""
    protocol, corpus = setup.protocol.settings, setup.corpus
    sets = {"train": corpus.train, "fit": corpus.fit, "targets": corpus.targets}
    return RunMetadata(
        name=protocol.name,
        note=protocol.note,
        date=datetime.date.today().isoformat(),
        display_names=protocol.display_names,
        protocol=protocol.model_dump(exclude={"extends"}),
        suite=complete_suite(setup.protocol.document.values),
        limit=corpus.limit,
        ranking=protocol.ranking,
        tables=dict(setup.protocol.tables),
        device=device,
        ranks=ranks,
        versions=_versions(),
        data={name: _set(utterances) for name, utterances in sets.items() if utterances},
        evals={name: _eval(trials) for name, trials in corpus.evals.items()},
        overlaps=list(corpus.overlaps),
        encoders={name: _plugin(config) for name, config in setup.encoders.items()},
        attackers={name: _attacker(setup, config) for name, config in setup.attackers.items()},
        attributes={name: _plugin(config) for name, config in setup.attributes.items()},
        labels=_labels(setup),
        outputs={
            k: v for each in setup.utility.values() for k, v in each.capabilities.outputs.items()
        },
        utility={name: _plugin(config) for name, config in setup.utility.items()},
        systems={name: _system(setup, name) for name in (CONTROL, *setup.systems)},
    )


def _versions() -> dict[str, str]:
    versions = {"vpbench": vpbench.__version__}
    if commit := commit_of():
        versions["commit"] = commit
    versions["python"] = platform.python_version()
    return versions | {name: metadata.version(name) for name in PACKAGES}


def _labels(setup: Setup) -> dict[str, str]:
    names = set(setup.group_by)
    for config in (*setup.attributes.values(), *setup.utility.values()):
        names.update(config.capabilities.needs_labels)
    tried = [utterance for trials in setup.corpus.evals.values() for utterance in trials.trial]
    return {name: labels_hash(tried, [name]) for name in sorted(names)}


def _plugin(config: PluginConfig) -> PluginMetadata:
    inspection = config.inspection
    fingerprints = config.capabilities.fingerprints
    if config.kind == "encoder" and config.resolved:
        fingerprints = list(config.resolved.factory.fingerprints)
    found = PluginMetadata(
        use=config.values["use"],
        options=inspection.options | config.runner.model_dump(exclude_unset=True),
        at_default=inspection.at_default,
        revision=inspection.revision,
        libraries=inspection.libraries,
        files=dict(config.file_hashes),
        encoders=config.encoders,
        variant=config.capabilities.variant,
        marks=[each for each in fingerprints if not each.startswith(SPEAKER)],
    )
    if config.resolved:
        source = config.resolved.factory.source
        found.source, found.modules = source.bytes_hash, source.modules
        found.code = _code_hash(source, config.guessed_inputs)
    return found


def _code_hash(source: Source, guessed_inputs: Sequence[str]) -> str:
    """A hash of its own code, with its late imports and the files that it did not declare."""
    late_files = source.late_files
    if source.notes:  # this run may be the first that saw some
        late_files = with_late_imports(source, source.notes).late_files | late_files
    if not (late_files or guessed_inputs):
        return source.own_hash
    return digest(source.own_hash, sorted(late_files.values()), guessed_inputs)


def _attacker(setup: Setup, config: PluginConfig) -> AttackerMetadata:
    members = setup.members(config)
    listeners = [*members, *setup.encoders_of(members).values()]
    return AttackerMetadata(
        plugin=_plugin(config),
        trained=setup.is_trained(config),
        encoders=sorted({name for member in members for name in member.encoders}),
        purifiers=list(map(_plugin, config.purifiers)),
        members=[member.name for member in members if member is not config],
        knows=sorted({name for each in listeners for name in each.capabilities.knows}),
        is_floor=config.capabilities.is_floor,
        train_systems={
            name: None if name == CONTROL else _plugin(setup.anonymizer(name))
            for name in config.runner.train_systems
        },
    )


def _system(setup: Setup, name: str) -> SystemMetadata:
    attackers, corpus = setup.attackers.values(), setup.corpus
    not_applicable = [each.name for each in attackers if not setup.applies(each, name)]
    if name == CONTROL:
        return SystemMetadata(not_applicable=not_applicable)
    config = setup.systems[name]
    met_elsewhere = set(config.capabilities.fingerprints)
    met_here = _speakers(corpus.fit) if config.capabilities.needs_speech else set()
    met_training_speakers = not _speakers(corpus.train).isdisjoint(met_elsewhere | met_here)
    point = setup.protocol.sweeps.get(name)
    return SystemMetadata(
        plugin=_plugin(config),
        sweep=point.sweep if point else "",
        swept=dict(point.values) if point else {},
        changes_voice=config.capabilities.changes_voice,
        in_sample=met_training_speakers and any(map(setup.is_trained, attackers)),
        known_speakers={
            dataset: len(met_elsewhere & _speakers(trials.enrol + trials.trial))
            for dataset, trials in corpus.evals.items()
        },
        failures=[config.broken] if config.broken else [],
        not_applicable=not_applicable,
        not_run_by=[] if setup.can_be_run(name) else [a.name for a in attackers if _runs_it(a)],
    )


def _runs_it(attacker: PluginConfig) -> bool:
    """Whether it anonymizes speech itself, beyond the one copy of the training speech."""
    copies = [each.runner.copies for each in (attacker, *attacker.purifiers)]
    return attacker.runner.enrol_copies > 0 or max(copies) > 1


def _across_genders(trials: Trials) -> int:
    gender_of = genders(trials.enrol + trials.trial)
    enrolled, tried = trials.pairs()[~trials.is_target()].T
    enrol_genders = np.array([gender_of[speaker] or "?" for speaker in trials.speakers])
    trial_genders = np.array([gender_of[each.speaker] or "unknown" for each in trials.trial])
    return int((enrol_genders[enrolled] != trial_genders[tried]).sum())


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
        across_genders=0 if trials.rule in ("same-gender", NO_TRIALS) else _across_genders(trials),
    )
