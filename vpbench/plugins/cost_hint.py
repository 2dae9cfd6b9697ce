"""What a plugin says of its own cost, for the estimate that is shown before a run."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class CostHint:
    """A plugin's guess at its time on one CPU core, in seconds, and at the disk that it takes.

    It changes no result. It serves the estimate that `vpbench check` prints, and the packing of
    Slurm jobs. A field that is None is guessed from the kind of plugin.

    Attributes:
        per_second: the time of `anonymize`, `features`, `purify` or `measure`, for each second of
            speech. It is also called the real-time factor.
        per_utterance: more time for each utterance, whatever its length.
        bytes_per_second: the size of what it returns, for each second of speech.
        embed_per_second: the time of an encoder's `embed`, for each second of speech.
        fit_per_second: the time of `fit`, for each second of training speech.
        fit_fixed: more time of `fit`, whatever the amount of speech.
    """

    per_second: float | None = None
    per_utterance: float | None = None
    bytes_per_second: float | None = None
    embed_per_second: float | None = None
    fit_per_second: float | None = None
    fit_fixed: float | None = None


def filled(hint: CostHint, guess: CostHint) -> CostHint:
    """Returns the hint, with `guess` for the fields that it leaves open."""
    given = {name: value for name, value in vars(hint).items() if value is not None}
    return replace(guess, **given)


def seconds_and_bytes(
    hint: CostHint, speech_seconds: float, utterances: int
) -> tuple[float, float]:
    """Returns the time and the disk for so much speech."""
    seconds = speech_seconds * (hint.per_second or 0) + utterances * (hint.per_utterance or 0)
    return seconds, speech_seconds * (hint.bytes_per_second or 0)


def fit_seconds(hint: CostHint, speech_seconds: float) -> float:
    """Returns the time of a fit on so much speech."""
    return speech_seconds * (hint.fit_per_second or 0) + (hint.fit_fixed or 0)


def hint_of(source: object) -> CostHint:
    """Returns the hint of a plugin or an analysis, which may use that name for something else."""
    method = getattr(source, "cost_hint", None)
    hint = method() if callable(method) else None
    return hint if isinstance(hint, CostHint) else CostHint()
