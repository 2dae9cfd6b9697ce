"""Compares attackers on libri-mini's training speakers alone. Choose attackers by this.

    python benchmarks/attacker_ablation.py DATA [--set attackers.mine.use=...] [--folds 1]

The speakers with several chapters are split into three folds. Each fold is held out in turn, and
scored on same-gender trials across chapters. Prints the mean EER over the folds.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import pandas

import vpbench
from vpbench.protocol.document import BUNDLED

FOLDS = 3
SEMI = {"use": "semi-informed", "encoder": "stem"}
CLEAR_ENROLMENT = {f"semi-{name}": {"enrol_copies": 0} for name in ("stem", "ge2e", "harmonics")}
EXTRA_ATTACKERS = {
    "stem, no s-norm": SEMI | {"snorm": 0},
    "stem, no s-norm, all frames": SEMI | {"snorm": 0, "encoder": "all-frames"},
    "fusion, no harmonics": {
        "use": "fusion",
        "attackers": ["semi-stem", "semi-ge2e", "restored-stem", "restored-ge2e"],
    },
}


def write_fold(fold: int, folder: Path) -> Path:
    chapters: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in (BUNDLED / "libri-mini" / "train.txt").read_text().split():
        speaker, chapter, _ = name.split("-")
        chapters[speaker][chapter].append(name)
    held = [speaker for speaker in chapters if len(chapters[speaker]) > 1][fold::FOLDS]
    lists: dict[str, list[str]] = defaultdict(list)
    for speaker, own in chapters.items():
        first, *others = sorted(own.values(), key=len, reverse=True)
        rest = [name for names in others for name in names]
        if speaker in held:
            lists["enrol"] += first[:4]
            lists["trial"] += rest
        else:
            lists["train"] += first + rest
    for role, names in lists.items():
        (folder / f"{role}.txt").write_text("\n".join(names))
    only = {role: {"only": f"{role}.txt"} for role in lists}
    protocol = {
        "extends": "libri-mini",
        "data": {"train": only.pop("train"), "eval": {"libri": only}},
        "encoders": {
            "all-frames": {"use": "whisper-stats", "drop_quiet": 0},
            **dict.fromkeys(("inversion", "prosody")),
        },
        "anonymizers": dict.fromkeys(("batch-mean", "knn-vc", "private-knn-vc", "asr-bn")),
        "attackers": EXTRA_ATTACKERS | CLEAR_ENROLMENT | {"semi-whisper-head": None, "text": None},
        "utility": None,
    }
    (folder / "fold.yaml").write_text(json.dumps(protocol))
    return folder / "fold.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds LibriSpeech/")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1))
    arguments = parser.parse_args()
    tables = []
    for fold in range(arguments.folds):
        with tempfile.TemporaryDirectory() as folder:
            protocol = write_fold(fold, Path(folder))
            results = vpbench.run(
                protocol, data=arguments.data, out=Path(folder, "run"), set=arguments.set
            )
        if results.failures:
            raise SystemExit(str(results.failures))
        tables.append(results.figures.query("group == 'all' and metric.str.endswith('_eer')"))
    table = pandas.concat(tables).pivot_table("value", "attacker", ["system", "metric"], sort=False)
    print(table.drop(columns=("original", "deid_eer")).round(1).to_string())


if __name__ == "__main__":
    main()
