"""The columns that a leaderboard can have: equal error rates (EERs) and other metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vpbench.data.trials import NO_TRIALS
from vpbench.problems import input_error, suggestion
from vpbench.protocol.layout import OF_SCORES, PRIVACY
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.flags import marked_flags
from vpbench.ranking.significance import compare
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.view import DIFFERS, View
from vpbench.report.tables.wording import ARROWS, direction, display
from vpbench.run_folder.metadata import ResultRow

CONDITION_NAMES = {"deid": "de-id", "unlink": "unlink"}
#: The column for each kind of attacker, and whether that kind trains on the system's output.
ATTACKER_KINDS = {"lazy": False, "trained": True}
#: The measures of an attacker's scores. A column shows their least private value over all attacks.
WORST_CASE = tuple(name for name in OF_SCORES if not name.startswith("eer"))


@dataclass(frozen=True)
class Column:
    """A column of the leaderboard.

    Attributes:
        key: its name in `--columns`.
        name: its name for the reader.
        direction: 1 if higher is better for the anonymizer, -1 if lower is, else 0.
        cell: gives a system's text, and the value to sort by.
    """

    key: str
    name: str
    direction: int
    cell: Callable[[str], tuple[str, float | None]]

    def header(self, view: View) -> str:
        return view.name(self.key, self.name, ARROWS[self.direction])


def columns(results: DatasetResults, view: View) -> list[Column]:
    """Returns the columns that the reader chose, or else the usual ones."""
    return [_column(key, results, view) for key in view.columns or _usual_keys(results)]


def known_columns(datasets: Sequence[DatasetResults]) -> list[str]:
    metrics = [metric for results in datasets for metric in results.metrics]
    return ["privacy", "attacker", *ATTACKER_KINDS, *metrics, *WORST_CASE, "rtf"]


def check_columns(datasets: Sequence[DatasetResults], view: View) -> None:
    """Raises InputError if the reader chose a column that no evaluation set has."""
    known = known_columns(datasets)
    for key in view.columns:
        if key not in known:
            raise input_error(f"the leaderboard has no column {key!r}.{suggestion(key, known)}")


def metric_row(key: str, results: DatasetResults, system: str) -> ResultRow | None:
    """Returns the result that a metric's column shows for a system."""
    if key not in WORST_CASE or key in results.metrics:
        return results.row(system, key)
    rows = []
    for attacker, metadata in results.metadata.attackers.items():
        if metadata.is_floor:
            continue
        for condition in CONDITIONS:
            if row := results.rows.get((system, attacker, f"{condition}_{key}", results.group)):
                rows.append(row)
    return min(rows, key=lambda row: direction(key) * row.value, default=None)


def significance(results: DatasetResults, metric: str, system: str, view: View) -> str:
    """Returns the mark of a value that differs from the reference's, if the reader chose one."""
    test = compare(results, metric, system, view.reference) if view.reference else None
    return DIFFERS if test and test.differ else ""


def _usual_keys(results: DatasetResults) -> list[str]:
    if results.metadata.evals[results.dataset].rule == NO_TRIALS:
        return results.shown_metrics
    keys = ["privacy", "attacker"]
    for kind, trained in ATTACKER_KINDS.items():
        if any(attacker.trained == trained for attacker in results.metadata.attackers.values()):
            keys.append(kind)
    return keys + results.shown_metrics


def _column(key: str, results: DatasetResults, view: View) -> Column:
    def privacy_cell(system: str) -> tuple[str, float | None]:
        attack = results.verdict(system)
        if attack is None:
            return view.attack_text(attack), None
        symbols = "".join(marked_flags(results)) + significance(results, PRIVACY, system, view)
        return view.attack_text(attack) + symbols, attack.ranking_eer

    def attacker_cell(system: str) -> tuple[str, None]:
        attack = results.strongest(system)
        if attack is None:
            return "", None
        if system == CONTROL:  # both conditions are the same for it
            return view.name(attack.attacker), None
        return view.name(attack.attacker, suffix=f" ({CONDITION_NAMES[attack.condition]})"), None

    def kind_cell(system: str) -> tuple[str, float | None]:
        trained = ATTACKER_KINDS[key]
        pair = [results.strongest(system, trained, [condition]) for condition in CONDITIONS]
        strongest = results.strongest(system, trained)
        return view.pair_text(pair), strongest.ranking_eer if strongest else None

    def metric_cell(system: str) -> tuple[str, float | None]:
        row = metric_row(key, results, system)
        text = view.value_text(row, shown.decimals) + significance(results, key, system, view)
        return text, row.value if row else None

    shown = display(key, results.metadata)
    if key == "privacy":
        return Column(key, "Privacy EER", 1, privacy_cell)
    if key == "attacker":
        return Column(key, "Strongest attacker", 0, attacker_cell)
    if key in ATTACKER_KINDS:
        return Column(key, key.capitalize(), 1, kind_cell)
    return Column(key, shown.name, shown.direction, metric_cell)
