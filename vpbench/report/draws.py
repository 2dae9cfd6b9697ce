"""Each figure's value in each resample of the speakers, from which differences get intervals."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vpbench.metrics.intervals import interval
from vpbench.plugins.inputs import Array
from vpbench.problems import Place, refuse
from vpbench.report.record import Figure

DRAWS = "resamples.safetensors"


class Draws:
    """`load` is called only if a difference is asked for."""

    def __init__(self, load: Callable[[], Mapping[Figure, Array]]) -> None:
        self.load = cache(load)

    def difference(self, first: Figure, second: Figure) -> tuple[float, float | None, float | None]:
        """With its bounds, if both have some. All systems and attackers share the resamples."""
        value, draws = round(first.value - second.value, 6), self.load()
        if first not in draws or second not in draws:
            return value, None, None
        low, high = interval(draws[first].astype(float) - draws[second])
        return value, round(low, 4), round(high, 4)


def packed(draws: Mapping[Figure, Array]) -> bytes:
    return save({_name(figure): values for figure, values in draws.items()})


def unpacked(folder: Path, figures: Sequence[Figure]) -> dict[Figure, Array]:
    try:
        stored = load_file(folder / DRAWS)
    except (OSError, SafetensorError) as error:
        message = f"a difference needs this file as the run wrote it ({error}); run it again"
        raise refuse(message, Place(str(folder / DRAWS))) from None
    return {figure: stored[name] for figure in figures if (name := _name(figure)) in stored}


def _name(figure: Figure) -> str:
    return json.dumps(list(vars(figure).values())[:5])
