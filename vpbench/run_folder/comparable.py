"""Decides whether two runs can be ranked together: they must have faced the same tests."""

from collections.abc import Iterator, Sequence

from vpbench.problems import join_names
from vpbench.run_folder.metadata import PluginMetadata, RunMetadata
from vpbench.run_folder.released import SOURCES_OF_REVISION_1

#: Plugins that give the same metrics, and so stand in for each other.
SAME_METRIC = {
    **dict.fromkeys(("ctc-wer", "speechbrain-wer"), "wer"),
    **dict.fromkeys(("hub-emotion", "fold-emotion", "emotion2vec"), "emotion"),
}


def differences(ours: RunMetadata, theirs: RunMetadata) -> Iterator[str]:
    """Each reason why the systems of two runs cannot be ranked together, in words."""
    if odd := ours.evals.keys() ^ theirs.evals.keys():
        yield f"only one has the trials of {join_names(sorted(odd))}"
    for name in ours.evals:
        if name in theirs.evals and ours.evals[name].hash != theirs.evals[name].hash:
            yield f"their trials of {name!r} differ"
    if ours.data.get("train") != theirs.data.get("train"):
        yield "their attackers have different training speech"
    if odd := ours.attackers.keys() ^ theirs.attackers.keys():
        yield f"only one has the attackers {join_names(sorted(odd))}"
    for name in ours.attackers:
        if name not in theirs.attackers:
            continue
        if what := plugin_difference(_attacking(ours, name), _attacking(theirs, name)):
            yield f"their attackers {name!r} differ in their {what}"
    for name in sorted(ours.attributes.keys() & theirs.attributes.keys()):
        both = [_with_encoders(run, [run.attributes[name]]) for run in (ours, theirs)]
        if what := plugin_difference(*both):
            yield f"their attribute attackers {name!r} differ in their {what}"
    for name in sorted(ours.labels.keys() & theirs.labels.keys()):
        if ours.labels[name] != theirs.labels[name]:
            yield f"their utterances differ in the label {name!r}"
    for use in dict.fromkeys(plugin.use for plugin in ours.utility.values()):
        first, second = _measuring(ours, use), _measuring(theirs, use)
        what = plugin_difference(first, second) if second else ""
        if what:
            yield f"their utility metrics {use!r} differ in their {what}"
    if (ours.ranking.group, ours.ranking.max_wer) != (theirs.ranking.group, theirs.ranking.max_wer):
        yield "their `ranking` differs"


def plugin_difference(ours: Sequence[PluginMetadata], theirs: Sequence[PluginMetadata]) -> str:
    """The first respect in which two lists of plugins differ, or "" if they give equal results."""
    if [plugin.use for plugin in ours] != [plugin.use for plugin in theirs]:
        return "plugin"
    pairs = list(zip(ours, theirs, strict=True))
    if any(_options(first, second) != _options(second, first) for first, second in pairs):
        return "options"
    if any(sorted(a.files.values()) != sorted(b.files.values()) for a, b in pairs):
        return "model files"
    if not all(_same_code(first, second) for first, second in pairs):
        return "code"
    return ""


def _options(plugin: PluginMetadata, other: PluginMetadata) -> dict[str, object]:
    """The options to compare. One that only this version has counts unless it is at its default."""
    found = {}
    for name, value in plugin.options.items():
        is_new_default = name not in other.options and name in plugin.at_default
        if name != "timeout" and not is_new_default:  # a time limit changes no result
            # A model is known by its content, wherever it lies.
            found[name] = plugin.files.get(value, value) if isinstance(value, str) else value
    return found


def _same_code(first: PluginMetadata, second: PluginMetadata) -> bool:
    for module in first.modules.keys() & second.modules.keys():
        if first.modules[module] != second.modules[module]:
            return False
    for old, new in ((first, second), (second, first)):
        if not old.modules and any(revision != 1 for revision in new.modules.values()):
            return False  # the old run predates revisions, when each was 1
    revisions = _revision(first), _revision(second)
    if None not in revisions:
        return revisions[0] == revisions[1]
    if first.code and second.code:
        return first.code == second.code
    return first.source == second.source


def _revision(plugin: PluginMetadata) -> int | None:
    if not plugin.code and plugin.source in SOURCES_OF_REVISION_1:
        return 1
    return plugin.revision


def _attacking(run: RunMetadata, name: str) -> list[PluginMetadata]:
    attacker = run.attackers[name]
    teachers = [plugin for plugin in attacker.train_systems.values() if plugin]
    return _with_encoders(run, [attacker.plugin, *attacker.purifiers, *teachers])


def _measuring(run: RunMetadata, use: str) -> list[PluginMetadata]:
    metric = SAME_METRIC.get(use, use)
    own = [each for each in run.utility.values() if SAME_METRIC.get(each.use, each.use) == metric]
    return _with_encoders(run, own)


def _with_encoders(run: RunMetadata, plugins: Sequence[PluginMetadata]) -> list[PluginMetadata]:
    """The plugins, then the encoders that they name, then those that these name."""
    found = list(plugins)
    for plugin in found:
        found += [run.encoders[name] for name in plugin.encoders]
    return found
