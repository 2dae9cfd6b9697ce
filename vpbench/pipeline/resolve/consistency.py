"""Checks that the parts of a protocol fit together, once each is known to be right by itself."""

from collections.abc import Sequence

from vpbench.data.utterance import Utterance
from vpbench.pipeline.resolve.held_out import held_out_error
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.pipeline.tasks.targets import targets_error
from vpbench.plugins.options import CONVERTER_KEYS
from vpbench.problems import Problems, suggestion
from vpbench.protocol.schema import CONTROL, SPLIT_SET

GET_TARGETS = (
    "give --targets FOLDER, with a subfolder of recordings for each. If you have none, run "
    "`vpbench data fetch libri-mini` and give `--protocol libri-mini`, "
    "whose `data.targets` has 12"
)


def check_data_needs(setup: Setup, sources: Sequence[Utterance] | None, problems: Problems) -> None:
    """Each plugin must have the speech that it is fitted on, and each converter its targets.

    `sources` are the utterances to anonymize, or None if the data could not be loaded.
    """
    document = setup.protocol.document
    systems = [*setup.systems.values(), *setup.other_systems.values()]
    users = [
        *systems,
        *setup.attackers.values(),
        *setup.attributes.values(),
        *setup.utility.values(),
    ]
    users += [purifier for attacker in setup.attackers.values() for purifier in attacker.purifiers]
    encoders = setup.encoders_of([*users, *setup.encoders.values()])
    for config in (*encoders.values(), *users):
        has_speech = _has(setup, "train") or (config.kind == "anonymizer" and _has(setup, "fit"))
        if config.capabilities.needs_speech and not has_speech:
            message = f"{config.name} must be fitted, so it needs `data.train`"
            problems.add(message, document.location(*config.keys))
    for system in systems:
        _check_targets(setup, system, sources, problems)


def check_references(setup: Setup, has_every_system: bool, problems: Problems) -> None:
    """Each name of an attacker or an evaluation set must exist, and each attacker be of use."""
    document, settings = setup.protocol.document, setup.protocol.settings
    knows_systems = has_every_system and all(each.resolved for each in setup.systems.values())
    for attacker in setup.attackers.values():
        if attacker.capabilities.fuses:
            _check_fusion(setup, attacker, problems)
        _check_train_systems(setup, attacker, problems)
        applies = any(setup.applies(attacker, system) for system in (CONTROL, *setup.systems))
        if knows_systems and not (applies or attacker.capabilities.is_floor):
            message = "needs an anonymizer that draws target speakers, and none here does"
            problems.add(f"{attacker.name} {message}", document.location(*attacker.keys))
    datasets = list(settings.data.get("eval") or ())
    if "corpus" in settings.data:
        datasets.append(SPLIT_SET)
    for metric in (*setup.utility.values(), *setup.attributes.values()):
        for name in metric.runner.datasets or ():
            if name not in datasets and not document.removed("data", "eval", name):
                message = f"`data.eval` has no entry {name!r}.{suggestion(name, datasets)}"
                problems.add(message, document.location(*metric.keys, "datasets"))
    if settings.challenge_summary:
        for key, name in settings.challenge_summary.model_dump(exclude={"year"}).items():
            if name not in setup.attackers:
                problems.add(_no_attacker(setup, name), document.location("challenge_summary", key))


def _has(setup: Setup, part: str) -> bool:
    """Whether the protocol has that part of `data`, or would have but for an error in it."""
    declared, corpus = setup.protocol.settings.data, setup.corpus
    has_failed_split = "corpus" in declared and not corpus.lists
    return bool(getattr(corpus, part)) or part in declared or has_failed_split


def _check_targets(
    setup: Setup, system: PluginConfig, sources: Sequence[Utterance] | None, problems: Problems
) -> None:
    document = setup.protocol.document
    if not system.capabilities.converts:
        taken = system.runner.model_fields_set
        given = [key for key in CONVERTER_KEYS if key in taken and key in system.values]
        if given and system.resolved:
            message = f"`{given[0]}` has no effect, since {system.name} as set up takes no target"
            problems.add(message, document.location(*system.keys, given[0]))
    elif not _has(setup, "targets"):
        advice = "add `data.targets`" if setup.attackers or setup.utility else GET_TARGETS
        if "corpus" in setup.protocol.settings.data:
            advice += ", or set `data.split.target_speakers`"
        message = f"{system.name} converts to target speakers: {advice}"
        problems.add(message, document.location(*system.keys))
    elif sources is not None:
        error = targets_error(system.runner.targets, setup.corpus.targets, sources)
        if error:
            problems.add(f"{system.name}: {error}", document.location(*system.keys, "targets"))


def _check_train_systems(setup: Setup, attacker: PluginConfig, problems: Problems) -> None:
    location = setup.protocol.document.location(*attacker.keys, "train_systems")
    names = attacker.runner.train_systems
    if names and attacker.resolved and attacker.capabilities.trains_on != "anonymized":
        message = f"`train_systems` has no effect: {attacker.name} trains on no system's output"
        problems.add(message, location)
    known = [CONTROL, *setup.protocol.settings.anonymizers]
    for name in dict.fromkeys(names):
        if name not in known:
            problems.add(f"the protocol has no system {name!r}.{suggestion(name, known)}", location)
            continue
        if names.count(name) > 1:
            problems.add(f"{name!r} is named twice", location)
        system = None if name == CONTROL else setup.anonymizer(name)
        if system and (system.broken or not system.capabilities.covers_train):
            reason = system.broken or "it has no audio for `data.train`"
            problems.add(f"{attacker.name} cannot be trained on {name}: {reason}", location)
        elif attacker.capabilities.needs_targets and not setup.applies(attacker, name):
            problems.add(f"{attacker.name} needs target speakers, and {name} draws none", location)


def _check_fusion(setup: Setup, fusion: PluginConfig, problems: Problems) -> None:
    location = setup.protocol.document.location(*fusion.keys, "attackers")
    names = fusion.runner.attackers
    for name in names:
        if name not in setup.attackers:
            problems.add(_no_attacker(setup, name), location)
        elif setup.attackers[name].capabilities.fuses or names.count(name) > 1:
            problems.add(f"{name!r} is named twice, or is a fusion itself", location)
    error = held_out_error(setup.corpus.train) if setup.corpus.train else ""
    if error:
        problems.add(f"{fusion.name}: {error}", location)


def _no_attacker(setup: Setup, name: str) -> str:
    return f"`attackers` has no entry {name!r}.{suggestion(name, setup.attackers)}"
