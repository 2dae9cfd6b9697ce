"""A system's privacy: the lowest equal error rate (EER) that any attacker reached against it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import fmean

from vpbench.data.trials import NO_TRIALS
from vpbench.metrics.privacy.eer import folded
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking import outputs
from vpbench.run_folder.metadata import ResultRow, RunMetadata
from vpbench.run_folder.resamples import Resamples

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
        parts: the two genders' EERs if `eer` is their mean, and else `eer` alone.
    """

    attacker: str
    condition: str
    eer: ResultRow
    ranking_eer: float
    sd: float | None
    parts: tuple[ResultRow, ...]

    @property
    def hidden_leak(self) -> float:
        """How much more private `eer` looks, as a mean of values on both sides of 50."""
        return round(folded(self.eer.value) - self.ranking_eer, 4)

    @property
    def ranking_interval(self) -> tuple[float, float] | None:
        """The interval of `ranking_eer`, if `eer` has one."""
        low, high = self.eer.low, self.eer.high
        if low is None or high is None:
            return None
        return (100 - high, 100 - low) if self.eer.value > 50 else (low, high)


class DatasetResults:
    """A run's results on one evaluation set.

    Attributes:
        metadata: the whole run's.
        dataset: the name of the evaluation set.
        resamples: of the rows, for paired tests.
        rows: by system, attacker, metric and group. Those of attackers' training belong to no
            evaluation set, and so are in each.
        group: the group of trials that systems are ranked by, such as "all" or "mean".
        metrics: the names of the utility metrics, which have no attacker.
    """

    def __init__(
        self,
        metadata: RunMetadata,
        rows: Iterable[ResultRow],
        dataset: str,
        resamples: Resamples | None = None,
    ) -> None:
        self.metadata = metadata
        self.resamples = resamples or Resamples(dict)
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

    @property
    def has_attacks(self) -> bool:
        """Whether speakers are verified on this set. If not, it only measures utility."""
        return bool(self.metadata.attackers) and self.metadata.evals[self.dataset].rule != NO_TRIALS

    @property
    def shown_metrics(self) -> list[str]:
        """The utility metrics that tables have by default. pesq_raw stands for pesq_nb."""
        names = [name.partition(":")[0] for name in self.metrics]
        hidden = ["pesq_nb", *(f"{name}_chance" for name in names)]
        return [full for full, name in zip(self.metrics, names, strict=True) if name not in hidden]

    def row(self, system: str, metric: str, attacker: str = "") -> ResultRow | None:
        """Returns a metric over all speakers, or None if the run lacks it."""
        return self.rows.get((system, attacker, metric, "all"))

    def attack(self, system: str, attacker: str, condition: str, group: str = "") -> Attack | None:
        """Returns the attacker's result, or None if it was not run on the system.

        `group` is by default the group of trials that systems are ranked by.
        """
        metric, group = f"{condition}_eer", group or self.group
        eer = self.rows.get((system, attacker, metric, group))
        if eer is None:
            return None
        parts: tuple[ResultRow, ...] = (eer,)
        if group == "mean":
            genders = [self.rows.get((system, attacker, metric, gender)) for gender in "fm"]
            parts = tuple(filter(None, genders)) if all(genders) else parts
        values = [value for part in parts for value in self._by_seed(part)]
        ranking_eer = folded(eer.value)
        if min(values) < 50 < max(values):  # or 40 and 60 would pass for a perfect 50
            ranking_eer = fmean(map(folded, values))
        sd = self.rows.get((system, attacker, f"{metric}_sd", group))
        return Attack(attacker, condition, eer, ranking_eer, sd.value if sd else None, parts)

    def _by_seed(self, eer: ResultRow) -> list[float]:
        """The EER under each of the attacker's seeds."""
        values = []
        for seed in count(1):
            row = self.rows.get((eer.system, eer.attacker, f"{eer.metric}_seed{seed}", eer.group))
            if row is None:
                break
            values.append(row.value)
        return values or [eer.value]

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
        """Returns the strongest attack, with an interval that allows for having picked it.

        If its EER hides a leak, it has the EER that it is ranked by in place of the measured one.
        """
        attack = min(
            self.attacks(system, group=group), key=lambda attack: attack.ranking_eer, default=None
        )
        if attack is None:
            return None
        eer = attack.eer
        if attack.hidden_leak:
            eer = replace(eer, value=round(attack.ranking_eer, 6), low=None, high=None)
        intervals = self.metadata.systems[system].intervals.get(self.dataset, {})
        if eer.group in intervals:
            low, high = intervals[eer.group]
            if eer.value > 50:  # shown as measured, where the interval is of 100 minus that
                low, high = 100 - high, 100 - low
            eer = replace(eer, low=low, high=high)
        return replace(attack, eer=eer)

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

    def label_groups(self) -> list[str]:
        """Returns the groups of `group_by`, such as "accent=irish"."""
        starts = tuple(f"{name}=" for name in self.metadata.labels if name != "class")
        return sorted({row.group for row in self.rows.values() if row.group.startswith(starts)})

    def gallery_sizes(self) -> list[int]:
        names = {row.group for row in self.rows.values() if row.group.startswith("gallery-")}
        return sorted(int(name.removeprefix("gallery-")) for name in names)

    def error_rates(self, system: str) -> list[ResultRow]:
        """Returns each WER and CER, from any entry of `utility`, the preferred one first.

        A recogniser that fails on the original speech too says nothing of a system. Its rate is
        left out if there is a better one.
        """
        rows, telling = [], []
        for kind in ERROR_RATES:
            for metric in self.metrics:
                row, clear = self.row(system, metric), self.row(CONTROL, metric)
                if row and metric.partition(":")[0] == kind:
                    rows.append(row)
                    if clear is None or clear.value <= self.metadata.ranking.max_wer:
                        telling.append(row)
        return telling or rows

    def word_errors(self, system: str) -> ResultRow | None:
        """Returns the WER, or the CER in a language without spaces."""
        return next(iter(self.error_rates(system)), None)

    def reasons_not_to_rank(self, system: str) -> list[str]:
        """Returns why the system gets no rank, if anything speaks against one.

        A missing attack must never improve a rank, and privacy without speech is empty.
        """
        metadata = self.metadata.systems[system]
        reasons = [f"failed: {failure}" for failure in metadata.failures]
        if self.metadata.limit:
            return [*reasons, "no verdict, since the run had --limit"]
        if metadata.missed:
            names = ", ".join(metadata.missed)
            reasons.append(f"it gave no training speech, so it did not face {names}")
        audio = metadata.audio.get(self.dataset)
        errors = max(self.error_rates(system), key=lambda row: row.value, default=None)
        ceiling = self.metadata.ranking.max_wer
        if audio and audio.silent > audio.utterances / 2:
            return [*reasons, "its output is silent"]
        if errors and errors.value > ceiling:
            rate = f"{errors.metric[:3].upper()} {errors.value:.1f}"
            reasons.append(f"unintelligible: {rate} is past the ceiling of {ceiling:g}")
        if audio:
            reasons += outputs.reasons_not_to_rank(audio)
        has_trials = self.metadata.evals[self.dataset].rule != NO_TRIALS
        if not reasons and has_trials and not self.strongest(system):
            reasons.append("no attacker was run on it")
        return reasons
