"""Marks tell what a trained anonymizer has met, also once its file is in another protocol.

An encoder has one for its whole set-up and one for each of its model files, whatever its name and
the version of its code. A speaker has one for the id.
"""

from vpbench.keys import digest

SETUP, FILE, SPEAKER = "setup:", "file:", "speaker:"


def speaker_fingerprint(speaker: str) -> str:
    return SPEAKER + digest(speaker)[:12]
