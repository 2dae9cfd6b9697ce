"""Reads the files that only the page needs. Any may be absent, as in a folder from git."""

from functools import cache
from pathlib import Path

from vpbench.csvfile import read_csv
from vpbench.data.score_files import Scores, read_scores
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.merge import Run
from vpbench.run_folder.paths import path_of


class Details:
    """The score files, training logs and clips of a run, read from each system's own folder."""

    def __init__(self, run: Run) -> None:
        self.origins = run.origins
        self.strongest_scores = cache(self._strongest_scores)

    def _strongest_scores(self, results: DatasetResults, system: str) -> Scores | None:
        """Returns the scores of the system's strongest attack, under the attacker's first seed."""
        attack = results.strongest(system)
        if attack is None:
            return None
        parts = [results.dataset, attack.attacker, attack.condition]
        if attack.sd is not None:
            parts.append("seed1")
        file = self._file("scores", system, *parts)
        return read_scores(file) if file.is_file() else None

    def epochs(self, system: str, attacker: str) -> list[dict[str, str]]:
        """Returns the attacker's training log on the system: a row for each seed and epoch."""
        file = self._file("training", system, attacker)
        if not file.is_file():
            return []
        return [row for row in read_csv(file) if row.get("epoch")]

    def clip(self, system: str, dataset: str, number: int) -> Path | None:
        """Returns the file of one of the system's clips, which are numbered from 1."""
        file = self._file("clips", system, dataset, str(number)).with_suffix(".flac")
        return file if file.is_file() else None

    def _file(self, kind: str, system: str, *parts: str) -> Path:
        folder, name = self.origins[system]
        return folder / path_of(kind, name, *parts)
