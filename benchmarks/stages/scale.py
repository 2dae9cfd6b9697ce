"""One protocol on one piece of each of libri-mini's utterances, and on ten."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measure import alternate

from stages import Bench, Row, peaks
from vpbench import SAMPLE_RATE, Clip
from vpbench.csvfile import write_csv
from vpbench.data.audio import write_audio

ROLES = ("train", "enrol", "trial")
PIECE = SAMPLE_RATE * 3 // 2  # samples
COLUMNS = ("path", "speaker", "gender", "split")


def write_corpus(bench: Bench, pieces: int) -> tuple[Path, int]:
    """Returns a protocol over that many pieces of each utterance, and how many there are in all."""
    folder = bench.folder / str(pieces)
    folder.mkdir()
    lines = []
    for role in ROLES:
        for utterance in bench.utterances(role):
            audio = Clip(utterance).audio
            starts = np.linspace(0, len(audio) - PIECE, pieces + 2, dtype=int)[1:-1]
            for i, start in enumerate(starts):
                name = f"{utterance.id}-{i}.flac"
                write_audio(folder / name, audio[start : start + PIECE])
                lines.append((name, utterance.speaker, utterance.gender, role))
    write_csv(folder / "manifest.csv", COLUMNS, lines)
    sets = {role: {"manifest": str(folder / "manifest.csv"), "split": role} for role in ROLES}
    protocol = bench.protocol(
        folder.name,
        extends="demo",
        data={
            "train": sets.pop("train"),
            "targets": None,
            "eval": {"synthetic": None, "cut": sets},
        },
        anonymizers={"knn-vc": None},
        utility={"pesq": None, "wer": None, "snr": "snr"},
    )
    return protocol, len(lines)


def rows(bench: Bench) -> Iterator[Row]:
    small, few = write_corpus(bench, 1)
    large, many = write_corpus(bench, 10)
    ten, one = alternate(
        bench.rounds, partial(bench.cold_run, large), partial(bench.cold_run, small)
    )
    yield Row(
        f"{many:,} utterances",
        f"{ten.seconds:.0f} s",
        f"{few:,}: {one.seconds:.0f} s",
        f"{ten.seconds / one.seconds:.1f} times the time, {ten.peak / one.peak:.2f} the memory",
        peaks(ten, one),
    )
