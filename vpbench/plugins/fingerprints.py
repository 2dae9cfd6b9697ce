"""Fingerprints: hashes that tell which encoders and speakers a trained anonymizer has met.

They are stored with its weights, so they still work in another protocol. They depend neither on an
encoder's name in the protocol nor on the version of its code. The way they are made never changes.
"""

from collections.abc import Collection, Mapping, Sequence

from vpbench.keys import digest

#: The prefixes of a fingerprint of an encoder's whole set-up, of a model file, and of a speaker.
SETUP, FILE, SPEAKER = "setup:", "file:", "speaker:"


def speaker_fingerprint(speaker: str) -> str:
    """Returns a hash that stands for a speaker in `Anonymizer.fingerprints`.

    Args:
        speaker: the speaker's id.
    """
    return SPEAKER + digest(speaker)[:12]


def setup_fingerprints(
    class_name: str,
    options: Mapping[str, object],
    at_default: Collection[str],
    files: Sequence[str],
    inner: Sequence[str],
) -> list[str]:
    """The fingerprint of an encoder's set-up, and then those that it had with fewer options.

    A later version of an encoder may append options. While those are at their defaults, it is the
    same encoder as before, so it also answers to the fingerprints without them.

    Args:
        class_name: of the encoder.
        options: in the order of its constructor, with each path replaced by a hash of the content.
        at_default: the options that have their default values.
        files: the hashes of the files that it reads.
        inner: the fingerprints of the encoders that its options name.
    """
    kept = dict(options)
    found = [SETUP + digest(class_name, kept, files, inner)]
    while kept and kept.popitem()[0] in at_default:
        found.append(SETUP + digest(class_name, kept, files, inner))
    return found
