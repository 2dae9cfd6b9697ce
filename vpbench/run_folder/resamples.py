"""Each result in each bootstrap resample of the speakers, from which differences get intervals."""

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
    """A run's resampled values, which are loaded when they are first needed.

    Attributes:
        load: returns the values of each result that has an interval, one for each resample.
    """

    def __init__(self, load: Callable[[], Mapping[ResultRow, Array]]) -> None:
        self.load = cache(load)

    def difference(
        self, first: ResultRow, second: ResultRow
    ) -> tuple[float, float | None, float | None]:
        """Returns the first minus the second, and its 95% interval if both have resamples.

        The interval is paired, since all systems and attackers share the resampled speakers.
        """
        value = round(first.value - second.value, 6)
        resamples = self.load()
        if first not in resamples or second not in resamples:
            return value, None, None
        low, high = interval(resamples[first].astype(float) - resamples[second])
        return value, round(low, 4), round(high, 4)


def packed(resamples: Mapping[ResultRow, Array]) -> bytes:
    """Returns the content of RESAMPLES_FILE."""
    return save({_stored_name(row): values for row, values in resamples.items()})


def unpacked(folder: Path, rows: Sequence[ResultRow]) -> dict[ResultRow, Array]:
    """Reads a run's RESAMPLES_FILE, and returns the values of those rows that it has."""
    file = folder / RESAMPLES_FILE
    try:
        stored = load_file(file)
    except (OSError, SafetensorError) as error:
        message = f"a difference needs this file as the run wrote it ({error}); run it again"
        raise input_error(message, SourceLocation(str(file))) from None
    return {row: stored[_stored_name(row)] for row in rows if _stored_name(row) in stored}


def _stored_name(row: ResultRow) -> str:
    return json.dumps([row.system, row.dataset, row.attacker, row.metric, row.group])
