"""Puts a name beside each point of a chart, where it covers no other name and no point."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import Bbox

DISTANCES = (5, 11, 19, 29, 41, 55, 71, 89)  # in points, tried in turn
DIRECTIONS = 16
MARKER_RADIUS = 3.5


def label_points(axes: Axes, points: Sequence[tuple[float, float]], names: Sequence[str]) -> None:
    """Call it last: it fixes the layout. A name that stands apart gets a line to its point."""
    figure = axes.get_figure()
    assert figure is not None
    figure.draw_without_rendering()  # type: ignore[union-attr]
    figure.set_layout_engine("none")  # type: ignore[union-attr]
    scale = figure.dpi / 72
    centres = axes.transData.transform(points)
    taken = [Bbox([centre, centre]).padded(MARKER_RADIUS * scale) for centre in centres]
    for point, centre, name in zip(points, centres, names, strict=True):
        size = np.add(Text(text=name, figure=figure).get_window_extent().size, 1.5 * scale)
        places = []
        for distance in DISTANCES:
            for step in range(DIRECTIONS):
                angle = 2 * math.pi * (step / DIRECTIONS + 1 / 8)
                middle = centre + (distance * scale + size / 2) * (math.cos(angle), math.sin(angle))
                places.append((distance, middle, Bbox([middle - size / 2, middle + size / 2])))
        distance, middle, box = min(places, key=lambda place: _cost(place[2], taken, axes.bbox))
        taken.append(box)
        line = {"arrowstyle": "-", "color": "#888888", "lw": 0.4, "shrinkA": 0, "shrinkB": 2}
        axes.annotate(
            name,
            point,
            tuple((middle - centre) / scale),
            textcoords="offset points",
            ha="center",
            va="center",
            bbox={"boxstyle": "square,pad=0", "color": "white", "alpha": 0.7, "lw": 0},
            arrowprops=line if distance > DISTANCES[0] else None,
        )


def _cost(box: Bbox, taken: Sequence[Bbox], bounds: Bbox) -> tuple[bool, int]:
    is_inside = bounds.contains(*box.p0) and bounds.contains(*box.p1)
    return not is_inside, box.count_overlaps(taken)
