"""The speed and memory of the adversarial anonymizers, through `vpbench anonymize`.

    python benchmarks/generators.py SYSTEM FILES

It gets 30 minutes of the demo's speech, cut into that many files. The generators have the published
sizes and are trained for one step, since their weights do not change their cost.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from measure import Cost, vpbench

from vpbench import SAMPLE_RATE
from vpbench.data.audio import read_audio, write_audio
from vpbench.protocol.document import BUNDLED

MINUTES = 30
PROTOCOL = """
extends: demo
anonymizers:
  batch-mean: {use: batch-mean, encoder: stem, train: {steps: 1, batch: 2}}
  v-cloak: {use: v-cloak, encoder: stem, train: {steps: 1, batch: 2}}
  mi-fgsm: {use: mi-fgsm, encoder: stem, domain: magnitude, steps: 1}
  gra: {use: gra, encoder: stem, domain: magnitude, steps: 1, neighbours: 1}
"""


def anonymize(system: str, source: Path) -> Cost:
    folder, output = source.parent, source.with_suffix(".out")
    options = ["--protocol", folder / "protocol.yaml", "--device", "cpu"]
    cost = vpbench(folder / "cache", "anonymize", system, source, output, *options)
    if _lengths(source) != _lengths(output):
        raise RuntimeError(f"{system} changed a length")
    return cost


def _lengths(folder: Path) -> dict[str, int]:
    return {file.name: soundfile.info(file).frames for file in folder.iterdir()}


def main(system: str, files: int) -> None:
    speech = np.concatenate([read_audio(f) for f in sorted(BUNDLED.glob("demo/eval-*/*.ogg"))])
    long = np.array_split(np.resize(speech, MINUTES * 60 * SAMPLE_RATE), files)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "protocol.yaml").write_text(PROTOCOL)
        for part, recordings in (("short", [speech[:SAMPLE_RATE]]), ("long", long)):
            (folder / part).mkdir()
            for i, audio in enumerate(recordings):
                write_audio(folder / part / f"{i}.wav", audio)
        anonymize(system, folder / "short")  # trains it
        cost = anonymize(system, folder / "long")
    speed = f"{60 * MINUTES / cost.seconds:.0f} times real time"
    print(f"{system}: {cost.seconds:.0f} s, {speed}, {cost.peak:.2f} GB")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
