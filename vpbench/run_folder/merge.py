"""Joins runs into one ranking, which is fair only if they faced the same trials and attackers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from vpbench.arrays import Array
from vpbench.problems import InputError, Problem
from vpbench.protocol.schema import CONTROL
from vpbench.run_folder.comparable import differences, plugin_difference
from vpbench.run_folder.metadata import ResultRow, RunMetadata, SystemMetadata
from vpbench.run_folder.resamples import Resamples


class Incomparable(InputError):
    """Runs that cannot be ranked together. Its problems are the reasons."""


@dataclass(frozen=True)
class Run:
    """A finished run, or several that were joined.

    Attributes:
        figures: the rows of results.csv.
        origins: for each system, the folder of its run and its name there.
    """

    metadata: RunMetadata
    figures: Sequence[ResultRow]
    resamples: Resamples
    origins: dict[str, tuple[Path, str]]

    @property
    def folder(self) -> Path:
        """The folder of the run, or of the first of several."""
        return self.origins[CONTROL][0]

    def rows_of(self, system: str) -> list[ResultRow]:
        """One system's rows of results.csv."""
        return [row for row in self.figures if row.system == system]


def merged(runs: Sequence[Run]) -> Run:
    """Joins the runs, or raises Incomparable.

    The control is the first run's. Where two unlike systems have one name, the later gets its
    folder's name too.
    """
    _require_comparable(runs)
    metadata, origins = runs[0].metadata.model_copy(deep=True), dict(runs[0].origins)
    # For each row of the result, the run that it comes from and the row as it is there.
    sources = {row: (runs[0], row) for row in runs[0].figures}
    for run in runs[1:]:
        _add_settings(metadata, run.metadata)
        for system, system_metadata in run.metadata.systems.items():
            name, rows = system, run.rows_of(system)
            earlier = [row for row in sources if row.system == system]
            if system == CONTROL:
                known = set(map(_subject, earlier))
                rows = [row for row in rows if _subject(row) not in known]
            elif rows != earlier or not _same_system(metadata.systems.get(system), system_metadata):
                while name in metadata.systems:
                    name += f" ({run.folder.resolve().name})"
                metadata.systems[name] = _adopted(system_metadata, run.metadata)
                origins[name] = run.origins[system]
            sources |= {replace(row, system=name): (run, row) for row in rows}
    for system_metadata in metadata.systems.values():
        system_metadata.tests = {}  # a name may mean another system now
    metadata.command = "\n".join(dict.fromkeys(filter(None, (r.metadata.command for r in runs))))
    metadata.date = ", ".join(dict.fromkeys(filter(None, (run.metadata.date for run in runs))))
    metadata.name = " + ".join(dict.fromkeys(run.metadata.name for run in runs))
    metadata.note = " ".join(dict.fromkeys(run.metadata.note for run in runs if run.metadata.note))

    def load_resamples() -> dict[ResultRow, Array]:
        found = {}
        for row, (run, row_there) in sources.items():
            if row_there in run.resamples.load():
                found[row] = run.resamples.load()[row_there]
        return found

    return Run(metadata, list(sources), Resamples(load_resamples), origins)


def _subject(row: ResultRow) -> tuple[str, ...]:
    return row.dataset, row.attacker, row.metric, row.group


def _require_comparable(runs: Sequence[Run]) -> None:
    problems = []
    for first, second in combinations(runs, 2):
        for reason in differences(first.metadata, second.metadata):
            both = f"{first.folder} and {second.folder}"
            problems.append(Problem(f"{both} cannot be ranked together: {reason}"))
    if problems:
        raise Incomparable(*problems)


def _add_settings(joined: RunMetadata, other: RunMetadata) -> None:
    joined.utility = other.utility | joined.utility
    joined.attributes = other.attributes | joined.attributes
    joined.outputs = other.outputs | joined.outputs
    joined.suite = joined.suite or other.suite  # their attackers are the same
    joined.display_names = other.display_names | joined.display_names
    joined.limit = joined.limit or other.limit
    joined.tables = other.tables | joined.tables
    joined.overlaps = list(dict.fromkeys(joined.overlaps + other.overlaps))
    for name, attacker in joined.attackers.items():
        attacker.knows = sorted({*attacker.knows, *other.attackers[name].knows})
        attacker.reads = sorted({*attacker.reads, *other.attackers[name].reads})


def _same_system(first: SystemMetadata | None, second: SystemMetadata) -> bool:
    if not (first and first.plugin and second.plugin):
        return False
    derived = {"plugin", "intervals", "tests", "worst_speakers"}
    if first.model_dump(exclude=derived) != second.model_dump(exclude=derived):
        return False
    return not plugin_difference([first.plugin], [second.plugin])


def _adopted(system: SystemMetadata, run: RunMetadata) -> SystemMetadata:
    """A system for the joined run, in which the names of its encoders may mean others.

    It gets their fingerprints, and keeps only the names that the attackers use.
    """
    if system.plugin is None:
        return system
    plugin = system.plugin.model_copy(deep=True)
    for name in plugin.encoders:
        plugin.marks += run.encoders[name].marks
    attacking = {name for attacker in run.attackers.values() for name in attacker.encoders}
    plugin.encoders = sorted(attacking.intersection(plugin.encoders))
    return system.model_copy(update={"plugin": plugin})
