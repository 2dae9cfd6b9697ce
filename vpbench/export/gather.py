"""Collects a run's results, files and timings from the outputs of its tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vpbench.arrays import Array
from vpbench.csvfile import csv_text
from vpbench.data.score_files import read_scores
from vpbench.engine.graph import Graph
from vpbench.engine.task import Output
from vpbench.export.provenance import describe
from vpbench.files import read_json
from vpbench.metrics.privacy.exposure import worst_speaker
from vpbench.pipeline.execute import Execution
from vpbench.pipeline.plan.system_plan import Plan, SystemPlan
from vpbench.pipeline.tasks.attack import ESTIMATES, READS
from vpbench.pipeline.tasks.fit import LOG
from vpbench.ranking.selection import verdict_interval
from vpbench.ranking.significance import is_more_private
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.metadata import AudioMetadata, ResultRow, RunMetadata
from vpbench.run_folder.paths import file_name, path_of
from vpbench.run_folder.resamples import Resamples

#: The run's folder for the parts of `data.corpus`.
LISTS = "lists"


@dataclass
class Gathered:
    """All that goes into a run folder.

    Attributes:
        figures: the rows of results.csv.
        resamples: each row's value in each resample of the speakers.
        files: by path in the run folder, the content or a stored file to copy.
        exported: the paths of trained weights. A protocol may name them, so no run removes them.
    """

    metadata: RunMetadata
    figures: list[ResultRow] = field(default_factory=list)
    resamples: dict[ResultRow, Array] = field(default_factory=dict)
    files: dict[str, str | bytes | Path] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)


def gather(execution: Execution) -> Gathered:
    """Reads the outputs of the tasks that succeeded, and notes the failures of the others."""
    run = Gathered(describe(execution.plan.setup, execution.device, execution.ranks))
    owners: dict[str, str] = {}
    timings = []
    for system, plan in execution.plan.systems.items():
        metadata = run.metadata.systems[system]
        metadata.missed = plan.missed
        metadata.failures += _first_failures(execution, plan)
        if plan.fit and execution.succeeded(plan.fit):
            _add_fit(run, system, plan.fit, plan.exports)
        audio = {name: each for name, each in plan.audio.items() if execution.succeeded(each)}
        real_time_factor = _add_audio(run, system, audio)
        for names, output in (*plan.attacks.items(), *plan.breakdowns):
            if execution.succeeded(output):
                _add_attack(run, system, *names, output)
        for (dataset, entry), output in plan.attributes.items():
            if execution.succeeded(output):
                _add_attribute(run, system, dataset, entry, output)
        for attacker, output in plan.validation.items():
            if execution.succeeded(output):
                _add_training(run, system, attacker, plan.training[attacker], output)
        for (dataset, entry), output in plan.utility.items():
            if execution.succeeded(output):
                _add_utility(run, system, dataset, entry, output, owners)
        for stage, (tasks, seconds) in _stage_times(execution.graph, plan).items():
            rtf = real_time_factor if stage == "anonymize" else None
            timings.append((system, stage, tasks, round(seconds, 2), rtf, execution.device))
    _add_verdict_intervals(run)
    _add_paired_tests(run)
    _add_worst_speakers(run, execution.plan)
    for name, utterances in execution.plan.setup.corpus.lists.items():
        run.files[f"{LISTS}/{name}.txt"] = "".join(f"{each.id}\n" for each in utterances)
    header = ("system", "stage", "tasks", "seconds", "rtf", "device")
    run.files["timings.csv"] = csv_text(header, timings)
    rows = (list(vars(row).values()) for row in run.figures)
    run.files["results.csv"] = csv_text(list(ResultRow.__annotations__), rows)
    return run


def _first_failures(execution: Execution, plan: SystemPlan) -> list[str]:
    """One message for each piece of work that failed, in however many shards."""
    messages: dict[str, str] = {}
    for goal in plan.goals:
        if failure := execution.failures.get(goal.key):
            messages.setdefault(failure.label, failure.message)
    return list(messages.values())


def _add_verdict_intervals(run: Gathered) -> None:
    for dataset in run.metadata.evals:
        results = DatasetResults(run.metadata, run.figures, dataset)
        for system, metadata in run.metadata.systems.items():
            for group in (results.group, *results.pool_groups().values(), *results.label_groups()):
                if ends := verdict_interval(results.attacks(system, group=group), run.resamples):
                    low, high = ends
                    by_group = metadata.intervals.setdefault(dataset, {})
                    by_group[group] = (round(low, 4), round(high, 4))


def _add_paired_tests(run: Gathered) -> None:
    """So that the ranks outlive the resamples, which are too large to keep in git."""
    resamples = Resamples(lambda: run.resamples)
    for dataset in run.metadata.evals:
        results = DatasetResults(run.metadata, run.figures, dataset, resamples)
        attacked = list(filter(results.strongest, run.metadata.systems))
        for system in attacked:
            others = [other for other in attacked if other != system]
            tests = {other: is_more_private(results, system, other) for other in others}
            run.metadata.systems[system].tests[dataset] = tests


def _add_worst_speakers(run: Gathered, plan: Plan) -> None:
    for dataset in run.metadata.evals if plan.setup.group_by else ():
        results = DatasetResults(run.metadata, run.figures, dataset)
        for system, metadata in run.metadata.systems.items():
            if attack := results.strongest(system):
                summary = plan.systems[system].attacks[dataset, attack.attacker, attack.condition]
                trials = plan.setup.corpus.evals[dataset]
                scores = [read_scores(file).values for file in summary.folder.glob("*.csv")]
                if worst := worst_speaker(trials, scores):
                    metadata.worst_speakers[dataset] = worst


def _add_attribute(run: Gathered, system: str, dataset: str, entry: str, output: Output) -> None:
    for metric, estimates in read_json(output.folder / ESTIMATES).items():
        _add_rows(run, (system, dataset, entry, metric), estimates)
    run.files[path_of("utterances", system, dataset, "inferred", entry)] = (
        output.folder / "table.csv"
    )


def _add_audio(run: Gathered, system: str, outputs: Mapping[str, Output]) -> float | None:
    """Returns the system's seconds of work for each second of audio."""
    work = seconds = 0.0
    for dataset, output in outputs.items():
        summary = read_json(output.folder / "summary.json")
        run.metadata.systems[system].audio[dataset] = AudioMetadata.model_validate(summary)
        run.files[path_of("utterances", system, dataset)] = output.folder / "table.csv"
        work, seconds = work + summary["work"], seconds + summary["seconds"]
    return round(work / seconds, 5) if seconds else None


def _add_rows(
    run: Gathered, names: tuple[str, str, str, str], estimates: Sequence[Mapping[str, Any]]
) -> None:
    for estimate in estimates:
        value, low, high = (estimate[key] for key in ("value", "low", "high"))
        low, high = (None if bound is None else round(bound, 6) for bound in (low, high))
        figure = ResultRow(*names, estimate["group"], round(value, 6), low, high, estimate["n"])
        run.figures.append(figure)
        if estimate["resamples"]:
            run.resamples[figure] = np.array(estimate["resamples"], np.float32)


def _add_attack(
    run: Gathered, system: str, dataset: str, attacker: str, condition: str, output: Output
) -> None:
    for metric, estimates in read_json(output.folder / ESTIMATES).items():
        _add_rows(run, (system, dataset, attacker, f"{condition}_{metric}"), estimates)
    metadata = run.metadata.attackers[attacker]
    metadata.reads = sorted({*metadata.reads, *read_json(output.folder / READS)})
    files = list(output.folder.glob("*.csv"))
    for file in files:
        seed = [f"seed{file.stem}"] if len(files) > 1 else []
        run.files[path_of("scores", system, dataset, attacker, condition, *seed)] = file


def _add_fit(run: Gathered, system: str, fit: Output, exports: str) -> None:
    stem = f"training/{file_name(system)}"
    if log := read_json(fit.folder / LOG):
        run.files[f"{stem}.csv"] = _log_text(log)
    file = fit.folder / "state" / exports
    if exports and file.is_file():
        run.files[stem + file.suffix] = file
        run.exported.add(stem + file.suffix)


def _log_text(rows: list[dict[str, float]]) -> str:
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = ([round(row[name], 6) if name in row else None for name in header] for row in rows)
    return csv_text(header, cells)


def _add_training(
    run: Gathered, system: str, attacker: str, fits: Sequence[Output], summary: Output
) -> None:
    logs = (read_json(fit.folder / LOG) for fit in fits)
    if rows := [{"seed": seed, **row} for seed, log in enumerate(logs, 1) for row in log]:
        run.files[path_of("training", system, attacker)] = _log_text(rows)
    for name, estimates in read_json(summary.folder / ESTIMATES).items():
        _add_rows(run, (system, "", attacker, name), estimates)


def _add_utility(
    run: Gathered, system: str, dataset: str, entry: str, output: Output, owners: dict[str, str]
) -> None:
    """`owners` has the first entry to give each metric. A later one's is named metric:entry."""
    missing = read_json(output.folder / "missing.json")
    for metric, estimates in read_json(output.folder / ESTIMATES).items():
        name = metric if owners.setdefault(metric, entry) == entry else f"{metric}:{entry}"
        _add_rows(run, (system, dataset, "", name), estimates)
        if metric in missing:
            run.metadata.systems[system].missing.setdefault(dataset, {})[name] = missing[metric]
    run.files[path_of("utterances", system, dataset, entry)] = output.folder / "table.csv"


def _stage_times(graph: Graph, plan: SystemPlan) -> dict[str, tuple[int, float]]:
    """When first computed. Work that systems share counts for each of them."""
    times = defaultdict(list)
    for key in graph.upstream(plan.goals):
        if receipt := graph.store.receipt(key):
            times[graph.tasks[key].stage].append(receipt.seconds)
    return {stage: (len(spent), sum(spent)) for stage, spent in times.items()}
