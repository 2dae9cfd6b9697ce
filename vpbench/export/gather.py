"""Collects a run's figures, files and timings from the outputs of its tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vpbench.arrays import Array
from vpbench.csvfile import csv_text
from vpbench.engine.graph import Graph
from vpbench.engine.task import Output
from vpbench.engine.worker import Failure
from vpbench.files import read_json
from vpbench.pipeline.plan.system_plan import SystemPlan
from vpbench.pipeline.tasks.attack import ESTIMATES
from vpbench.pipeline.tasks.fit import LOG
from vpbench.run_folder.metadata import AudioMetadata, ResultRow, RunMetadata
from vpbench.run_folder.paths import file_name, path_of


@dataclass
class Gathered:
    """`files` maps a path in the run's folder to its content, or to a stored file to copy.

    Those in `exported` are trained weights. A protocol may name them, so no later run removes them.
    """

    metadata: RunMetadata
    figures: list[ResultRow] = field(default_factory=list)
    resamples: dict[ResultRow, Array] = field(default_factory=dict)
    files: dict[str, str | bytes | Path] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)


def gather(
    metadata: RunMetadata,
    plans: Mapping[str, SystemPlan],
    failures: Mapping[str, Failure],
    graph: Graph,
) -> Gathered:
    run = Gathered(metadata)
    owners: dict[str, str] = {}
    timings: list[tuple[object, ...]] = []
    for system, plan in plans.items():
        facts = metadata.systems[system]
        facts.missed = plan.missed
        facts.failures += dict.fromkeys(
            failures[g.key].message for g in plan.goals if g.key in failures
        )
        if plan.fit and plan.fit.key not in failures:
            _add_fit(run, system, plan.fit, plan.exports)
        work = seconds = 0.0
        for dataset, output in plan.audio.items():
            if output.key not in failures:
                summary = read_json(output.folder / "summary.json")
                facts.audio[dataset] = AudioMetadata.model_validate(summary)
                run.files[path_of("utterances", system, dataset)] = output.folder / "table.csv"
                work, seconds = work + summary["work"], seconds + summary["seconds"]
        for names, output in plan.attacks.items():
            if output.key not in failures:
                _add_attack(run, system, *names, output)
        for attacker, output in plan.validation.items():
            if output.key not in failures:
                _add_training(run, system, attacker, plan.training[attacker], output)
        for (dataset, entry), output in plan.utility.items():
            if output.key not in failures:
                _add_utility(run, system, dataset, entry, output, owners)
        rtf = round(work / seconds, 5) if seconds else None
        timings += [
            (system, stage, tasks, round(spent, 2), rtf if stage == "anonymize" else None)
            for stage, (tasks, spent) in _stage_times(graph, plan).items()
        ]
    header = ("system", "stage", "tasks", "seconds", "rtf", "device")
    run.files["timings.csv"] = csv_text(header, ((*row, metadata.device) for row in timings))
    run.files["results.csv"] = csv_text(
        list(ResultRow.__annotations__), (list(vars(f).values()) for f in run.figures)
    )
    return run


def _add_figures(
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
        _add_figures(run, (system, dataset, attacker, f"{condition}_{metric}"), estimates)
    files = list(output.folder.glob("*.csv"))
    for file in files:
        seed = [f"seed{file.stem}"] * (len(files) > 1)
        run.files[path_of("scores", system, dataset, attacker, condition, *seed)] = file


def _add_fit(run: Gathered, system: str, fit: Output, exports: str) -> None:
    stem = f"training/{file_name(system)}"
    if log := read_json(fit.folder / LOG):
        run.files[f"{stem}.csv"] = _log_text(log)
    if exports and (file := fit.folder / "state" / exports).is_file():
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
        _add_figures(run, (system, "", attacker, name), estimates)


def _add_utility(
    run: Gathered, system: str, dataset: str, entry: str, output: Output, owners: dict[str, str]
) -> None:
    """`owners` has the first entry to give each metric. A later one's is named metric:entry."""
    missing = read_json(output.folder / "missing.json")
    for metric, estimates in read_json(output.folder / ESTIMATES).items():
        name = metric if owners.setdefault(metric, entry) == entry else f"{metric}:{entry}"
        _add_figures(run, (system, dataset, "", name), estimates)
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
