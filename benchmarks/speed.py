"""Times each stage beside its peer, and checks that both give the same answer.

    python benchmarks/speed.py DATA [STAGE ...]

DATA is the folder that holds LibriSpeech/. Use an idle machine. docs/results/performance.md
explains the rows. The exit status is 1 if an answer differs, whatever the times are.
"""

import argparse
import importlib
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

from stages import Bench

from vpbench.engine.pool import cores

USUAL_STAGES = (
    *("mcadams", "eer", "score", "wer", "ecapa", "overhead"),
    *("start", "scale", "check", "plan", "limit"),
)
#: `release` takes longer than all the others together, and runs only if it is named.
STAGES = (*USUAL_STAGES, "release")
HEADER = ("Stage", "vpbench", "Beside", "Ratio", "Peak GB", "Answer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"), help="of wer and ecapa")
    given = parser.parse_args()
    if unknown := set(given.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)!r}; choose from {', '.join(STAGES)}")
    if given.rounds < 1 or not (given.data / "LibriSpeech").is_dir():
        parser.error("DATA must hold LibriSpeech/, and --rounds must be at least 1")
    print(f"{cores()} cores, {given.device}, the median of {given.rounds} turns.\n")
    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|", flush=True)
    differed = False
    for name in given.stages or USUAL_STAGES:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(given.data.absolute(), Path(folder), given.rounds, given.device)
            for row in importlib.import_module(f"stages.{name}").rows(bench):
                *cells, agrees = astuple(row)
                if not agrees:
                    cells[-1] += " **DIFFERS**"
                    differed = True
                print(f"| {' | '.join(cells)} |", flush=True)
    sys.exit(differed)


if __name__ == "__main__":
    main()
