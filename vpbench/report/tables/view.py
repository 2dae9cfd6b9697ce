"""What the reader chose to see of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from vpbench.ranking.verdict import Attack
from vpbench.report.tables import wording
from vpbench.run_folder.metadata import ResultRow


@dataclass(frozen=True)
class View:
    """What is left empty is as the table has it by itself."""

    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    decimals: int | None = None
    intervals: bool | None = None

    def shows(self, system: str | None) -> bool:
        return not self.rows or system is None or system in self.rows

    def places(self, metric: str) -> int:
        return wording.decimals(metric) if self.decimals is None else self.decimals

    def figure(self, figure: ResultRow | None) -> str:
        if figure is None:
            return "-"
        places = self.places(figure.metric)
        bounds = wording.brackets(figure.low, figure.high, places) if self.intervals else ""
        return wording.number(figure.value, places) + bounds

    def attack(self, attack: Attack | None) -> str:
        """With its interval unless that was declined."""
        if attack is None:
            return "-"
        figure, places = attack.figure, self.places("eer")
        spread = "" if attack.sd is None else f" ±{attack.sd:.{places}f}"
        bounds = spread + wording.brackets(figure.low, figure.high, places)
        return wording.number(figure.value, places) + ("" if self.intervals is False else bounds)
