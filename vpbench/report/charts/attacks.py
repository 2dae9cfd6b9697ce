"""Charts of the attacks: with more utterances, in larger galleries, their scores and training.

EER is the equal error rate. A detection error trade-off (DET) curve shows an attacker's misses
against its false accepts. VER is the validation error rate during an attacker's training.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vpbench.data.score_files import Scores
from vpbench.metrics.privacy.eer import Reals
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.charts.style import COLOURS, Labels, legend_below, look, panels, single_panel
from vpbench.report.tables.leaks import GALLERY_MEASURES, gallery_chance, gallery_risk

DET_TICKS = (0.1, 1, 5, 20, 50, 80)

#: An attacker's training log, with a row for each seed and epoch.
Log = Sequence[Mapping[str, str]]


def privacy_against_utterances(results: DatasetResults, labels: Labels, width: float) -> Figure:
    figure, axes = single_panel(width)
    groups, entries = results.pool_groups(), []
    for system, name in labels.items():
        attacks = [results.verdict(system, group) for group in groups.values()]
        eers = [attack.ranking_eer if attack else math.nan for attack in attacks]
        entries.append((axes.plot(list(groups), eers, **look(results, system))[0], name))
    _count_axis(axes, list(groups), "Utterances of the unknown speaker")
    axes.set(ylabel="Privacy EER (%)", ylim=(0, None))
    legend_below(figure, entries)
    return figure


def risk_against_gallery(
    results: DatasetResults, labels: Labels, measure: str, width: float
) -> Figure:
    figure, axes = single_panel(width)
    sizes, entries = results.gallery_sizes(), []
    for system, name in labels.items():
        rows = [gallery_risk(results, system, measure, size) for size in sizes]
        risks = [row.value if row else math.nan for row in rows]
        entries.append((axes.plot(sizes, risks, **look(results, system))[0], name))
    chances = [gallery_chance(measure, size) for size in sizes]
    entries.append((axes.plot(sizes, chances, color="#999999", lw=3, alpha=0.5)[0], "chance"))
    _count_axis(axes, sizes, "Speakers in the gallery")
    axes.set(ylabel=f"{GALLERY_MEASURES[measure]} (%)")
    legend_below(figure, entries)
    return figure


def _count_axis(axes: Axes, counts: Sequence[int], name: str) -> None:
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, list(map(str, counts)))
    axes.minorticks_off()
    axes.set_xlabel(name)


def det_curves(
    results: DatasetResults, labels: Labels, scores: Mapping[str, Scores], width: float
) -> Figure:
    figure, axes = single_panel(width)
    entries = []
    for system, own in scores.items():
        false_accepts, misses = _error_rates(own)
        x, y = _probit([1, *false_accepts]), _probit([0, *misses])
        entries.append((axes.plot(x, y, **look(results, system), markevery=0.2)[0], labels[system]))
    ticks = _probit([tick / 100 for tick in DET_TICKS])
    limits = _probit([0.0008, 0.92])
    axes.plot(limits, limits, color="#bbbbbb", lw=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in DET_TICKS])
    axes.set(xlabel="False accepts (%)", ylabel="Misses (%)", xlim=limits, ylim=limits)
    legend_below(figure, entries)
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


def score_histograms(labels: Labels, scores: Mapping[str, Scores], width: float) -> Figure:
    figure, every = panels([labels[system] for system in scores], width)
    for axes, own in zip(every, scores.values(), strict=False):
        edges = np.histogram_bin_edges(own.values, 40)
        for mask, colour in ((~own.is_target, "#b5cde0"), (own.is_target, COLOURS[1])):
            counts, _ = np.histogram(own.values[mask], edges)
            axes.stairs(counts / mask.sum(), edges, fill=colour != COLOURS[1], color=colour)
        axes.set_yticks([])
        axes.locator_params(axis="x", nbins=3)
    legend_below(
        figure, list(zip(every[0].patches, ["Other speakers", "Same speaker"], strict=True))
    )
    return figure


def training_curves(
    results: DatasetResults, attacker: str, labels: Labels, logs: Mapping[str, Log], width: float
) -> Figure:
    """Draws an attacker's VERs, with a panel for each system."""
    figure, every = panels([labels[system] for system in logs], width)
    legend: dict[str, Artist] = {}
    for axes, (system, log) in zip(every, logs.items(), strict=False):
        legend |= _draw_training(axes, log, results, system, attacker)
    legend_below(figure, [(artist, name) for name, artist in legend.items()])
    return figure


def _draw_training(
    axes: Axes, log: Log, results: DatasetResults, system: str, attacker: str
) -> dict[str, Artist]:
    """Draws one panel, and returns its entries for the legend."""
    legend: dict[str, Artist] = {}
    for head, colour, dashes in (("source", COLOURS[0], "-"), ("target", COLOURS[1], "--")):
        name = head.capitalize()
        if means := _mean_by_epoch(log, f"{head}_ver"):
            (line,) = axes.plot(list(means), list(means.values()), dashes, color=colour)
            legend[f"{name} error"] = line
        if chance := results.row(system, f"{head}_ver_chance", attacker):
            legend[f"{name} chance"] = axes.axhline(chance.value, color=colour, ls=dashes, lw=0.4)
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
