"""The speed and memory of the adversarial anonymizers, through `vpbench anonymize`.

    python benchmarks/generators.py

Each gets one recording of 30 minutes, made of the demo's speech. The generators have the published
sizes and are trained for one step, since their weights do not change their cost.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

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


def anonymize(system: str, source: Path) -> tuple[float, float]:
    """Its seconds, and the peak in GB of all its processes together."""
    folder, start, peak = source.parent, time.perf_counter(), 0
    arguments = [system, source, folder / "out.wav", "--protocol", folder / "protocol.yaml"]
    process = subprocess.Popen(
        [sys.executable, "-m", "vpbench", "anonymize", *map(str, arguments), "--device", "cpu"],
        env={**os.environ, "VPBENCH_CACHE": str(folder / "cache")},
        stdout=subprocess.DEVNULL,
    )
    while process.poll() is None:
        peak = max(peak, _resident(process.pid))
        time.sleep(0.05)
    output = soundfile.read(folder / "out.wav", dtype="float32")[0]
    if process.returncode or len(output) != soundfile.info(source).frames:
        raise RuntimeError(f"{system} failed, or changed the length")
    return time.perf_counter() - start, peak / 1e9


def _resident(pid: int) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(_resident(int(child)) for child in children)


def main() -> None:
    speech = np.concatenate([read_audio(f) for f in sorted(BUNDLED.glob("demo/eval-*/*.ogg"))])
    table = csv.writer(sys.stdout)
    table.writerow(["system", "seconds", "times real time", "peak GB"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "protocol.yaml").write_text(PROTOCOL)
        write_audio(folder / "short.wav", speech[:SAMPLE_RATE])
        write_audio(folder / "long.wav", np.resize(speech, MINUTES * 60 * SAMPLE_RATE))
        for system in sys.argv[1:] or ["batch-mean", "v-cloak", "mi-fgsm", "gra"]:
            anonymize(system, folder / "short.wav")  # trains it
            seconds, peak = anonymize(system, folder / "long.wav")
            table.writerow(
                [system, f"{seconds:.0f}", f"{60 * MINUTES / seconds:.0f}", f"{peak:.2f}"]
            )


if __name__ == "__main__":
    main()
