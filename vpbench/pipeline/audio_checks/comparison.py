"""What one output has in common with its source, and what is wrong with it by itself."""

from dataclasses import dataclass
from statistics import median

from vpbench.pipeline.audio_checks.envelopes import agreement, best_place, warped_agreement
from vpbench.pipeline.audio_checks.frames import NOISE_VARIETY_DB, RATE, SPEECH_VARIETY_DB, Frames
from vpbench.pipeline.audio_checks.waveform import coherences, is_copy

#: The agreement of envelopes that unrelated utterances do not reach without warping.
SAME_TIMING = 0.8
#: Above this agreement, what looks like a gap is a long vowel that a vocoder has smoothed.
NO_GAPS = 0.9
#: The coherence that unrelated waveforms stay below.
CHANCE_COHERENCE = 0.2

NO_SPEECH, CUT_SHORT, BACKWARDS, PADDED = "no speech", "cut short", "backwards", "padded"


@dataclass(frozen=True)
class Comparison:
    """An output against its source.

    Attributes:
        copy: whether it is the source, at any level.
        measured: whether the source has enough speech for the other fields to mean anything.
        even: the agreement of their envelopes, after a stretch or a shift.
        warped: their agreement after time warping, if `even` is low. Otherwise it is `even`.
        coherence: that of their waveforms, in the least, the median and the most coherent part.
        length: the output's duration over the source's.
        spectrum: the output's mean spectral shape, in dB for each band.
        source_spectrum: the source's.
        fault: NO_SPEECH, CUT_SHORT, BACKWARDS, PADDED or nothing.
    """

    copy: bool
    measured: bool = False
    even: float = 0.0
    warped: float = 0.0
    coherence: tuple[float, float, float] = (0.0, 0.0, 0.0)
    length: float = 1.0
    spectrum: tuple[float, ...] = ()
    source_spectrum: tuple[float, ...] = ()
    fault: str = ""

    @property
    def has_other_timing(self) -> bool:
        """Whether neither the waveform nor the rhythm is the source's."""
        return self.measured and self.even < 0.6 and self.coherence[2] < CHANCE_COHERENCE

    @property
    def is_unrelated(self) -> bool:
        """Whether nothing ties it to the source. That also holds for words that are said anew."""
        return self.has_other_timing and self.even < 0.5 and self.warped < 0.75


def compare(output: Frames, source: Frames, lost_sounds: bool = False) -> Comparison:
    """Compares an output, as attackers hear it, with its source. `lost_sounds` is `Found`'s."""
    copy = is_copy(output.audio, source.audio)
    if not source.has_speech:
        return Comparison(copy)
    stretched = agreement(output.envelope, source.envelope)
    lag, shifted = _best_shift(output, source)
    even = max(stretched, shifted)
    warped = even
    if even < SAME_TIMING:
        warped = max(even, warped_agreement(output.envelope, source.envelope))
    blocks = coherences(output, source, lag) or [0.0]
    fault = ""
    if output.variety < NOISE_VARIETY_DB and max(blocks) < CHANCE_COHERENCE:
        fault = NO_SPEECH
    elif lost_sounds:
        fault = PADDED
    elif stretched < SAME_TIMING or (stretched < NO_GAPS and _has_gaps(output, source)):
        fault = _fault_of_extent(output, source, lag if shifted > SAME_TIMING else None)
    if not fault and even < 0.6 and agreement(output.envelope[::-1], source.envelope) > 0.85:
        fault = BACKWARDS
    return Comparison(
        copy,
        measured=True,
        even=round(even, 3),
        warped=round(warped, 3),
        coherence=(round(min(blocks), 3), round(median(blocks), 3), round(max(blocks), 3)),
        length=round(len(output.audio) / len(source.audio), 3),
        spectrum=_mean_shape(output),
        source_spectrum=_mean_shape(source),
        fault=fault,
    )


def _best_shift(output: Frames, source: Frames) -> tuple[int, float]:
    """The frame of the output at which the source starts, and their agreement there."""
    if len(output) >= len(source):
        return best_place(source.envelope, output.envelope)
    if len(output) < RATE:  # so short a piece fits somewhere by chance
        return 0, 0.0
    start, fit = best_place(output.envelope, source.envelope)
    return -start, fit


def _fault_of_extent(output: Frames, source: Frames, lag: int | None) -> str:
    """Whether much speech is missing or added. `lag` is None unless the two line up."""
    ours, theirs = output.speech.sum(), source.speech.sum()
    if _has_gaps(output, source) or len(output) < 0.3 * theirs:
        return CUT_SHORT
    if ours > 2 * theirs + RATE and len(output) > 1.5 * len(source):
        return PADDED
    if lag is None:
        return ""
    if len(output) < len(source):
        kept = source.speech[-lag : -lag + len(output)].sum()
        return CUT_SHORT if kept < 0.65 * theirs else ""
    added = ours - output.speech[lag : lag + len(source)].sum()
    return PADDED if added > max(RATE, 0.25 * theirs) else ""


def _has_gaps(output: Frames, source: Frames) -> bool:
    """Whether an output of the source's length has silence or noise for much of the speech."""
    if abs(len(output) - len(source)) > 2 or output.variety < SPEECH_VARIETY_DB:
        return False
    length = min(len(output), len(source))
    return bool(output.steady[:length][source.speech[:length]].sum() > 0.35 * source.speech.sum())


def _mean_shape(frames: Frames) -> tuple[float, ...]:
    return tuple(round(level, 1) for level in frames.loud_shapes.mean(axis=0).tolist())
