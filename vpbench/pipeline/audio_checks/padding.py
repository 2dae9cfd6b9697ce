"""Finds the speech in an output to which a system has added other sounds.

Encoders average over a whole clip and set its level, so a few seconds of loud noise would pass for
privacy. A real attacker would cut them out, and so the runner does that for all attackers. It takes
out only sounds that the source lacks, and leaves every other output as it is.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE, Audio
from vpbench.pipeline.audio_checks.envelopes import agreement, best_place, warped_agreement
from vpbench.pipeline.audio_checks.frames import (
    HOP,
    RATE,
    SPEECH_RANGE_DB,
    WIDTH,
    Frames,
    quantile,
    runs,
)

FEWEST_SPEECH_FRAMES = RATE // 2
#: How far above the speech a steady sound, or a short one, must be to count as added.
LOUD_NOISE_DB, BURST_DB = 8, 18
#: How far below the output's loudest sounds the speech is looked for.
DEPTHS_DB = (35, 60, 85)
#: PESQ and recognisers hear little below these frequencies, in Hz. For each, the energy that a
#: system may add below it, as a share of the energy above. A deep voice reaches below the first,
#: and white noise has nearly 1% below the second.
RUMBLE_LIMITS = {90: 1.0, 55: 0.02}


@dataclass(frozen=True)
class Found:
    """What attackers hear of an output.

    Attributes:
        speech: the output without what was added. It is the output itself if nothing was.
        lost_sounds: whether what was cut off is more than noise or silence, and so may be speech.
    """

    speech: Frames
    lost_sounds: bool = False


def find_speech(output: Frames, source: Frames) -> Found:
    """Takes out of an output the sounds that a system added to the speech."""
    output = _without_rumble(output, source)
    if not source.has_speech:
        return Found(output)
    output = _without_hum(output, source)
    lost_sounds = False
    if place := _place_of_source(output, source):
        inner = _analysed(output.audio[place.start * HOP :][: len(source.audio)])
        sounds = ~output.steady & (output.levels > _loud(output, place) - SPEECH_RANGE_DB)
        lost_sounds = bool(sounds.sum() - sounds[place].sum() > 0.75 * RATE)
        output = inner
    for step in (_without_loud_noise, _without_long_pauses, _with_bursts_turned_down):
        output = step(output, source)
    return Found(output, lost_sounds)


def _without_rumble(output: Frames, source: Frames) -> Frames:
    """Filters out an offset or a rumble below the voice, whether or not it is steady."""
    from scipy.fft import dct, idct  # takes a while, and a finished run never needs it

    # Unlike the Fourier transform, the cosine one sees no step from the last sample to the first.
    spectrum = dct(output.audio.astype(np.float64), norm="ortho")
    for hertz, limit in RUMBLE_LIMITS.items():
        share = _share_below(spectrum, hertz)
        if share <= limit:
            continue
        # Many recordings have a rumble of their own.
        of_source = dct(source.audio.astype(np.float64), norm="ortho")
        if share > limit + 2 * _share_below(of_source, hertz):
            spectrum[: _index_of(hertz, spectrum)] = 0
            return _analysed(idct(spectrum, norm="ortho"))
    return output


def _index_of(hertz: int, spectrum: Array) -> int:
    return ceil(len(spectrum) * hertz / (SAMPLE_RATE / 2))


def _share_below(spectrum: Array, hertz: int) -> float:
    below, above = np.split(spectrum**2, [_index_of(hertz, spectrum)])
    return float(below.sum() / (above.sum() + 1e-12))


def _without_hum(output: Frames, source: Frames) -> Frames:
    """Filters out a hum, a whistle or an offset that has most of the energy."""
    bins, share = _steady_bins(output)
    if share < 0.75 or bins.mean() > 0.3 or _steady_bins(source)[1] > 0.1:
        return output
    spectrum = np.fft.rfft(output.audio)
    nearest_bin = np.round(np.fft.rfftfreq(len(output.audio)) * WIDTH).astype(int)
    spectrum[bins[nearest_bin]] = 0
    return _analysed(np.fft.irfft(spectrum, len(output.audio)))


def _steady_bins(frames: Frames) -> tuple[Array, float]:
    """The strong frequency bins whose power hardly varies, and their share of all power."""
    mean = frames.power.mean(axis=0)
    steady = np.sqrt(frames.power).mean(axis=0) ** 2 > 0.7 * mean  # 0.79 for noise, 1 for a tone
    bins = steady & (mean > 1e-3 * mean[~steady].sum())
    return bins, float(mean[bins].sum() / mean.sum())


def _place_of_source(output: Frames, source: Frames) -> slice | None:
    """The frames of a longer output that follow the source, if the rest of it does not."""
    if len(output) - len(source) < RATE // 4:
        return None
    places = [best_place(source.envelope, output.envelope_to(depth)) for depth in DEPTHS_DB]
    start, fit = max(places, key=lambda place: place[1])
    # An output that is longer since it is slower fits better as a whole.
    if fit < 0.7 or fit < warped_agreement(output.envelope, source.envelope) + 0.1:
        return None
    return slice(start, start + len(source))


def _loud(frames: Frames, part: slice) -> float:
    return quantile(frames.levels[part], 0.95)


def _without_loud_noise(output: Frames, source: Frames) -> Frames:
    """Cuts out steady sounds that are louder than the speech, unless the source has any."""
    noise = _loud_and_steady(output, LOUD_NOISE_DB)
    if not noise.any() or _loud_and_steady(source, 0).any():
        return output
    return _cut(output, noise)


def _loud_and_steady(frames: Frames, margin: float) -> Array:
    """Whether each frame is in a steady sound that is `margin` dB above the rest."""
    found = np.zeros(len(frames), bool)
    others = frames.levels[~frames.steady]
    if len(others) < FEWEST_SPEECH_FRAMES:
        return found
    limit = quantile(others, 0.8) + margin  # the loudest frames may be the edges of the noise
    for run in runs(frames.steady):
        loud = frames.levels[run] > limit
        if loud.sum() >= RATE // 4:
            found[run] = loud
    return _widened(found)


def _without_long_pauses(output: Frames, source: Frames) -> Frames:
    """Cuts out the silence or noise that makes an output much longer than its source."""
    extra = len(output) - len(source)
    if extra < RATE or output.steady.sum() - source.steady.sum() < max(RATE, 0.6 * extra):
        return output
    if agreement(output.envelope, source.envelope) > 0.85:  # it is slower throughout
        return output
    return _cut(output, _widened(output.steady))


def _with_bursts_turned_down(output: Frames, source: Frames) -> Frames:
    """Turns down clicks and bursts that tower over the speech. They may be speech, and so stay."""
    usual = int(source.speech.sum()) // 2
    if len(output) < 2 * usual:
        return output
    peak_above_usual = source.levels.max() - np.sort(source.levels)[-usual]
    ceiling = np.sort(output.levels)[-usual] + peak_above_usual
    excess = output.levels - ceiling
    if excess.max() < BURST_DB or np.sum(excess <= 0) < 2 * usual:
        return output
    padded = np.pad(excess.clip(0), 1)
    lowered = np.maximum.reduce([padded[:-2], padded[1:-1], padded[2:]])
    decibels = np.interp(np.arange(len(output.audio)), np.arange(len(output)) * HOP, lowered)
    return _analysed(output.audio * 10 ** (-decibels / 20))


def _widened(mask: Array) -> Array:
    """With the frames on either side of each true one, which overlap it."""
    return np.convolve(mask, np.ones(3), "same") > 0


def _cut(frames: Frames, unwanted: Array) -> Frames:
    """The recording without those frames, unless too little would be left."""
    if np.sum(~unwanted) < FEWEST_SPEECH_FRAMES:
        return frames
    nearest = (np.arange(len(frames.audio)) + HOP // 2) // HOP
    return _analysed(frames.audio[~unwanted[np.minimum(nearest, len(frames) - 1)]])


def _analysed(samples: Array) -> Frames:
    audio: Audio = samples.astype(np.float32)
    return Frames(audio)
