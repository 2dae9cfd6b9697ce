"""What the reader chose to see of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vpbench.protocol.schema import CONTROL, DisplayName
from vpbench.ranking.verdict import Attack
from vpbench.report.tables import wording
from vpbench.report.tables.latex_text import latex_text
from vpbench.report.tables.table import Name
from vpbench.run_folder.metadata import ResultRow

#: The mark of a value that differs from that of `View.reference`.
DIFFERS = "★"


@dataclass(frozen=True)
class View:
    """The reader's choices for a table. What is left empty keeps the table's own default.

    Attributes:
        rows: the systems to show.
        columns: the leaderboard's columns.
        decimals: the decimal places of every value.
        intervals: whether every value has its 95% interval, or none does.
        names: the display name of a system, an attacker or a column, by its own.
        reference: the system from which a value must differ to get the mark of significance.
    """

    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    decimals: int | None = None
    intervals: bool | None = None
    names: Mapping[str, DisplayName] = field(default_factory=dict)
    reference: str | None = None

    def name(self, key: str, usual: str = "", suffix: str = "") -> str:
        """Returns the user's name for something, or else the usual one, and then the suffix."""
        given = self.names.get(key, usual or key)
        if isinstance(given, str):
            return given + suffix
        return Name.of(
            (given.text or usual or key) + suffix,
            given.latex + (suffix and f" {latex_text(suffix)}"),
        )

    def label(self, system: str) -> str:
        return self.name(system, f"{CONTROL} (unprotected)" if system == CONTROL else "")

    def significance_notes(self) -> list[str]:
        if self.reference is None:
            return []
        return [f"{DIFFERS} Differs from {self.name(self.reference)} (paired test, p < 0.05)."]

    def shows(self, system: str | None) -> bool:
        return not self.rows or system is None or system in self.rows

    def places(self, metric: str, usual: int | None = None) -> int:
        """The decimal places: the reader's, or else `usual`, or else the metric's own."""
        if self.decimals is not None:
            return self.decimals
        return wording.decimals(metric) if usual is None else usual

    def value_text(self, row: ResultRow | None, usual_places: int | None = None) -> str:
        """Returns a value, with its interval only if that was asked for."""
        if row is None:
            return "-"
        places = self.places(row.metric, usual_places)
        text = wording.number(row.value, places)
        if self.intervals:
            text += wording.brackets(row.low, row.high, places)
        return text

    def attack_text(self, attack: Attack | None) -> str:
        """Returns an attack's equal error rate, with its interval unless that was declined."""
        if attack is None:
            return "-"
        places = self.places("eer")
        text = wording.number(attack.eer.value, places)
        if self.intervals is False:
            return text
        if attack.sd is not None:
            text += f" ±{attack.sd:.{places}f}"
        return text + wording.brackets(attack.eer.low, attack.eer.high, places)

    def pair_text(self, attacks: Sequence[Attack | None]) -> str:
        """Returns the equal error rates of both conditions, side by side."""
        return " / ".join(self.value_text(attack.eer if attack else None) for attack in attacks)
