"""Checks that the emotion probe is at chance on RAVDESS when the labels are shuffled.

Usage: python benchmarks/shuffled_emotions.py FOLDER_OF_THE_ACTORS
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas

import vpbench
from vpbench.data.ravdess import read_ravdess

EMOTIONS = ("angry", "happy", "neutral", "sad")


def main(corpus: Path) -> None:
    rows = []
    for listed in read_ravdess(corpus.resolve()):
        utterance = listed.utterance
        if (emotion := utterance.label("emotion")) in EMOTIONS:
            rows.append({"path": utterance.path, "speaker": utterance.speaker, "emotion": emotion})
    table = pandas.DataFrame(rows)
    table["emotion"] = np.random.default_rng(0).permutation(table["emotion"])
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "shuffled.csv")
        table.to_csv(manifest, index=False)
        shuffled = {"trial": {"manifest": str(manifest)}, "trials": "none"}
        protocol = {"data": {"eval": {"shuffled": shuffled}}, "utility": {"emotion": "emotion"}}
        results = vpbench.run(protocol, out=Path(folder, "run"), jobs=1)
        print(results.showing(intervals=True).text("markdown"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
