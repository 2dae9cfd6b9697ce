"""The figures. Text is never read as a formula, and equal results give equal files."""

import io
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
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.html.details import Details
from vpbench.report.tables.leaderboard import label, standings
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
MARKERS, DASHES = "osD^vP", ("-", "--", "-.")
DET_TICKS = (0.1, 1, 5, 20, 50, 80)
MOST_PANELS = 24


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: Figure

    def saved(self, format: str) -> bytes:
        file = io.BytesIO()
        with _styled():
            self.figure.savefig(file, format=format, dpi=200, metadata=NO_DATE[format])
        return file.getvalue()


def charts(sets: Sequence[DatasetResults], details: Details, view: View) -> list[Chart]:
    with _styled():
        found = [chart for results in sets for chart in _of_a_set(results, details, view)]
        return [*found, *_validation_errors(sets[0], details, view)]


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def _of_a_set(results: DatasetResults, details: Details, view: View) -> Iterator[Chart]:
    names = {
        s.system: label(s.system) + " (unranked)" * bool(s.unranked)
        for s in standings(results)
        if view.shows(s.system)
    }
    prefix = file_name(results.dataset)
    if figure := _trade_off(results, names):
        caption = "privacy under the strongest attacker against utility, with 95% intervals"
        yield Chart(f"{prefix}.privacy-utility", f"{results.dataset}: {caption}.", figure)
    if scores := {s: found for s in names if (found := details.strongest_scores(results, s))}:
        caption = "of each system's strongest attacker, over all trials, under its first seed."
        det, spread = _det(results, names, scores), _distributions(names, scores)
        yield Chart(f"{prefix}.det", f"{results.dataset}: the DET curve {caption}", det)
        yield Chart(f"{prefix}.scores", f"{results.dataset}: the scores {caption}", spread)


def _look(results: DatasetResults, system: str) -> tuple[str, str, str]:
    """Colour, marker and dashes, the same in every figure."""
    if system == CONTROL:
        return "#555555", "X", ":"
    i = list(results.metadata.systems).index(system) - 1
    return COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)], DASHES[i // len(COLOURS) % 3]


def _single() -> tuple[Figure, Axes]:
    figure = Figure((5.2, 3.0), layout="constrained")
    axes = figure.subplots()
    axes.grid(color="#e5e5e5", linewidth=0.5)
    return figure, axes


def _panels(titles: Sequence[str], across: int) -> tuple[Figure, list[Axes]]:
    titles = titles[:MOST_PANELS]
    across = min(across, len(titles))
    down = -(-len(titles) // across)
    figure = Figure((max(3.4, 1.9 * across), 0.6 + 1.35 * down), layout="constrained")
    panels = [figure.add_subplot(down, across, i + 1, title=t) for i, t in enumerate(titles)]
    return figure, panels


def _short(name: str) -> str:
    return name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}"


def _trade_off(results: DatasetResults, names: Mapping[str, str]) -> Figure | None:
    errors = results.word_errors(CONTROL)
    metric = errors.metric if errors else next(iter(results.metrics), "")
    figure, axes = _single()
    marks, labels = [], []
    for system, name in names.items():
        if (attack := results.strongest(system)) and (utility := results.figure(system, metric)):
            colour, marker, _ = _look(results, system)
            eer, x, y = attack.figure, attack.ranking_eer, utility.value
            if eer.low is not None and eer.high is not None:
                ends = np.array([eer.low, eer.high])
                axes.plot(100 - ends if eer.value > 50 else ends, [y, y], color=colour, lw=0.8)
            if utility.low is not None and utility.high is not None:
                axes.plot([x, x], [utility.low, utility.high], color=colour, lw=0.8)
            marks += axes.plot(x, y, marker, color=colour, markersize=5)
            labels.append(_short(name))
    axes.set(xlabel="Privacy EER (%); 50 is private", xlim=(0, 52))
    axes.set(ylabel=name_of(metric) + " (%)" * bool(errors), ylim=(0, None) if errors else None)
    figure.legend(marks, labels, loc="outside right upper")
    return figure if marks else None


def _det(results: DatasetResults, names: Mapping[str, str], scores: Mapping[str, Scores]) -> Figure:
    figure, axes = _single()
    lines = []
    for system, own in scores.items():
        targets, others = (np.sort(own.values[kind]) for kind in (own.is_target, ~own.is_target))
        shares = list(map(NormalDist().cdf, np.linspace(-3.5, 3.5, 150)))
        thresholds = np.unique(
            [np.quantile(each, shares, method="lower") for each in (targets, others)]
        )
        misses, rejected = (
            np.searchsorted(s, thresholds, "right") / len(s) for s in (targets, others)
        )
        colour, _, dashes = _look(results, system)
        lines += axes.plot(
            _probit([1, *1 - rejected]), _probit([0, *misses]), dashes, color=colour, lw=1.2
        )
    ticks, limits = _probit([tick / 100 for tick in DET_TICKS]), _probit([0.0008, 0.92])
    axes.plot(limits, limits, color="#bbbbbb", lw=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in DET_TICKS])
    axes.set(xlabel="False accepts (%)", ylabel="Misses (%)", xlim=limits, ylim=limits)
    figure.legend(lines, [_short(names[system]) for system in scores], loc="outside right upper")
    return figure


def _probit(shares: Sequence[float]) -> list[float]:
    return [NormalDist().inv_cdf(min(max(share, 1e-6), 1 - 1e-6)) for share in shares]


def _distributions(names: Mapping[str, str], scores: Mapping[str, Scores]) -> Figure:
    figure, panels = _panels([_short(names[system]) for system in scores], 3)
    for axes, own in zip(panels, scores.values(), strict=False):
        edges = np.histogram_bin_edges(own.values, 40)
        for kind, colour in ((~own.is_target, COLOURS[0]), (own.is_target, COLOURS[1])):
            shares = np.histogram(own.values[kind], edges)[0] / kind.sum()
            axes.stairs(shares, edges, fill=True, color=colour, alpha=0.55)
        axes.set_yticks([])
    kinds = ["Other speakers", "Same speaker"]
    figure.legend(panels[0].patches, kinds, loc="outside lower center", ncols=2)
    return figure


def _validation_errors(results: DatasetResults, details: Details, view: View) -> Iterator[Chart]:
    for attacker, facts in results.metadata.attackers.items():
        logs = {
            system: rows
            for system in filter(
                view.shows, results.metadata.systems if facts.trained else [CONTROL]
            )
            if (rows := details.epochs(system, attacker)) and "source_ver" in rows[0]
        }
        if not logs:
            continue
        figure, panels = _panels([_short(label(system)) for system in logs], 4)
        lines: dict[str, Artist] = {}
        for axes, (system, rows) in zip(panels, logs.items(), strict=False):
            for head, colour in zip(("source", "target"), COLOURS, strict=False):
                if curve := _by_epoch(rows, f"{head}_ver"):
                    lines[f"{head.capitalize()} VER"] = axes.plot(*curve, color=colour)[0]
                if chance := results.figure(system, f"{head}_ver_chance", attacker):
                    lines[f"{head.capitalize()} chance"] = axes.axhline(
                        chance.value, color=colour, ls=":", lw=0.8
                    )
            if reversed_in := [float(r["epoch"]) for r in rows if float(r.get("reversal") or 0)]:
                span = min(reversed_in) - 0.5, max(reversed_in)
                lines["Reversal"] = axes.axvspan(*span, color="#eeeeee", zorder=0)
            axes.set(ylim=(0, 102), xlabel="Epoch")
            axes.locator_params(axis="x", integer=True, nbins=4)
        across = len(lines) if len(panels) > 2 else 2
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=across)
        caption = f"{attacker}: validation errors in percent after each epoch, as means over seeds."
        yield Chart(f"{file_name(attacker)}.ver", caption, figure)


def _by_epoch(rows: Sequence[Mapping[str, str]], name: str) -> list[list[float]]:
    seeds = defaultdict(list)
    for row in (row for row in rows if row.get(name)):
        seeds[float(row["epoch"])].append(float(row[name]))
    return [list(seeds), list(map(fmean, seeds.values()))] if seeds else []
