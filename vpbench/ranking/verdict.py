"""A system's privacy: the lowest equal error rate (EER) that any attacker reached against it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import fmean

from vpbench.metrics.privacy.eer import folded
from vpbench.protocol.schema import CONDITIONS
from vpbench.run_folder.metadata import ResultRow, RunMetadata

#: The word error rate (WER) and character error rate (CER) metrics, the preferred one first.
ERROR_RATES = ("wer", "cer", "wer_vs_original", "cer_vs_original")


@dataclass(frozen=True)
class Attack:
    """One attacker's result against one system, in one condition.

    Attributes:
        attacker: its name in the protocol.
        condition: "deid" (de-identification) or "unlink" (unlinkability).
        eer: the EER as measured, with its interval.
        ranking_eer: what the system is ranked by. An EER above 50 counts as 100 minus itself.
        sd: the standard deviation over the attacker's seeds, if it has several.
    """

    attacker: str
    condition: str
    eer: ResultRow
    ranking_eer: float
    sd: float | None


class DatasetResults:
    """A run's results on one evaluation set.

    Attributes:
        metadata: the whole run's.
        dataset: the name of the evaluation set.
        rows: by system, attacker, metric and group. Those of attackers' training belong to no
            evaluation set, and so are in each.
        group: the group of trials that systems are ranked by, such as "all" or "mean".
        metrics: the names of the utility metrics, which have no attacker.
    """

    def __init__(self, metadata: RunMetadata, rows: Iterable[ResultRow], dataset: str) -> None:
        self.metadata = metadata
        self.dataset = dataset
        self.rows = {
            (row.system, row.attacker, row.metric, row.group): row
            for row in rows
            if row.dataset in (dataset, "")
        }
        groups = {row.group for row in self.rows.values() if row.metric.endswith("_eer")}
        self.group = metadata.ranking.group if metadata.ranking.group in groups else "all"
        utility = [row.metric for row in self.rows.values() if not row.attacker]
        self.metrics = list(dict.fromkeys(utility))

    def row(self, system: str, metric: str, attacker: str = "") -> ResultRow | None:
        """Returns a metric over all speakers, or None if the run lacks it."""
        return self.rows.get((system, attacker, metric, "all"))

    def attack(self, system: str, attacker: str, condition: str, group: str = "") -> Attack | None:
        """Returns the attacker's result, or None if it was not run on the system.

        `group` is by default the group of trials that systems are ranked by.
        """

        def find(suffix: str) -> ResultRow | None:
            return self.rows.get(
                (system, attacker, f"{condition}_eer{suffix}", group or self.group)
            )

        eer = find("")
        if eer is None:
            return None
        by_seed = []
        for seed in count(1):
            row = find(f"_seed{seed}")
            if row is None:
                break
            by_seed.append(row.value)
        # Folded seed by seed, or 40 and 60 would pass for a perfect 50.
        ranking_eer = fmean(map(folded, by_seed)) if by_seed else folded(eer.value)
        sd = find("_sd")
        return Attack(attacker, condition, eer, ranking_eer, sd.value if sd else None)

    def attacks(
        self,
        system: str,
        trained: bool | None = None,
        conditions: Sequence[str] = CONDITIONS,
        group: str = "",
    ) -> list[Attack]:
        """Returns the attacks on a system that count for its rank, which a floor does not.

        Args:
            system: its name.
            trained: only attackers that were trained on its output, or only the others.
            conditions: only attacks in these conditions.
            group: of trials, if not the one that systems are ranked by.
        """
        found = []
        for name, attacker in self.metadata.attackers.items():
            if attacker.is_floor or trained not in (None, attacker.is_trained_on(system)):
                continue
            for condition in conditions:
                if attack := self.attack(system, name, condition, group):
                    found.append(attack)
        return found

    def strongest(
        self, system: str, trained: bool | None = None, conditions: Sequence[str] = CONDITIONS
    ) -> Attack | None:
        """Returns the one of `attacks` that leaves the system the least privacy."""
        attacks = self.attacks(system, trained, conditions)
        return min(attacks, key=lambda attack: attack.ranking_eer, default=None)

    def verdict(self, system: str, group: str = "") -> Attack | None:
        """Returns the strongest attack, with an interval that allows for having picked it."""
        attack = min(
            self.attacks(system, group=group), key=lambda attack: attack.ranking_eer, default=None
        )
        intervals = self.metadata.systems[system].intervals.get(self.dataset, {})
        if attack is None or attack.eer.group not in intervals:
            return attack
        low, high = intervals[attack.eer.group]
        if attack.eer.value > 50:  # shown as measured, where the interval is of 100 minus that
            low, high = 100 - high, 100 - low
        return replace(attack, eer=replace(attack.eer, low=low, high=high))

    def floors(self, system: str) -> list[Attack]:
        """Returns each floor's result, in the condition in which it is stronger."""
        found = []
        for name, attacker in self.metadata.attackers.items():
            attacks = [self.attack(system, name, condition) for condition in CONDITIONS]
            if attacker.is_floor and any(attacks):
                found.append(min(filter(None, attacks), key=lambda attack: attack.ranking_eer))
        return found

    def pool_groups(self) -> dict[int, str]:
        """Returns the group of trials for each number of trial utterances, from 1 upwards."""
        names = {row.group for row in self.rows.values() if row.group.startswith("pool-")}
        sizes = sorted(int(name.removeprefix("pool-")) for name in names)
        return {1: "all"} | {size: f"pool-{size}" for size in sizes}

    def word_errors(self, system: str) -> ResultRow | None:
        """Returns the WER, or the CER in a language without spaces."""
        for metric in ERROR_RATES:
            if row := self.row(system, metric):
                return row
        return None

    def reasons_not_to_rank(self, system: str) -> list[str]:
        """Returns why the system gets no rank, if anything speaks against one.

        A missing attack must never improve a rank, and privacy without speech is empty.
        """
        metadata = self.metadata.systems[system]
        reasons = [f"failed: {failure}" for failure in metadata.failures]
        if metadata.missed:
            names = ", ".join(metadata.missed)
            reasons.append(f"it gave no training speech, so it did not face {names}")
        audio = metadata.audio.get(self.dataset)
        errors = self.word_errors(system)
        ceiling = self.metadata.ranking.max_wer
        if audio and audio.silent > audio.utterances / 2:
            reasons.append("its output is silent")
        elif errors and errors.value > ceiling:
            rate = f"{errors.metric[:3].upper()} {errors.value:.1f}"
            reasons.append(f"unintelligible: {rate} is past the ceiling of {ceiling:g}")
        if not reasons and not self.strongest(system):
            reasons.append("no attacker was run on it")
        return reasons
