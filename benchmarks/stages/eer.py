"""The EER beside SpeechBrain's, which the challenge and SpAnE use. Both get one core."""

import time
from collections.abc import Iterator

import numpy as np
from measure import alternate, self_timed

from stages import Bench, Row, faster, peaks
from vpbench.metrics.privacy.eer import Reals, eer

TARGETS, NONTARGETS, REPEATS = 2_000, 38_000, 100


def our_eer(target: Reals, nontarget: Reals) -> tuple[float, float]:
    start = time.perf_counter()
    values = [eer(target, nontarget) for _ in range(REPEATS)]
    return (time.perf_counter() - start) / REPEATS, values[0]


def their_eer(target: Reals, nontarget: Reals) -> tuple[float, float]:
    import torch
    from speechbrain.utils.metric_stats import EER

    start = time.perf_counter()
    value, _ = EER(torch.from_numpy(target), torch.from_numpy(nontarget))
    return time.perf_counter() - start, value


def rows(bench: Bench) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    target = rng.normal(2, 1, TARGETS).astype(np.float32)
    nontarget = rng.normal(0, 1, NONTARGETS).astype(np.float32)
    ours, theirs = alternate(
        bench.rounds,
        self_timed(our_eer, target, nontarget),
        self_timed(their_eer, target, nontarget),
    )
    yield Row(
        f"EER of {TARGETS + NONTARGETS:,} trials",
        f"{1000 * ours.seconds:.2f} ms",
        f"SpeechBrain: {theirs.seconds:.1f} s",
        faster(ours, theirs),
        peaks(ours, theirs),
        f"EER {100 * ours.answer:.4f} / {100 * theirs.answer:.4f}",
        abs(ours.answer - theirs.answer) < 1e-6,
    )
