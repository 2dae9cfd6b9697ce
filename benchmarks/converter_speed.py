"""The speed and memory of the converters, through `vpbench anonymize` with libri-mini's targets.

    python benchmarks/converter_speed.py DATA

knn-vc gets the evaluation speech from an empty cache, and again with another seed, which finds the
analyses cached. asr-bn then gets one file, so that its time is that of its training.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import soundfile
from measure import vpbench

from vpbench.protocol.document import BUNDLED

#: The system, what the pass is called, and how many files it gets (None for all).
PASSES = [("knn-vc", "from an empty cache", None), ("knn-vc", "again", None), ("asr-bn", "fit", 1)]


def main(data: Path) -> None:
    lists = (BUNDLED / "libri-mini" / name for name in ("enrol.txt", "trial.txt"))
    names = {name for listing in lists for name in listing.read_text().split()}
    files = sorted(f for f in data.glob("LibriSpeech/test-clean/*/*/*.flac") if f.stem in names)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed, (system, state, count) in enumerate(PASSES):
            source = folder / f"in-{seed}"
            source.mkdir()
            for file in files[:count]:
                shutil.copy(file, source)
            audio = sum(soundfile.info(file).duration for file in files[:count])
            command = ["anonymize", system, source, folder / f"out-{seed}"]
            options = ["--protocol", "libri-mini", "--data", data, "--set", f"seed={seed}"]
            cost = vpbench(folder / "cache", *command, *options, "--device", "cpu")
            seconds, peak = cost.seconds, cost.peak
            speed = f"{audio / seconds:.1f} times real time"
            print(f"{system} {state}: {audio:.0f} s in {seconds:.0f} s, {speed}, {peak:.2f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
