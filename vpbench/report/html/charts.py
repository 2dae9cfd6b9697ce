"""The report's charts. Text is never read as a formula, and equal results give equal files.

EER is the equal error rate. A detection error trade-off (DET) curve shows an attacker's misses
against its false accepts. VER is the validation error rate during an attacker's training.
"""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vpbench.data.score_files import Scores
from vpbench.metrics.privacy.eer import Reals
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.html.details import Details
from vpbench.report.tables.leaderboard import label, shown_standings
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import name_of
from vpbench.run_folder.paths import file_name

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "vpbench",
}
NO_DATE: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b")
MARKERS = "osD^vP"
DASHES = ("-", "--", "-.")
DET_TICKS = (0.1, 1, 5, 20, 50, 80)
MOST_PANELS = 24

#: An attacker's training log, with a row for each seed and epoch.
Log = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Chart:
    """A drawn chart, with its caption and the name of its file without a suffix."""

    name: str
    caption: str
    figure: Figure

    def saved(self, format: str) -> bytes:
        """Returns the content of a "pdf", "png" or "svg" file."""
        file = io.BytesIO()
        with _styled():
            self.figure.savefig(file, format=format, dpi=200, metadata=NO_DATE[format])
        return file.getvalue()


@dataclass(frozen=True)
class Look:
    """How a system is drawn, which is the same in every chart."""

    colour: str
    marker: str
    dashes: str


def charts(datasets: Sequence[DatasetResults], details: Details, view: View) -> list[Chart]:
    """Draws every chart that the run has the results for."""
    found: list[Chart] = []
    with _styled():
        for results in datasets:
            found += _dataset_charts(results, details, view)
        found += _training_charts(datasets[0], details, view)
    return found


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def _dataset_charts(results: DatasetResults, details: Details, view: View) -> Iterator[Chart]:
    labels, scores = {}, {}
    for standing in shown_standings(results, view):
        system = standing.system
        suffix = " (unranked)" if standing.unranked else ""
        labels[system] = _shortened(label(system) + suffix)
        if strongest := details.strongest_scores(results, system):
            scores[system] = strongest
    prefix = file_name(results.dataset)
    if figure := _privacy_against_utility(results, labels):
        caption = "privacy under the strongest attacker against utility, with 95% intervals"
        yield Chart(f"{prefix}.privacy-utility", f"{results.dataset}: {caption}.", figure)
    for sweep, systems in _sweeps(results, labels).items():
        caption = (
            f"{results.dataset}: privacy under the strongest attacker along the sweep {sweep}."
        )
        yield Chart(f"{prefix}.sweep-{file_name(sweep)}", caption, _sweep_curve(results, systems))
    if len(results.pool_groups()) > 1:
        caption = "privacy under the strongest attacker against the number of trial utterances"
        figure = _privacy_against_utterances(results, labels)
        yield Chart(f"{prefix}.pools", f"{results.dataset}: {caption}.", figure)
    if scores:
        caption = "of each system's strongest attacker, over all trials, under its first seed."
        figure = _det_curves(results, labels, scores)
        yield Chart(f"{prefix}.det", f"{results.dataset}: the DET curve {caption}", figure)
        figure = _score_histograms(labels, scores)
        yield Chart(f"{prefix}.scores", f"{results.dataset}: the scores {caption}", figure)


def _look(results: DatasetResults, system: str) -> Look:
    if system == CONTROL:
        return Look("#555555", "X", ":")
    index = list(results.metadata.systems).index(system) - 1  # the control is first
    lap, colour = divmod(index, len(COLOURS))
    return Look(COLOURS[colour], MARKERS[index % len(MARKERS)], DASHES[lap % len(DASHES)])


def _single_panel() -> tuple[Figure, Axes]:
    figure = Figure((5.2, 3.0), layout="constrained")
    axes = figure.subplots()
    axes.grid(color="#e5e5e5", linewidth=0.5)
    return figure, axes


def _panels(titles: Sequence[str], most_columns: int) -> tuple[Figure, list[Axes]]:
    titles = titles[:MOST_PANELS]
    columns = min(most_columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((max(3.4, 1.9 * columns), 0.6 + 1.35 * rows), layout="constrained")
    panels = []
    for number, title in enumerate(titles, 1):
        panels.append(figure.add_subplot(rows, columns, number, title=title))
    return figure, panels


def _shortened(name: str) -> str:
    return name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}"


def _sweeps(results: DatasetResults, labels: Mapping[str, str]) -> dict[str, list[str]]:
    sweeps = defaultdict(list)
    for system, metadata in results.metadata.systems.items():
        if metadata.sweep and system in labels and results.verdict(system):
            sweeps[metadata.sweep].append(system)
    return sweeps


def _sweep_curve(results: DatasetResults, systems: Sequence[str]) -> Figure:
    errors = results.word_errors(CONTROL)
    metric = errors.metric if errors else next(iter(results.metrics), "")
    figure, axes = _single_panel()
    points = []
    for position, system in enumerate(systems):
        attack, utility = results.verdict(system), results.row(system, metric)
        assert attack
        points.append((attack.ranking_eer, utility.value if utility else position))
        axes.annotate(system.partition(" ")[2], points[-1], (3, 3), textcoords="offset points")
    axes.plot(*zip(*points, strict=True), "o-", color=COLOURS[0], markersize=4)
    axes.set(xlabel="Privacy EER (%); 50 is private", ylabel=name_of(metric))
    return figure


def _privacy_against_utterances(results: DatasetResults, labels: Mapping[str, str]) -> Figure:
    figure, axes = _single_panel()
    groups, lines = results.pool_groups(), []
    for system in labels:
        attacks = [results.verdict(system, group) for group in groups.values()]
        eers = [attack.ranking_eer if attack else math.nan for attack in attacks]
        look = _look(results, system)
        style = look.marker + look.dashes
        lines += axes.plot(list(groups), eers, style, color=look.colour, markersize=4, lw=1.2)
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(groups), list(map(str, groups)))
    axes.minorticks_off()
    axes.set(xlabel="Trial utterances of the unknown speaker", ylim=(0, 52))
    axes.set(ylabel="Privacy EER (%); 50 is private")
    figure.legend(lines, labels.values(), loc="outside right upper")
    return figure


def _privacy_against_utility(results: DatasetResults, labels: Mapping[str, str]) -> Figure | None:
    """Utility is the word errors, or else the first metric. None if no system has both."""
    errors = results.word_errors(CONTROL)
    metric = errors.metric if errors else next(iter(results.metrics), "")
    figure, axes = _single_panel()
    points, legend = [], []
    for system, name in labels.items():
        attack = results.verdict(system)
        utility = results.row(system, metric)
        if attack is None or utility is None:
            continue
        look = _look(results, system)
        eer, x, y = attack.eer, attack.ranking_eer, utility.value
        if eer.low is not None and eer.high is not None:
            ends = np.array([eer.low, eer.high])
            if eer.value > 50:
                ends = 100 - ends
            axes.plot(ends, [y, y], color=look.colour, lw=0.8)
        if utility.low is not None and utility.high is not None:
            axes.plot([x, x], [utility.low, utility.high], color=look.colour, lw=0.8)
        points += axes.plot(x, y, look.marker, color=look.colour, markersize=5)
        legend.append(name)
    if not points:
        return None
    axes.set(xlabel="Privacy EER (%); 50 is private", xlim=(0, 52))
    if errors:
        axes.set(ylabel=f"{name_of(metric)} (%)", ylim=(0, None))
    else:
        axes.set(ylabel=name_of(metric), ylim=None)
    figure.legend(points, legend, loc="outside right upper")
    return figure


def _det_curves(
    results: DatasetResults, labels: Mapping[str, str], scores: Mapping[str, Scores]
) -> Figure:
    figure, axes = _single_panel()
    lines = []
    for system, own in scores.items():
        false_accepts, misses = _error_rates(own)
        look = _look(results, system)
        x, y = _probit([1, *false_accepts]), _probit([0, *misses])
        lines += axes.plot(x, y, look.dashes, color=look.colour, lw=1.2)
    ticks = _probit([tick / 100 for tick in DET_TICKS])
    limits = _probit([0.0008, 0.92])
    axes.plot(limits, limits, color="#bbbbbb", lw=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in DET_TICKS])
    axes.set(xlabel="False accepts (%)", ylabel="Misses (%)", xlim=limits, ylim=limits)
    figure.legend(lines, [labels[system] for system in scores], loc="outside right upper")
    return figure


def _error_rates(scores: Scores) -> tuple[Reals, Reals]:
    """Returns the rates of false accepts and of misses, at thresholds spread along a DET curve."""
    targets = np.sort(scores.values[scores.is_target])
    nontargets = np.sort(scores.values[~scores.is_target])
    shares = [NormalDist().cdf(deviate) for deviate in np.linspace(-3.5, 3.5, 150)]
    thresholds = np.union1d(
        np.quantile(targets, shares, method="lower"),
        np.quantile(nontargets, shares, method="lower"),
    )
    misses = np.searchsorted(targets, thresholds, "right") / len(targets)
    rejected = np.searchsorted(nontargets, thresholds, "right") / len(nontargets)
    return 1 - rejected, misses


def _probit(shares: Sequence[float]) -> list[float]:
    """Returns where rates lie on a DET curve's axes, which are in standard normal deviates."""
    return [NormalDist().inv_cdf(min(max(share, 1e-6), 1 - 1e-6)) for share in shares]


def _score_histograms(labels: Mapping[str, str], scores: Mapping[str, Scores]) -> Figure:
    figure, panels = _panels([labels[system] for system in scores], 3)
    for axes, own in zip(panels, scores.values(), strict=False):
        edges = np.histogram_bin_edges(own.values, 40)
        for mask, colour in ((~own.is_target, COLOURS[0]), (own.is_target, COLOURS[1])):
            counts, _ = np.histogram(own.values[mask], edges)
            axes.stairs(counts / mask.sum(), edges, fill=True, color=colour, alpha=0.55)
        axes.set_yticks([])
    legend = ["Other speakers", "Same speaker"]
    figure.legend(panels[0].patches, legend, loc="outside lower center", ncols=2)
    return figure


def _training_charts(results: DatasetResults, details: Details, view: View) -> Iterator[Chart]:
    """Yields a chart for each attacker that logged VERs, with a panel for each system."""
    for attacker in results.metadata.attackers:
        logs = _training_logs(results, details, view, attacker)
        if not logs:
            continue
        figure, panels = _panels([_shortened(label(system)) for system in logs], 4)
        legend: dict[str, Artist] = {}
        for axes, (system, log) in zip(panels, logs.items(), strict=False):
            legend |= _draw_training(axes, log, results, system, attacker)
        columns = len(legend) if len(panels) > 2 else 2
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns)
        caption = f"{attacker}: validation errors in percent after each epoch, as means over seeds."
        yield Chart(f"{file_name(attacker)}.ver", caption, figure)


def _training_logs(
    results: DatasetResults, details: Details, view: View, attacker: str
) -> dict[str, Log]:
    metadata = results.metadata
    systems = list(metadata.systems) if metadata.attackers[attacker].trained else [CONTROL]
    logs: dict[str, Log] = {}
    for system in filter(view.shows, systems):
        log = details.epochs(system, attacker)
        if log and "source_ver" in log[0]:
            logs[system] = log
    return logs


def _draw_training(
    axes: Axes, log: Log, results: DatasetResults, system: str, attacker: str
) -> dict[str, Artist]:
    """Draws one panel, and returns its entries for the legend."""
    legend: dict[str, Artist] = {}
    for head, colour in (("source", COLOURS[0]), ("target", COLOURS[1])):
        name = head.capitalize()
        if means := _mean_by_epoch(log, f"{head}_ver"):
            legend[f"{name} VER"] = axes.plot(list(means), list(means.values()), color=colour)[0]
        if chance := results.row(system, f"{head}_ver_chance", attacker):
            legend[f"{name} chance"] = axes.axhline(chance.value, color=colour, ls=":", lw=0.8)
    reversal_epochs = [float(row["epoch"]) for row in log if float(row.get("reversal") or 0)]
    if reversal_epochs:
        start, end = min(reversal_epochs) - 0.5, max(reversal_epochs)
        legend["Reversal"] = axes.axvspan(start, end, color="#eeeeee", zorder=0)
    axes.set(ylim=(0, 102), xlabel="Epoch")
    axes.locator_params(axis="x", integer=True, nbins=4)
    return legend


def _mean_by_epoch(log: Log, name: str) -> dict[float, float]:
    by_epoch = defaultdict(list)
    for row in log:
        if row.get(name):
            by_epoch[float(row["epoch"])].append(float(row[name]))
    return {epoch: fmean(values) for epoch, values in by_epoch.items()}
