"""Reads the finer records of a run's folder. Any may be absent, as in a folder from git."""

from functools import cache
from pathlib import Path

from vpbench.csvfile import read_csv
from vpbench.data.score_files import Scores, read_scores
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.merge import Run
from vpbench.run_folder.paths import path_of


class Details:
    def __init__(self, run: Run) -> None:
        self.origins = run.origins
        self.strongest_scores = cache(self._strongest_scores)

    def _strongest_scores(self, results: DatasetResults, system: str) -> Scores | None:
        """Under the attacker's first seed."""
        if not (attack := results.strongest(system)):
            return None
        names = [results.dataset, attack.attacker, attack.condition]
        file = self._file("scores", system, *names, *["seed1"] * (attack.sd is not None))
        return read_scores(file) if file.is_file() else None

    def epochs(self, system: str, attacker: str) -> list[dict[str, str]]:
        file = self._file("training", system, attacker)
        return [row for row in read_csv(file) if row.get("epoch")] if file.is_file() else []

    def clip(self, system: str, dataset: str, number: int) -> Path | None:
        file = self._file("clips", system, dataset, str(number)).with_suffix(".flac")
        return file if file.is_file() else None

    def _file(self, kind: str, system: str, *parts: str) -> Path:
        folder, name = self.origins[system]
        return folder / path_of(kind, name, *parts)
