"""The columns that a leaderboard can have."""

from collections.abc import Callable
from dataclasses import dataclass

from vpbench.problems import input_error, suggestion
from vpbench.protocol.layout import OF_SCORES
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import ARROWS, direction, name_of
from vpbench.run_folder.metadata import ResultRow

CONDITION_NAMES = {"deid": "de-id", "unlink": "unlink"}
SIDES = {"lazy": False, "trained": True}
CSV_ONLY = ("pesq_nb",)  # pesq_raw is the same judgement on another scale
WORST_CASE = tuple(name for name in OF_SCORES if not name.startswith("eer"))


@dataclass(frozen=True)
class Column:
    """`cell` gives a system's text and the value to sort by. `better` is as `direction` gives."""

    key: str
    name: str
    better: int
    cell: Callable[[str], tuple[str, float | None]]

    @property
    def header(self) -> str:
        return self.name + ARROWS[self.better]


def columns(results: DatasetResults, view: View) -> list[Column]:
    kinds = {facts.trained for facts in results.metadata.attackers.values()}
    usual = ["privacy", "attacker", *(side for side, trained in SIDES.items() if trained in kinds)]
    usual += [metric for metric in results.metrics if metric not in CSV_ONLY]
    return [_column(key, results, view) for key in view.columns or usual]


def check_columns(sets: list[DatasetResults], view: View) -> None:
    known = [
        "privacy",
        "attacker",
        *SIDES,
        *(m for e in sets for m in e.metrics),
        *WORST_CASE,
        "rtf",
    ]
    for key in (key for key in view.columns if key not in known):
        raise input_error(f"the leaderboard has no column {key!r}.{suggestion(key, known)}")


def figure_of(key: str, results: DatasetResults, system: str) -> ResultRow | None:
    """For a measure of scores, the least private over all attackers and both conditions."""
    if key not in WORST_CASE or key in results.metrics:
        return results.figure(system, key)
    found = (
        results.figures.get((system, attacker, f"{condition}_{key}", results.group))
        for attacker in results.metadata.attackers
        for condition in CONDITIONS
    )
    return min(filter(None, found), key=lambda f: direction(key) * f.value, default=None)


def _column(key: str, results: DatasetResults, view: View) -> Column:
    def privacy(system: str) -> tuple[str, float | None]:
        attack = results.strongest(system)
        return view.attack(attack), attack.ranking_eer if attack else None

    def attacker(system: str) -> tuple[str, None]:
        if not (attack := results.strongest(system)):
            return "", None
        condition = "" if system == CONTROL else f" ({CONDITION_NAMES[attack.condition]})"
        return attack.attacker + condition, None

    def side(system: str) -> tuple[str, float | None]:
        pair = [results.strongest(system, SIDES[key], [condition]) for condition in CONDITIONS]
        text = " / ".join(view.figure(best.figure if best else None) for best in pair)
        return text, min((best.ranking_eer for best in pair if best), default=None)

    def measure(system: str) -> tuple[str, float | None]:
        figure = figure_of(key, results, system)
        return view.figure(figure), figure.value if figure else None

    if key in SIDES:
        return Column(key, key.capitalize(), 1, side)
    return {
        "privacy": Column(key, "Privacy EER", 1, privacy),
        "attacker": Column(key, "Strongest attacker", 0, attacker),
    }.get(key) or Column(key, name_of(key), direction(key), measure)
