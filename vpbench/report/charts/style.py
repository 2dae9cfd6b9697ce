"""What all charts share. Text is never read as a formula, and equal results give equal files."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vpbench.protocol.schema import CONTROL
from vpbench.ranking.verdict import DatasetResults

#: In inches: one column of a paper, and both.
WIDTHS = {"column": 3.4, "page": 7.0}
#: Of all text, in points. At the width of a phone, one column's is then over 11 pixels.
FONT_SIZE = 8
STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "vpbench",
}
NO_DATE: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b07d00", "#3a9ad0", "#6a3d9a", "#8c564b")
# Their numbers share no factor, so that no two of many systems look alike in grey.
MARKERS = "osD^vP<"
DASHES = ("-", "--", "-.", (0, (4, 1, 1, 1, 1, 1)), (0, (7, 2)))
MOST_PANELS = 24
PRIVACY_AXIS = "Privacy EER (%); higher is more private"
CHARACTERS_IN_AN_INCH = 14


@dataclass(frozen=True)
class Chart:
    """A drawn chart, with its caption and the name of its file without a suffix."""

    name: str
    caption: str
    figure: Figure

    def saved(self, format: str) -> bytes:
        """Returns the content of a "pdf", "png" or "svg" file."""
        file = io.BytesIO()
        with styled():
            self.figure.savefig(file, format=format, dpi=200, metadata=NO_DATE[format])
            self.figure.set_layout_engine("none")  # which spares the next format half its time
        return file.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def look(results: DatasetResults, system: str, **changes: Any) -> dict[str, Any]:
    """How a system is drawn in every chart. Marker and dashes tell it apart without colour."""
    if system == CONTROL:
        return {"color": "#444444", "marker": "X", "linestyle": ":"} | changes
    index = list(results.metadata.systems).index(system) - 1  # the control is first
    return nth_look(index) | changes


def nth_look(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }


def single_panel(width: float) -> tuple[Figure, Axes]:
    figure = Figure((width, 2.2 + width / 8), layout="constrained")
    axes = figure.subplots()
    axes.grid(color="#e5e5e5", linewidth=0.5)
    axes.set_axisbelow(True)
    return figure, axes


def panels(titles: Sequence[str], width: float) -> tuple[Figure, list[Axes]]:
    titles = titles[:MOST_PANELS]
    columns = min(round(width / 1.7), len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((width, 0.3 + 1.2 * rows), layout="constrained")
    found = []
    for number, title in enumerate(titles, 1):
        shown = shortened(title, width / columns - 0.2)
        found.append(figure.add_subplot(rows, columns, number, title=shown))
    return figure, found


def legend_below(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Adds a legend in as many columns as fit, and makes the figure that much higher."""
    width, height = figure.get_size_inches()
    names = [shortened(name, min(width - 0.6, 2.8)) for _, name in entries]
    longest = 0.5 + max(map(len, names)) / CHARACTERS_IN_AN_INCH
    columns = max(1, min(len(names), int(width / longest)))
    figure.set_size_inches(width, height + 0.17 * math.ceil(len(names) / columns))
    figure.legend([each for each, _ in entries], names, loc="outside lower center", ncols=columns)


def shortened(name: str, inches: float) -> str:
    room = int(inches * CHARACTERS_IN_AN_INCH)
    return name if len(name) <= room else f"{name[: room // 2]}…{name[1 - room // 2 :]}"


#: The name to show for each system, by its own.
Labels = Mapping[str, str]
