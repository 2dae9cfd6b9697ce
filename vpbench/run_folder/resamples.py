"""Each figure's value in each resample of the speakers, from which differences get intervals."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vpbench.arrays import Array
from vpbench.metrics.intervals import interval
from vpbench.problems import SourceLocation, input_error
from vpbench.run_folder.metadata import ResultRow

RESAMPLES_FILE = "resamples.safetensors"


class Resamples:
    """`load` is called only if a difference is asked for."""

    def __init__(self, load: Callable[[], Mapping[ResultRow, Array]]) -> None:
        self.load = cache(load)

    def difference(
        self, first: ResultRow, second: ResultRow
    ) -> tuple[float, float | None, float | None]:
        """With its bounds, if both have some. All systems and attackers share the resamples."""
        value, resamples = round(first.value - second.value, 6), self.load()
        if first not in resamples or second not in resamples:
            return value, None, None
        low, high = interval(resamples[first].astype(float) - resamples[second])
        return value, round(low, 4), round(high, 4)


def packed(resamples: Mapping[ResultRow, Array]) -> bytes:
    return save({_name(figure): values for figure, values in resamples.items()})


def unpacked(folder: Path, figures: Sequence[ResultRow]) -> dict[ResultRow, Array]:
    try:
        stored = load_file(folder / RESAMPLES_FILE)
    except (OSError, SafetensorError) as error:
        message = f"a difference needs this file as the run wrote it ({error}); run it again"
        raise input_error(message, SourceLocation(str(folder / RESAMPLES_FILE))) from None
    return {figure: stored[name] for figure in figures if (name := _name(figure)) in stored}


def _name(figure: ResultRow) -> str:
    return json.dumps(list(vars(figure).values())[:5])
