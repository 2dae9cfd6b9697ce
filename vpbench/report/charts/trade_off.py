"""Charts of privacy against utility: of all systems, and along a sweep.

EER is the equal error rate.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vpbench.protocol.schema import CONTROL
from vpbench.protocol.sweeps import value_text
from vpbench.ranking.verdict import Attack, DatasetResults
from vpbench.report.charts.labels import label_points
from vpbench.report.charts.style import (
    PRIVACY_AXIS,
    Labels,
    legend_below,
    look,
    nth_look,
    shortened,
    single_panel,
)
from vpbench.report.tables.wording import display
from vpbench.run_folder.metadata import ResultRow

#: With more systems than this, the points get numbers, and no intervals.
MOST_NAMED = 8
BETTER = {1: "; higher is better", -1: "; lower is better", 0: ""}


@dataclass(frozen=True)
class Point:
    """A system's privacy and utility."""

    system: str
    attack: Attack
    utility: ResultRow

    @property
    def place(self) -> tuple[float, float]:
        return self.attack.ranking_eer, self.utility.value


def utility_metric(results: DatasetResults) -> str:
    """The one to plot: the word errors, or else the first metric, or "" if there is none."""
    errors = results.word_errors(CONTROL)
    return errors.metric if errors else next(iter(results.shown_metrics), "")


def privacy_against_utility(results: DatasetResults, labels: Labels, width: float) -> Figure | None:
    """Returns the chart, or None if no system has both."""
    points = _points(results, list(labels))
    if not points:
        return None
    figure, axes = single_panel(width)
    entries: list[tuple[Artist, str]] = []
    names = [shortened(labels[point.system], 1.6) for point in points]
    is_crowded = len(points) > MOST_NAMED
    for number, point in enumerate(points, 1):
        style = look(results, point.system, linestyle="")
        (marker,) = axes.plot(*point.place, **style, zorder=3)
        if is_crowded:
            entries.append((marker, f"{number} {shortened(labels[point.system], 1.1)}"))
            names[number - 1] = str(number)
        else:
            _draw_intervals(axes, point, style["color"])
    ranked = [point for point in points if not results.reasons_not_to_rank(point.system)]
    direction = display(utility_metric(results), results.metadata).direction
    front = pareto_front([point.place for point in ranked], direction)
    if len(front) > 1:
        (line,) = axes.step(*zip(*front, strict=True), color="#cccccc", lw=3, zorder=1)
        entries.append((line, "Pareto front"))
    _finish(figure, axes, results, entries)
    label_points(axes, [point.place for point in points], names)
    return figure


def pareto_front(
    places: Sequence[tuple[float, float]], direction: int
) -> list[tuple[float, float]]:
    """The (privacy, utility) that no other beats in both, by rising privacy.

    `direction` is 1 if a higher utility is better, -1 if a lower one is, and 0 for no front.
    """
    front: list[tuple[float, float]] = []
    for privacy, utility in sorted(places, key=lambda place: (-place[0], -direction * place[1])):
        if direction and (not front or direction * utility > direction * front[-1][1]):
            front.append((privacy, utility))
    return front[::-1]


def sweep_curve(results: DatasetResults, systems: Sequence[str], width: float) -> Figure | None:
    """A line along the last swept option, for each setting of the others. None with no utility."""
    points = _points(results, systems)
    if not points:
        return None
    figure, axes = single_panel(width)
    lines, names = defaultdict(list), []
    for point in points:
        *others, (option, value) = results.metadata.systems[point.system].swept.items()
        along = f"along {option}"
        lines[", ".join([*(f"{k}={value_text(v)}" for k, v in others), along])].append(point)
        names.append(shortened(value_text(value), 1))
    entries: list[tuple[Artist, str]] = []
    for i, (name, own) in enumerate(lines.items()):
        style = nth_look(i)
        places = zip(*(point.place for point in own), strict=True)
        entries.append((axes.plot(*places, **style)[0], name))
        for point in own if len(points) <= MOST_NAMED else ():
            _draw_intervals(axes, point, style["color"])
    for control in _points(results, [CONTROL]):
        style = look(results, CONTROL, linestyle="")
        entries.append((axes.plot(*control.place, **style)[0], "unprotected"))
    _finish(figure, axes, results, entries)
    label_points(axes, [point.place for point in points], names)
    return figure


def _points(results: DatasetResults, systems: Sequence[str]) -> list[Point]:
    points = []
    for system in systems:
        attack, utility = results.verdict(system), results.row(system, utility_metric(results))
        if attack and utility:
            points.append(Point(system, attack, utility))
    return points


def _draw_intervals(axes: Axes, point: Point, colour: str) -> None:
    (x, y), utility = point.place, point.utility
    if point.attack.ranking_interval:
        axes.plot(point.attack.ranking_interval, [y, y], color=colour, lw=0.6)
    if utility.low is not None and utility.high is not None:
        axes.plot([x, x], [utility.low, utility.high], color=colour, lw=0.6)


def _finish(
    figure: Figure, axes: Axes, results: DatasetResults, entries: Sequence[tuple[Artist, str]]
) -> None:
    shown = display(utility_metric(results), results.metadata)
    unit = " (%)" if results.word_errors(CONTROL) else ""
    axes.set(xlabel=PRIVACY_AXIS, ylabel=shortened(shown.name, 1) + unit + BETTER[shown.direction])
    axes.margins(0.1)
    if entries:
        legend_below(figure, entries)
