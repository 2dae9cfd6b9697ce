"""The columns that a leaderboard can have."""

from collections.abc import Callable
from dataclasses import dataclass

from vpbench.pipeline.plan import CONDITIONS
from vpbench.problems import refuse, suggestion
from vpbench.protocol.layout import OF_SCORES
from vpbench.protocol.schema import CONTROL
from vpbench.report.record import Figure
from vpbench.report.verdict import Evidence
from vpbench.report.view import View
from vpbench.report.wording import ARROWS, direction, name_of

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


def columns(evidence: Evidence, view: View) -> list[Column]:
    kinds = {facts.trained for facts in evidence.record.attackers.values()}
    usual = ["privacy", "attacker", *(side for side, trained in SIDES.items() if trained in kinds)]
    usual += [metric for metric in evidence.metrics if metric not in CSV_ONLY]
    return [_column(key, evidence, view) for key in view.columns or usual]


def check_columns(sets: list[Evidence], view: View) -> None:
    known = [
        "privacy",
        "attacker",
        *SIDES,
        *(m for e in sets for m in e.metrics),
        *WORST_CASE,
        "rtf",
    ]
    for key in (key for key in view.columns if key not in known):
        raise refuse(f"the leaderboard has no column {key!r}.{suggestion(key, known)}")


def figure_of(key: str, evidence: Evidence, system: str) -> Figure | None:
    """For a measure of scores, the least private over all attackers and both conditions."""
    if key not in WORST_CASE or key in evidence.metrics:
        return evidence.figure(system, key)
    found = (
        evidence.figures.get((system, attacker, f"{condition}_{key}", evidence.group))
        for attacker in evidence.record.attackers
        for condition in CONDITIONS
    )
    return min(filter(None, found), key=lambda f: direction(key) * f.value, default=None)


def _column(key: str, evidence: Evidence, view: View) -> Column:
    def privacy(system: str) -> tuple[str, float | None]:
        attack = evidence.strongest(system)
        return view.attack(attack), attack.strength if attack else None

    def attacker(system: str) -> tuple[str, None]:
        if not (attack := evidence.strongest(system)):
            return "", None
        condition = "" if system == CONTROL else f" ({CONDITION_NAMES[attack.condition]})"
        return attack.attacker + condition, None

    def side(system: str) -> tuple[str, float | None]:
        pair = [evidence.strongest(system, SIDES[key], [condition]) for condition in CONDITIONS]
        text = " / ".join(view.figure(best.figure if best else None) for best in pair)
        return text, min((best.strength for best in pair if best), default=None)

    def measure(system: str) -> tuple[str, float | None]:
        figure = figure_of(key, evidence, system)
        return view.figure(figure), figure.value if figure else None

    if key in SIDES:
        return Column(key, key.capitalize(), 1, side)
    return {
        "privacy": Column(key, "Privacy EER", 1, privacy),
        "attacker": Column(key, "Strongest attacker", 0, attacker),
    }.get(key) or Column(key, name_of(key), direction(key), measure)
