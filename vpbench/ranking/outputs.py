"""What the comparison of a system's outputs with their sources means for its rank.

Each split is judged by itself: enrolment, trial and the attackers' training speech.
"""

from collections.abc import Iterator

from vpbench.run_folder.metadata import AudioMetadata, SplitMetadata

#: The share of a split that may be spoilt or exposed. It moves an equal error rate by a point.
TOLERATED_SHARE = 0.02
SPLIT_NAMES = {"enrol": "enrolment", "trial": "trial", "train": "training"}
FAULTS = {
    "lost": "have lost their speech",
    "swapped": "were made from other utterances than their own",
    "padded": "hold much that their sources do not",
}
EXPOSED = "are left exposed, in the source's own voice"


def reasons_not_to_rank(audio: AudioMetadata) -> list[str]:
    """Returns why the equal error rate of these outputs says nothing of privacy, if it does not."""
    reasons: list[str] = []
    for split, counts in audio.splits.items():
        if _is_spoilt(counts):
            reasons += _faults(split, counts)
        if _is_partly_exposed(audio) and _is_many(counts.exposed, counts):
            reasons.append(_share(counts.exposed, split, counts, EXPOSED))
    if has_unlike_training(audio):
        reasons.append(
            "its training and evaluation audio differ, so attackers learned from another system"
        )
    if ("enrol", "trial") in audio.unlike_splits:
        reasons.append("its enrolment and trial audio differ, as if from two systems")
    return reasons


def has_unlike_training(audio: AudioMetadata) -> bool:
    """Whether the system did something else to the attackers' training speech."""
    return any("train" in pair for pair in audio.unlike_splits)


def small_faults(audio: AudioMetadata) -> Iterator[str]:
    """Yields what is wrong with too few outputs to cost the system its rank."""
    for split, counts in audio.splits.items():
        if not _is_spoilt(counts):
            yield from _faults(split, counts)


def small_exposures(audio: AudioMetadata) -> Iterator[str]:
    """Yields the same for exposed outputs. If all are exposed, the attackers show that fairly."""
    if audio.splits and not _is_partly_exposed(audio):
        yield f"its outputs {EXPOSED}"
        return
    for split, counts in audio.splits.items():
        if counts.exposed and not _is_many(counts.exposed, counts):
            yield _share(counts.exposed, split, counts, EXPOSED)


def _is_partly_exposed(audio: AudioMetadata) -> bool:
    return any(counts.exposed < counts.utterances for counts in audio.splits.values())


def _is_spoilt(counts: SplitMetadata) -> bool:
    return _is_many(counts.lost + counts.swapped + counts.padded, counts)


def _is_many(count: int, counts: SplitMetadata) -> bool:
    """One odd clip is no pattern, unless the split has hardly any others."""
    return count > TOLERATED_SHARE * counts.utterances and (count > 1 or counts.utterances < 10)


def _faults(split: str, counts: SplitMetadata) -> Iterator[str]:
    for name, text in FAULTS.items():
        if count := getattr(counts, name):
            yield _share(count, split, counts, text)


def _share(count: int, split: str, counts: SplitMetadata, text: str) -> str:
    percent = 100 * count / counts.utterances
    return (
        f"{count} of its {counts.utterances} {SPLIT_NAMES[split]} outputs ({percent:.3g}%) {text}"
    )
