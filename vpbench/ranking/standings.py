"""The order of the systems on an evaluation set. Those that do not differ share a rank."""

from dataclasses import dataclass

from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import Flag, system_flags
from vpbench.ranking.significance import has_paired_tests, is_more_private
from vpbench.ranking.verdict import Attack, DatasetResults

NO_BETTER = "no better than unprotected"


@dataclass(frozen=True)
class Standing:
    """A system's place on the leaderboard of one evaluation set.

    Attributes:
        system: its name.
        rank: 1 more than the number of systems that are shown to be more private. None for the
            control, and for an unranked system.
        attack: the strongest attack on it.
        unranked: the reasons why it has no rank.
        flags: the reasons to doubt its results.
        is_no_better: whether it is ranked, and not shown to be more private than the control.
    """

    system: str
    rank: int | None
    attack: Attack | None
    unranked: list[str]
    flags: list[Flag]
    is_no_better: bool = False

    @property
    def status(self) -> str:
        if self.system == CONTROL:
            return "control"
        return "ranked" if self.rank else "unranked"


def standings(results: DatasetResults) -> list[Standing]:
    """Returns every system: by rank and then by privacy, then the unranked, then the control."""
    systems = [name for name in results.metadata.systems if name != CONTROL]
    reasons = {system: results.reasons_not_to_rank(system) for system in systems}
    reasons[CONTROL] = [f"failed: {text}" for text in results.metadata.systems[CONTROL].failures]
    attacks = {system: results.verdict(system) for system in reasons}
    privacy = {}
    for system in systems:
        attack = attacks[system]
        if attack and not reasons[system]:
            privacy[system] = attack.ranking_eer
    ranks, worst_so_far = {}, 1
    for system in sorted(privacy, key=lambda system: -privacy[system]):
        beaten_by = sum(is_more_private(results, other, system) for other in privacy)
        # A wide interval must not lift a system above one that measured as more private.
        ranks[system] = worst_so_far = max(worst_so_far, 1 + beaten_by)
    found = []
    for system in (*ranks, *(name for name in systems if name not in ranks), CONTROL):
        is_no_better = system in ranks and _is_no_better(results, system)
        flags = list(system_flags(results, system))
        rank = ranks.get(system)
        found.append(Standing(system, rank, attacks[system], reasons[system], flags, is_no_better))
    return found


def _is_no_better(results: DatasetResults, system: str) -> bool:
    own, control = results.verdict(system), results.verdict(CONTROL)
    if own is None or control is None:
        return False
    if has_paired_tests(results):
        return not is_more_private(results, system, CONTROL)
    return own.ranking_eer <= control.ranking_eer  # intervals that overlap show nothing
