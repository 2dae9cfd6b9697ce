"""What attackers knew of the evaluation utterances beyond their audio, in words."""

from collections.abc import Iterable, Sequence

from vpbench.run_folder.metadata import RunMetadata

#: The hidden fields that a plugin sees if it does not declare `knows`. The others are withheld.
SEEN_WITHOUT_DECLARING = ("id", "gender", "text", "session")


def knowledge_notes(metadata: RunMetadata, attackers: Iterable[str]) -> list[str]:
    """Returns a sentence for each of the attackers that declared fields, and was given them."""
    notes = []
    for name in attackers:
        if fields := metadata.attackers[name].knows:
            notes.append(f"{name} is told each evaluation utterance's {_listed(fields)}.")
    return notes


def undeclared_reads(attacker: str, fields: Sequence[str]) -> str:
    """Says which hidden fields an attacker read without declaring them, and what it got."""
    seen = [field for field in fields if field in SEEN_WITHOUT_DECLARING]
    withheld = [field for field in fields if field not in SEEN_WITHOUT_DECLARING]
    deeds = []
    if seen:
        deeds.append(f"read the evaluation utterances' {_listed(seen)}")
    if withheld:
        deeds.append(f"asked for the evaluation utterances' {_listed(withheld)} (withheld)")
    return (
        f"{attacker} {' and '.join(deeds)} without declaring it: declare what it needs in `knows`"
    )


def _listed(fields: Sequence[str]) -> str:
    *others, last = fields
    return f"{', '.join(others)} and {last}" if others else last
