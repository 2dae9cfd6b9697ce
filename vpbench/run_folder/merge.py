"""Joins runs into one ranking, which is fair only if they faced the same trials and attackers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vpbench.arrays import Array
from vpbench.problems import InputError, Problem, join_names
from vpbench.protocol.schema import CONTROL
from vpbench.run_folder.metadata import PluginMetadata, ResultRow, RunMetadata, SystemMetadata
from vpbench.run_folder.resamples import Resamples

DIFFERENCES = {"use": "plugin", "options": "options", "files": "model files", "source": "code"}


class Incomparable(InputError):
    pass


@dataclass(frozen=True)
class Run:
    """`origins` has each system's folder, and its name there."""

    metadata: RunMetadata
    figures: Sequence[ResultRow]
    resamples: Resamples
    origins: dict[str, tuple[Path, str]]

    @property
    def folder(self) -> Path:
        return self.origins[CONTROL][0]

    def figures_of(self, system: str) -> list[ResultRow]:
        return [figure for figure in self.figures if figure.system == system]


def merged(runs: Sequence[Run]) -> Run:
    """The control is the first run's. A name that two unlike systems have gets its folder's."""
    if problems := [
        Problem(f"{first.folder} and {run.folder} cannot be ranked together: {reason}")
        for i, run in enumerate(runs)
        for first in runs[:i]
        for reason in _differences(first.metadata, run.metadata)
    ]:
        raise Incomparable(*problems)
    metadata, origins = runs[0].metadata.model_copy(deep=True), dict(runs[0].origins)
    sources = {figure: (runs[0], figure) for figure in runs[0].figures}
    for run in runs[1:]:
        metadata.utility = run.metadata.utility | metadata.utility
        metadata.tables = run.metadata.tables | metadata.tables
        metadata.overlaps = list(dict.fromkeys(metadata.overlaps + run.metadata.overlaps))
        for system, facts in run.metadata.systems.items():
            name, own = system, run.figures_of(system)
            if system == CONTROL:
                known = {(f.dataset, f.attacker, f.metric) for f in sources if f.system == CONTROL}
                own = [f for f in own if (f.dataset, f.attacker, f.metric) not in known]
            elif (metadata.systems.get(system), [f for f in sources if f.system == name]) != (
                facts,
                own,
            ):
                while name in metadata.systems:
                    name += f" ({run.folder.resolve().name})"
                metadata.systems[name], origins[name] = (
                    _adopted(facts, run.metadata),
                    run.origins[system],
                )
            sources |= {replace(figure, system=name): (run, figure) for figure in own}
    metadata.name = " + ".join(dict.fromkeys(run.metadata.name for run in runs))
    metadata.note = " ".join(dict.fromkeys(filter(None, (run.metadata.note for run in runs))))

    def resamples() -> dict[ResultRow, Array]:
        found = ((new, run.resamples.load().get(old)) for new, (run, old) in sources.items())
        return {figure: values for figure, values in found if values is not None}

    return Run(metadata, list(sources), Resamples(resamples), origins)


def _adopted(facts: SystemMetadata, metadata: RunMetadata) -> SystemMetadata:
    """An encoder's name may mean another in the first run, so it goes by its marks."""
    if not (plugin := facts.plugin):
        return facts
    attacking = {name for attacker in metadata.attackers.values() for name in attacker.encoders}
    marks = [mark for name in plugin.encoders for mark in metadata.encoders[name].marks]
    changes = {"marks": plugin.marks + marks, "encoders": sorted(attacking & {*plugin.encoders})}
    return facts.model_copy(update={"plugin": plugin.model_copy(update=changes)})


def _differences(ours: RunMetadata, theirs: RunMetadata) -> Iterator[str]:
    if odd := ours.evals.keys() ^ theirs.evals.keys():
        yield f"only one has the trials of {join_names(sorted(odd))}"
    for name in (name for name in ours.evals if name in theirs.evals):
        if ours.evals[name].hash != theirs.evals[name].hash:
            yield f"their trials of {name!r} differ"
    if ours.data.get("train") != theirs.data.get("train"):
        yield "their attackers have different training speech"
    if odd := ours.attackers.keys() ^ theirs.attackers.keys():
        yield f"only one has the attackers {join_names(sorted(odd))}"
    for name in (name for name in ours.attackers if name in theirs.attackers):
        if what := _unlike(_attacking(ours, name), _attacking(theirs, name)):
            yield f"their attackers {name!r} differ in their {what}"
    for use in dict.fromkeys(facts.use for facts in ours.utility.values()):
        first, second = (_measuring(metadata, use) for metadata in (ours, theirs))
        if second and (what := _unlike(first, second)):
            yield f"their utility metrics {use!r} differ in their {what}"
    if (ours.ranking.group, ours.ranking.max_wer) != (theirs.ranking.group, theirs.ranking.max_wer):
        yield "their `ranking` differs"


def _attacking(metadata: RunMetadata, name: str) -> list[PluginMetadata]:
    attacker = metadata.attackers[name]
    return _with_encoders(metadata, [attacker.plugin, *attacker.purifiers])


def _measuring(metadata: RunMetadata, use: str) -> list[PluginMetadata]:
    """Both recognisers give `wer`, so they count as one kind."""
    kinds = {"ctc-wer": "wer"}
    own = [f for f in metadata.utility.values() if kinds.get(f.use, f.use) == kinds.get(use, use)]
    return _with_encoders(metadata, own)


def _with_encoders(
    metadata: RunMetadata, plugins: Sequence[PluginMetadata]
) -> list[PluginMetadata]:
    named = [metadata.encoders[name] for plugin in plugins for name in plugin.encoders]
    return [*plugins, *(_with_encoders(metadata, named) if named else ())]


def _unlike(ours: Sequence[PluginMetadata], theirs: Sequence[PluginMetadata]) -> str:
    def compared(facts: PluginMetadata) -> dict[str, object]:
        # A model is known by its content, wherever it lies, and a time limit changes no result.
        options = {
            name: facts.files.get(value, value) if isinstance(value, str) else value
            for name, value in facts.options.items()
            if name != "timeout"
        }
        files = sorted(facts.files.values())
        return {"use": facts.use, "options": options, "files": files, "source": facts.source}

    first, second = ([compared(facts) for facts in side] for side in (ours, theirs))
    unlike = (w for k, w in DIFFERENCES.items() if [f[k] for f in first] != [f[k] for f in second])
    return next(unlike, "")
