"""McAdams anonymization, baseline B2 of the VoicePrivacy Challenge.

Patino et al., "Speaker anonymisation using the McAdams coefficient", Interspeech 2021. Linear
predictive coding (LPC) describes each frame by a filter 1 / A(z), whose poles are the formants.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import njit
from numpy.typing import NDArray
from pydantic import Field

from vpbench import Anonymizer, Audio, Clip, CostHint

FRAME, HOP, ORDER = 320, 160, 20
PEAK = 32766 / 32768
# Keeps the prediction problem solvable in frames of digital silence.
OFFSET = float(np.finfo(np.float32).eps)

Alpha = Annotated[float, Field(gt=0, le=1)]
Reals = NDArray[np.float64]
Poles = NDArray[np.complex128]


@dataclass
class McAdams(Anonymizer):
    """Moves the formants by raising the angle of each LPC pole to the power alpha.

    alpha: one number, or [low, high] to draw it uniformly for each utterance. 1 changes nothing.
    """

    alpha: Alpha | tuple[Alpha, Alpha] = (0.5, 0.9)

    revision = 1

    def __post_init__(self) -> None:
        if isinstance(self.alpha, tuple) and self.alpha[0] > self.alpha[1]:
            raise ValueError("alpha must be [low, high], with the smaller number first")

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=0.004)

    def anonymize(self, clip: Clip) -> Audio:
        alpha = clip.rng.uniform(*self.alpha) if isinstance(self.alpha, tuple) else self.alpha
        return mcadams(clip.audio, alpha)


def mcadams(audio: Audio, alpha: float) -> Audio:
    """Returns the audio with its formants moved by the coefficient `alpha`, at full scale."""
    if not audio.any():
        return audio
    hann = np.hanning(FRAME)
    window = np.sqrt(hann / (hann.sum() / HOP))
    output = _transform_frames(audio.astype(np.float64) + OFFSET, window, float(alpha))
    peak = np.abs(output).max()
    return (output * (PEAK / peak) if peak else output).astype(np.float32)


# Its helpers are inlined. Called instead, they round one way just after compiling and another way
# when loaded from numba's cache, so a first run would differ from all later ones.
@njit(cache=True)
def _transform_frames(audio: Reals, window: Reals, alpha: float) -> Reals:
    """Replaces each frame's LPC filter by one with shifted poles, and overlap-adds the frames."""
    output = np.zeros(len(audio))
    for start in range(0, len(audio) - FRAME + 1, HOP):
        frame = audio[start : start + FRAME] * window
        old = _burg(frame + OFFSET)
        new = _polynomial(_shift(_roots(old), alpha))
        output[start : start + FRAME] += _filter(old, new, frame) * window
    return output


@njit(forceinline=True)
def _shift(poles: Poles, alpha: float) -> Poles:
    """Turns each complex pole's angle phi into phi^alpha. Radii and real poles stay."""
    shifted = poles.copy()
    for i, pole in enumerate(poles):
        if abs(pole.imag) > 1e-7:
            phi = np.arctan2(pole.imag, pole.real)
            shifted[i] = abs(pole) * np.exp(1j * np.sign(phi) * abs(phi) ** alpha)
    return shifted


@njit(fastmath=True, forceinline=True)
def _burg(frame: Reals) -> Reals:
    """Returns the coefficients of the prediction-error filter A(z), by Burg's method."""
    a = np.zeros(ORDER + 1)
    a[0] = 1.0
    forward, backward = frame.copy(), frame.copy()
    for order in range(1, ORDER + 1):
        f, b = forward[order:], backward[: FRAME - order]
        cross, energy = 0.0, 1e-300
        for n in range(len(f)):
            cross += f[n] * b[n]
            energy += f[n] * f[n] + b[n] * b[n]
        reflection = -2 * cross / energy
        for n in range(len(f)):
            f[n], b[n] = f[n] + reflection * b[n], b[n] + reflection * f[n]
        before = a.copy()
        for k in range(1, order + 1):
            a[k] += reflection * before[order - k]
    return a


@njit(fastmath=True, forceinline=True)
def _roots(a: Reals) -> Poles:
    """Returns the roots of A(z) by Aberth's iteration, several times faster than eigenvalues."""
    roots = np.empty(ORDER, np.complex128)
    for i in range(ORDER):  # LPC poles lie near the unit circle; the offset breaks the symmetry
        roots[i] = 0.92 * np.exp(2j * np.pi * (i + 0.3) / ORDER)
    settled = np.zeros(ORDER, np.bool_)
    for _ in range(100):
        for i in range(ORDER):
            if settled[i]:
                continue
            value, slope, repulsion = 0j, 0j, 0j
            for coefficient in a:
                value, slope = value * roots[i] + coefficient, slope * roots[i] + value
            for j in range(ORDER):
                gap = roots[i] - roots[j]
                repulsion += gap.conjugate() * (1 / (gap.real**2 + gap.imag**2 + 1e-300))
            step = value / (slope - value * repulsion + 1e-150)
            roots[i] -= step
            settled[i] = step.real**2 + step.imag**2 < 1e-20
    return roots


@njit(forceinline=True)
def _polynomial(roots: Poles) -> Reals:
    """Returns the coefficients of the A(z) that has these roots."""
    a = np.zeros(ORDER + 1, np.complex128)
    a[0] = 1.0
    for i in range(ORDER):
        for k in range(i + 1, 0, -1):
            a[k] -= roots[i] * a[k - 1]
    return a.real.copy()


@njit(fastmath=True, forceinline=True)
def _filter(old: Reals, new: Reals, frame: Reals) -> Reals:
    """Filters by old(z) / new(z), from zero state."""
    output, state = np.empty(FRAME), np.zeros(ORDER + 1)
    for n in range(FRAME):
        x = frame[n]
        output[n] = y = x + state[0]
        for k in range(ORDER):
            state[k] = state[k + 1] + old[k + 1] * x - new[k + 1] * y
    return output
