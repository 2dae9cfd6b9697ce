"""McAdams on one core. The challenge's code is no package, so `plain` stands for it."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from measure import alternate, self_timed

from stages import Bench, Row, faster, peaks
from vpbench import SAMPLE_RATE, Audio, Clip
from vpbench_anonymizers.mcadams import mcadams

ALPHAS = (0.5, 0.7, 0.9)
Method = Callable[[Audio, float], Audio]


def plain(audio: Audio, alpha: float) -> Audio:
    """The method as it is published, frame by frame, from library parts."""
    import librosa
    from scipy.signal import lfilter

    eps = np.finfo(np.float32).eps
    samples, output = audio.astype(np.float64) + eps, np.zeros(len(audio))
    window = np.sqrt(np.hanning(320) / (np.hanning(320).sum() / 160))
    for start in range(0, len(samples) - 319, 160):
        frame = samples[start : start + 320] * window
        old = librosa.lpc(frame + eps, order=20)
        poles = np.roots(old)
        angles = np.sign(np.angle(poles)) * np.abs(np.angle(poles)) ** alpha
        new = np.poly(np.where(poles.imag == 0, poles, np.abs(poles) * np.exp(1j * angles))).real
        output[start : start + 320] += lfilter([1], new, lfilter(old, [1], frame)) * window
    return np.asarray(output / np.abs(output).max(), np.float32)


def anonymize(method: Method, speech: Sequence[Audio]) -> tuple[float, Audio]:
    method(speech[0][:SAMPLE_RATE], 0.8)  # both compile on first use
    start = time.perf_counter()
    outputs = [method(audio, ALPHAS[i % len(ALPHAS)]) for i, audio in enumerate(speech)]
    return time.perf_counter() - start, np.concatenate(outputs)


def rows(bench: Bench) -> Iterator[Row]:
    speech = [Clip(utterance).audio for utterance in bench.utterances("train", every=50)]
    ours, theirs = alternate(
        bench.rounds, self_timed(anonymize, mcadams, speech), self_timed(anonymize, plain, speech)
    )
    seconds = len(ours.answer) / SAMPLE_RATE
    gap = np.abs(ours.answer - theirs.answer).max()
    yield Row(
        "McAdams, on one core",
        f"{seconds / ours.seconds:.0f} times real time",
        f"librosa and SciPy: {seconds / theirs.seconds:.0f}",
        faster(ours, theirs),
        peaks(ours, theirs),
        f"samples within {gap:.0e}",
        bool(gap < 1e-3),
    )
