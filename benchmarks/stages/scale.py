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

ROLES, PIECE = ("train", "enrol", "trial"), SAMPLE_RATE * 3 // 2
COLUMNS = ("path", "speaker", "gender", "split")


def write_corpus(bench: Bench, pieces: int) -> tuple[Path, int]:
    (folder := bench.folder / str(pieces)).mkdir()
    lines = []
    for role, utterance in ((name, each) for name in ROLES for each in bench.utterances(name)):
        audio = Clip(utterance).audio
        for i, start in enumerate(np.linspace(0, len(audio) - PIECE, pieces + 2, dtype=int)[1:-1]):
            write_audio(folder / f"{utterance.id}-{i}.flac", audio[start : start + PIECE])
            lines.append((f"{utterance.id}-{i}.flac", utterance.speaker, utterance.gender, role))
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
    (small, few), (large, many) = (write_corpus(bench, pieces) for pieces in (1, 10))
    ten, one = alternate(bench.rounds, *(partial(bench.cold_run, p) for p in (large, small)))
    yield Row(
        f"{many:,} utterances",
        f"{ten.seconds:.0f} s",
        f"{few:,}: {one.seconds:.0f} s",
        f"{ten.seconds / one.seconds:.1f} times the time, {ten.peak / one.peak:.2f} the memory",
        peaks(ten, one),
    )
