"""The fixed inputs on which other toolkits' own functions gave the values in test_challenge.py."""

import numpy as np
import torch

TEXTS = [
    ("THE CAT SAT ON THE MAT", "THE CAT SAT ON A MAT"),
    ("IT'S FOUR O'CLOCK", "It's 4 o'clock."),
    ("A WELL KNOWN MAN", "A  WELL-KNOWN MAN "),
    ("NOTHING WAS HEARD", ""),
    ("schön ist es hier", "Schön, ist es «hier»!"),
    ("qu'il y a", "¿Qu\u2019il y a… “donc”?"),
    ("深 shen1 交 jiao1 所 suo3", "深交锁。 OK"),
    ("...", "uh"),
]


def embeddings():
    """Enrolment and trial embeddings of unlike lengths, each as [speakers, utterances, size]."""
    rng = np.random.RandomState(0)
    voices = rng.randn(24, 1, 12)
    sides = [voices + 1.2 * rng.randn(24, count, 12) for count in (4, 10)]
    return [side * np.exp(rng.randn(*side.shape[:2], 1)) for side in sides]


def predictions():
    """(speaker, true, predicted), with unlike numbers of each speaker and class."""
    rng, classes, rows = np.random.RandomState(0), ["ang", "hap", "neu", "sad"], []
    for speaker in range(5):
        for true in classes:
            for _ in range(rng.randint(2, 30)):
                is_right = rng.rand() < 0.2 + 0.1 * speaker
                rows.append((f"s{speaker}", true, true if is_right else classes[rng.randint(4)]))
    return rows


def network_inputs():
    """Filterbanks [1, frames, 80], and WavLM's layers [24, 1, frames, 1024] at half the rate."""
    seeded = torch.Generator().manual_seed(0)
    return torch.randn(1, 41, 80, generator=seeded), torch.randn(24, 1, 19, 1024, generator=seeded)
