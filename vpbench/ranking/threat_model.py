"""How much a system knew of an attacker: a cell that it was optimised for flatters it.

Encoders are compared by their marks, so a second name for one, or a generator from another
protocol, hides nothing.
"""

from vpbench.plugins.fingerprints import SETUP
from vpbench.run_folder.metadata import RunMetadata

WHITE_BOX, SAME_BACKBONE = "white box", "same backbone"


def threat_model(metadata: RunMetadata, system: str, attacker: str) -> str:
    """WHITE_BOX, SAME_BACKBONE, or empty for a black box."""
    facts = metadata.attackers[attacker]
    if not facts.trained and not opposed(metadata, system, SETUP).isdisjoint(facts.encoders):
        return WHITE_BOX
    return "" if opposed(metadata, system).isdisjoint(facts.encoders) else SAME_BACKBONE


def opposed(metadata: RunMetadata, system: str, kind: str = "") -> set[str]:
    """The encoders that share a mark of that kind with one that it was optimised against."""
    if not (plugin := metadata.systems[system].plugin):
        return set()
    named = [metadata.encoders[name] for name in plugin.encoders if name in metadata.encoders]
    marks = {mark for facts in (plugin, *named) for mark in facts.marks if mark.startswith(kind)}
    alike = (name for name, facts in metadata.encoders.items() if marks.intersection(facts.marks))
    return {*plugin.encoders, *alike}
