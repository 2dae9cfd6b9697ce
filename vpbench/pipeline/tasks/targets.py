"""Which target speaker each utterance is converted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vpbench.data.utterance import Utterance, genders
from vpbench.keys import seed_of
from vpbench.problems import join_names, suggestion

RULES = ("random", "same-gender", "opposite-gender")


@dataclass(frozen=True)
class TargetPolicy:
    """How a converter's targets are drawn.

    Attributes:
        rule: one of RULES, or a speaker.
        level: "utterance" or "speaker": for each of which a target is drawn.
    """

    rule: str
    level: str

    def draw(
        self, pool: Mapping[str, str | None], utterance: Utterance, role: str, seed: object
    ) -> str:
        """The target for one utterance. `pool` has each target speaker's gender."""
        # With one target for each training speaker, the attacker would learn targets for sources.
        by_speaker = self.level == "speaker" and role != "train"
        options = candidates(self.rule, pool, utterance.gender)
        drawn = seed_of("target", seed, role, utterance.speaker if by_speaker else utterance.id)
        return options[drawn % len(options)]


def candidates(rule: str, pool: Mapping[str, str | None], gender: str | None) -> list[str]:
    """The targets that the rule allows for a source of that gender."""
    if rule not in RULES:
        return [rule] if rule in pool else []
    if rule == "random":
        return list(pool)
    same = rule == "same-gender"
    return [name for name, other in pool.items() if gender and other and (gender == other) == same]


def targets_error(rule: str, targets: Sequence[Utterance], sources: Sequence[Utterance]) -> str:
    """Why the rule cannot give every source a target, or "" if it can."""
    pool = genders(targets)
    if rule not in RULES and rule not in pool:
        return f"{rule!r} is no rule and no target speaker.{suggestion(rule, [*RULES, *pool])}"
    if stranded := [s for s, g in genders(sources).items() if not candidates(rule, pool, g)]:
        return (
            f"no target is {rule} for {join_names(stranded, 5)}: "
            "their gender is unknown, or `data.targets` has no speaker of the one needed"
        )
    return ""
