"""How much a system knew of an attacker. An attacker that it was optimised against flatters it.

Encoders are compared by their fingerprints (stored as `marks`), so a second name for one, or a
generator from another protocol, hides nothing.
"""

from vpbench.plugins.fingerprints import SETUP
from vpbench.run_folder.metadata import RunMetadata

#: The system was optimised against the very encoder that the attacker uses.
WHITE_BOX = "white box"
#: It was optimised against weights that the attacker's encoder rests on.
SAME_BACKBONE = "same backbone"


def threat_model(metadata: RunMetadata, system: str, attacker: str) -> str:
    """Returns WHITE_BOX, SAME_BACKBONE, or an empty string for a black box."""
    encoders = set(metadata.attackers[attacker].encoders)
    trained = metadata.attackers[attacker].trained
    if not trained and encoders & optimised_against(metadata, system, SETUP):
        return WHITE_BOX
    if encoders & optimised_against(metadata, system):
        return SAME_BACKBONE
    return ""


def optimised_against(metadata: RunMetadata, system: str, prefix: str = "") -> set[str]:
    """Returns the encoders that a system was optimised against, and those that are like them.

    Args:
        metadata: the run's.
        system: its name.
        prefix: two encoders are alike if they share a fingerprint that starts with this.
    """
    plugin = metadata.systems[system].plugin
    if plugin is None:
        return set()
    fingerprints = set(plugin.marks)
    for name in plugin.encoders:
        if name in metadata.encoders:
            fingerprints.update(metadata.encoders[name].marks)
    wanted = {fingerprint for fingerprint in fingerprints if fingerprint.startswith(prefix)}
    found = set(plugin.encoders)
    for name, encoder in metadata.encoders.items():
        if wanted.intersection(encoder.marks):
            found.add(name)
    return found
