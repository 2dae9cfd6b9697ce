"""`vpbench check` for the second time, on a silent stand-in for train-clean-360.

It has that subset's speakers, utterances and hours. A low sample rate keeps the first check, which
decodes every file, short; the second opens none.
"""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from measure import alternate, vpbench

from stages import Bench, Row, peaks

SPEAKERS, CHAPTERS, UTTERANCES, RATE = 921, 2097, 104_014, 1000
TEXT = "SO MANY WORDS " * 12


def write_corpus(root: Path) -> None:
    sounds = []
    for seconds in np.linspace(8.6, 16.6, 41):
        file = io.BytesIO()
        soundfile.write(file, np.zeros(int(seconds * RATE)), RATE, format="FLAC")
        sounds.append(file.getvalue())
    for chapter, numbers in enumerate(np.array_split(np.arange(UTTERANCES), CHAPTERS)):
        speaker = 10_000 + chapter % SPEAKERS
        folder = root / "train-clean-360" / str(speaker) / str(chapter)
        folder.mkdir(parents=True)
        names = [f"{speaker}-{chapter}-{i:04}" for i in range(len(numbers))]
        for name, number in zip(names, numbers, strict=True):
            (folder / f"{name}.flac").write_bytes(sounds[number * 17 % len(sounds)])
        transcript = "".join(f"{name} {TEXT}\n" for name in names)
        (folder / f"{speaker}-{chapter}.trans.txt").write_text(transcript)
    speakers = (f"{10_000 + i} | {'FM'[i % 2]} | train-clean-360\n" for i in range(SPEAKERS))
    (root / "SPEAKERS.TXT").write_text("".join(speakers))


def rows(bench: Bench) -> Iterator[Row]:
    root = bench.folder / "large"
    write_corpus(root)
    train = {"librispeech": str(root), "only": None}
    protocol = bench.protocol("large", extends="libri-mini", data={"train": train})
    check = partial(vpbench, bench.folder / "cache", "check", protocol, "--data", bench.data)
    check()
    (cost,) = alternate(bench.rounds, check)
    yield Row(
        f"`check` again, `libri-mini` with {UTTERANCES:,} to train on",
        f"{cost.seconds:.1f} s",
        peak=peaks(cost),
    )
