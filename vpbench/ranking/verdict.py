"""A system's privacy is the lowest EER that any attacker reached, in either condition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from statistics import fmean

from vpbench.metrics.privacy.eer import folded
from vpbench.protocol.schema import CONDITIONS
from vpbench.run_folder.metadata import ResultRow, RunMetadata

ERROR_RATES = ("wer", "cer", "wer_vs_original", "cer_vs_original")


@dataclass(frozen=True)
class Attack:
    """One attacker's result. It is ranked by `ranking_eer`; `sd` is the spread over its seeds."""

    attacker: str
    condition: str
    figure: ResultRow
    ranking_eer: float
    sd: float | None


class DatasetResults:
    """A run's figures on one evaluation set."""

    def __init__(self, metadata: RunMetadata, figures: Iterable[ResultRow], dataset: str) -> None:
        self.metadata, self.dataset = metadata, dataset
        self.figures = {
            (f.system, f.attacker, f.metric, f.group): f
            for f in figures
            if f.dataset in (dataset, "")
        }
        groups = {group for *_, metric, group in self.figures if metric.endswith("_eer")}
        self.group = metadata.ranking.group if metadata.ranking.group in groups else "all"
        self.metrics = list(dict.fromkeys(m for _, attacker, m, _ in self.figures if not attacker))

    def figure(self, system: str, metric: str, attacker: str = "") -> ResultRow | None:
        return self.figures.get((system, attacker, metric, "all"))

    def attack(self, system: str, attacker: str, condition: str) -> Attack | None:
        def eer(suffix: str) -> ResultRow | None:
            return self.figures.get((system, attacker, f"{condition}_eer{suffix}", self.group))

        if not (figure := eer("")):
            return None
        # Folded seed by seed, or 40 and 60 would pass for a perfect 50.
        seeds = takewhile(bool, (eer(f"_seed{n}") for n in count(1)))
        ranking_eer = fmean(folded(f.value) for f in [*filter(None, seeds)] or [figure])
        return Attack(
            attacker, condition, figure, ranking_eer, sd.value if (sd := eer("_sd")) else None
        )

    def strongest(
        self, system: str, trained: bool | None = None, conditions: Sequence[str] = CONDITIONS
    ) -> Attack | None:
        attacks = (
            self.attack(system, name, condition)
            for name, facts in self.metadata.attackers.items()
            if trained in (None, facts.trained)
            for condition in conditions
        )
        return min(filter(None, attacks), key=lambda attack: attack.ranking_eer, default=None)

    def word_errors(self, system: str) -> ResultRow | None:
        """Or character errors, in a language without spaces."""
        return next(filter(None, (self.figure(system, name) for name in ERROR_RATES)), None)

    def reasons_not_to_rank(self, system: str) -> list[str]:
        """A missing attack must never improve a rank, and privacy without speech is empty."""
        facts, ceiling = self.metadata.systems[system], self.metadata.ranking.max_wer
        reasons = [f"failed: {failure}" for failure in facts.failures]
        if facts.missed:
            names = ", ".join(facts.missed)
            reasons.append(f"it gave no training speech, so it did not face {names}")
        if (audio := facts.audio.get(self.dataset)) and audio.silent > audio.utterances / 2:
            reasons.append("its output is silent")
        elif (errors := self.word_errors(system)) and errors.value > ceiling:
            rate = f"{errors.metric[:3].upper()} {errors.value:.1f}"
            reasons.append(f"unintelligible: {rate} is past the ceiling of {ceiling:g}")
        if not reasons and not self.strongest(system):
            reasons.append("no attacker was run on it")
        return reasons
