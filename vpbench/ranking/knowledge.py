"""What attackers knew of the evaluation utterances beyond their audio, in words."""

from collections.abc import Iterable, Sequence

from vpbench.plugins.evaluation_clips import SHOWN_IF_UNDECLARED
from vpbench.run_folder.metadata import RunMetadata


def knowledge_notes(metadata: RunMetadata, attackers: Iterable[str]) -> list[str]:
    """Returns a sentence for each of the attackers that declared fields, and was given them."""
    notes = []
    for name in attackers:
        if fields := metadata.attackers[name].knows:
            notes.append(f"{name} is told each evaluation utterance's {_listed(fields)}.")
    return notes


def undeclared_reads(attacker: str, fields: Sequence[str]) -> str:
    """Says which hidden fields an attacker read without declaring them, and what it got."""
    seen = [field for field in fields if field in SHOWN_IF_UNDECLARED]
    withheld = [field for field in fields if field not in SHOWN_IF_UNDECLARED]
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
