"""The stages of speed.py. Each module's `rows` takes a Bench and yields rows of the table."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import Cost, vpbench

from vpbench.data.inventory import take_inventory
from vpbench.data.librispeech import read_librispeech
from vpbench.data.utterance import Utterance
from vpbench.protocol.document import BUNDLED


@dataclass(frozen=True)
class Row:
    """A row of the table that speed.py prints.

    Attributes:
        stage: what was measured.
        ours: vpbench's time or speed.
        beside: that of the peer or baseline.
        ratio: how the two compare.
        peak: the highest memory of each side.
        answer: the result that each side computed.
        agrees: whether those results are the same, within the stage's tolerance.
    """

    stage: str
    ours: str
    beside: str = ""
    ratio: str = ""
    peak: str = ""
    answer: str = ""
    agrees: bool = True


@dataclass(frozen=True)
class Bench:
    """What a stage works with.

    Attributes:
        data: the folder that holds LibriSpeech/.
        folder: an empty folder, which is removed after the stage.
        rounds: how often each side is run.
        device: "cpu" or "cuda".
    """

    data: Path
    folder: Path
    rounds: int
    device: str

    def utterances(self, role: str, every: int = 1) -> tuple[Utterance, ...]:
        """The utterances of one of libri-mini's lists, in steps of `every`."""
        ids = set((BUNDLED / "libri-mini" / f"{role}.txt").read_text().split()[::every])
        listed = read_librispeech(self.data / "LibriSpeech", ids)
        return take_inventory([item for item in listed if item.utterance.id in ids], self.folder)

    def protocol(self, name: str, **sections: object) -> Path:
        file = self.folder / f"{name}.yaml"
        file.write_text(json.dumps(sections))
        return file

    def cold_run(
        self,
        protocol: Path | str,
        device: str = "cpu",
        flags: Sequence[str] = (),
        code: Path | None = None,
    ) -> Cost:
        """Runs a protocol from an empty cache. The answer is a folder with `cache` and `run`."""
        own = Path(tempfile.mkdtemp(dir=self.folder))
        options = ["--data", self.data, "--out", own / "run", "--device", device]
        cost = vpbench(own / "cache", "run", protocol, *options, *flags, code=code)
        return Cost(cost.seconds, cost.peak, own)


def peaks(*costs: Cost) -> str:
    return " / ".join(f"{cost.peak:.2f}" for cost in costs)


def faster(ours: Cost, theirs: Cost) -> str:
    ratio = theirs.seconds / ours.seconds
    decimals = 2 if ratio < 10 else 0
    return f"{ratio:,.{decimals}f} times faster"
