"""The WORLD vocoder (Morise et al. 2016), which describes speech by a row of values every 10 ms.

A row holds the fundamental frequency (F0), the voicing, the aperiodicity and the spectral envelope.
"""

from dataclasses import dataclass

import numpy as np
import pyworld

from vpbench import SAMPLE_RATE, Analysis, Array, Audio, CostHint

PERIOD_MS, HOP, FFT, LEVEL = 10.0, 160, 1024, 0.05
PIECE = 3000  # rows at once, so that a long recording takes no more memory
LOWEST_HZ, HIGHEST_HZ, USUAL_HZ = 60.0, 500.0, 150.0
CEPSTRA = 48
# The columns of a row. Log F0 runs on through unvoiced rows, so that rows can be averaged.
LOG_F0, VOICED, APERIODICITY, ENVELOPE = 0, 1, slice(2, 3), slice(3, 3 + CEPSTRA)
COLUMNS = ENVELOPE.stop
VOICED_FROM = 0.4


@dataclass
class Pitch(Analysis):
    """The analysis that gives only the columns LOG_F0 and VOICED, which cost little."""

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=0.007, bytes_per_second=800)

    def features(self, audio: Audio) -> Array:
        return _pitch(_at_standard_level(audio)).astype(np.float32)


@dataclass
class World(Analysis):
    """The analysis that gives whole rows, of the speech at a standard level."""

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=0.033, bytes_per_second=400 * COLUMNS)

    def features(self, audio: Audio) -> Array:
        samples = _at_standard_level(audio)
        log_f0 = _pitch(samples)[:, LOG_F0]
        pieces = np.split(np.arange(len(log_f0)), range(PIECE, len(log_f0), PIECE))
        rows = [_rows(samples, log_f0[piece], piece * HOP / SAMPLE_RATE) for piece in pieces]
        return np.concatenate(rows)


def synthesise(rows: Array) -> Audio:
    """Returns the speech. It is made in pieces, each cut at the quietest row of its last third."""
    pieces, third = [], PIECE // 3
    while len(rows) > PIECE:
        cut = 2 * third + int(rows[2 * third : PIECE - 2, ENVELOPE.start].argmin())
        pieces.append(_synthesise(rows[:cut]))
        rows = rows[cut:]
    return np.concatenate([*pieces, _synthesise(rows)])


def _synthesise(rows: Array) -> Audio:
    hertz = np.exp(rows[:, LOG_F0]).clip(LOWEST_HZ, HIGHEST_HZ)
    f0 = np.where(rows[:, VOICED] > VOICED_FROM, hertz, 0)
    # WORLD takes a band that is nearly all noise as unvoiced.
    noise = np.where(f0[:, None] > 0, rows[:, APERIODICITY].clip(max=-0.6), 0)
    samples = pyworld.synthesize(
        _doubles(f0),
        pyworld.decode_spectral_envelope(_doubles(rows[:, ENVELOPE]), SAMPLE_RATE, FFT),
        pyworld.decode_aperiodicity(_doubles(noise), SAMPLE_RATE, FFT),
        SAMPLE_RATE,
        PERIOD_MS,
    )
    return np.asarray(samples, np.float32)


def _rows(samples: Array, log_f0: Array, times: Array) -> Array:
    """Returns the rows at those times, in seconds."""
    f0 = np.exp(log_f0)
    envelope = pyworld.cheaptrick(samples, f0, times, SAMPLE_RATE, fft_size=FFT)
    noise = pyworld.d4c(samples, f0, times, SAMPLE_RATE, fft_size=FFT)
    columns = [
        log_f0,
        noise[:, 0] < 0.5,  # D4C's voicing, since DIO drops many voiced rows
        pyworld.code_aperiodicity(noise, SAMPLE_RATE),
        pyworld.code_spectral_envelope(envelope, SAMPLE_RATE, CEPSTRA),
    ]
    return np.column_stack(columns).astype(np.float32)


def _pitch(samples: Array) -> Array:
    """Returns log F0, interpolated through the unvoiced rows, and whether each row is voiced."""
    pieces = np.split(samples, range(PIECE * HOP, len(samples) - FFT, PIECE * HOP))
    f0 = np.concatenate([_f0(piece)[: len(piece) // HOP] for piece in pieces])
    rows, voiced = np.arange(len(f0)), f0 > 0
    known, hertz = (rows[voiced], f0[voiced]) if voiced.any() else ([0], [USUAL_HZ])
    return np.column_stack([np.interp(rows, known, np.log(hertz)), voiced])


def _f0(samples: Array) -> Array:
    """Returns F0 in hertz, which is 0 where unvoiced."""
    rough, times = pyworld.dio(
        samples, SAMPLE_RATE, LOWEST_HZ, HIGHEST_HZ, frame_period=PERIOD_MS, allowed_range=0.2
    )
    return np.asarray(pyworld.stonemask(samples, rough, times, SAMPLE_RATE))


def _at_standard_level(audio: Audio) -> Array:
    samples = _doubles(np.pad(audio, (0, max(0, FFT - len(audio)))))
    return np.asarray(samples * LEVEL / (samples.std() + 1e-8))


def _doubles(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float64)
