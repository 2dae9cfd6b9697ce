"""The charts that a run has the results for."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from vpbench.protocol.schema import CONTROL
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.charts import attacks, trade_off
from vpbench.report.charts.style import WIDTHS, Chart, Labels, styled
from vpbench.report.details import Details
from vpbench.report.tables.leaderboard import shown_standings
from vpbench.report.tables.leaks import GALLERY_MEASURES
from vpbench.report.tables.view import View
from vpbench.run_folder.paths import file_name

#: The kinds of chart. The page has a section for each.
KINDS = ("trade-off", "sweeps", "pools", "gallery", "scores", "training")


def charts(
    datasets: Sequence[DatasetResults],
    details: Details,
    view: View,
    kind: str,
    width: str = "column",
) -> list[Chart]:
    """Draws the charts of one of KINDS, at the width of a "column" or of a "page"."""
    with styled():
        if kind == "training":
            return list(_training_charts(datasets[0], details, view, WIDTHS[width]))
        found = []
        for results in datasets:
            for name, caption, figure in _draw(kind, results, details, view, WIDTHS[width]):
                if figure:
                    stem = f"{file_name(results.dataset)}.{name}"
                    found.append(Chart(stem, f"{results.dataset}: {caption}", figure))
        return found


def _draw(
    kind: str, results: DatasetResults, details: Details, view: View, width: float
) -> Iterator[tuple[str, str, Figure | None]]:
    """Yields the name, the caption and the figure of each chart."""
    labels = _labels(results, view)
    if kind == "trade-off":
        caption = "privacy under the strongest attacker against utility. "
        if len(labels) <= trade_off.MOST_NAMED:
            caption += "Bars are 95% intervals. "
        caption += "No system beats one on the Pareto front in both."
        yield "privacy-utility", caption, trade_off.privacy_against_utility(results, labels, width)
    elif kind == "sweeps":
        sweep_of = {name: each.sweep for name, each in results.metadata.systems.items()}
        for sweep in filter(None, dict.fromkeys(sweep_of.values())):
            systems = [name for name in sweep_of if sweep_of[name] == sweep and name in labels]
            figure = trade_off.sweep_curve(results, systems, width)
            caption = f"privacy against utility along the sweep {sweep}."
            yield f"sweep-{file_name(sweep)}", caption, figure
    elif kind == "pools" and len(results.pool_groups()) > 1:
        caption = "privacy under the strongest attacker, by the number of utterances that it has."
        yield "pools", caption, attacks.privacy_against_utterances(results, labels, width)
    elif kind == "gallery" and results.gallery_sizes():
        for measure, name in GALLERY_MEASURES.items():
            caption = f"how often someone is {name.lower()}, by the number of speakers."
            figure = attacks.risk_against_gallery(results, labels, measure, width)
            yield measure.replace("_", "-"), caption, figure
    elif kind == "scores":
        found = {system: details.strongest_scores(results, system) for system in labels}
        if scores := {system: own for system, own in found.items() if own}:
            caption = "of each system's strongest attacker, over all trials, under its first seed."
            figure = attacks.det_curves(results, labels, scores, width)
            yield "det", f"the DET curve {caption}", figure
            yield "scores", f"the scores {caption}", attacks.score_histograms(labels, scores, width)


def _labels(results: DatasetResults, view: View) -> Labels:
    labels = {}
    for standing in shown_standings(results, view):
        name = view.name(standing.system, "unprotected" if standing.system == CONTROL else "")
        labels[standing.system] = name + (" (unranked)" if standing.unranked else "")
    return labels


def _training_charts(
    results: DatasetResults, details: Details, view: View, width: float
) -> Iterator[Chart]:
    """Yields a chart for each training. Attackers that share an encoder's fit share its chart."""
    trainings: list[tuple[dict[str, attacks.Log], list[str]]] = []
    for attacker, metadata in results.metadata.attackers.items():
        logs: dict[str, attacks.Log] = {}
        for system in filter(
            view.shows, results.metadata.systems if metadata.trained else [CONTROL]
        ):
            log = details.epochs(system, attacker)
            if log and "source_ver" in log[0]:
                logs[system] = log
        same = next((names for known, names in trainings if known == logs), None)
        if same is not None:
            same.append(attacker)
        elif logs:
            trainings.append((logs, [attacker]))
    for logs, names in trainings:
        figure = attacks.training_curves(results, names[0], _labels(results, view), logs, width)
        caption = f"{', '.join(names)}: the VER in percent after each epoch, as a mean over seeds."
        yield Chart(f"{file_name(names[0])}.ver", caption, figure)
