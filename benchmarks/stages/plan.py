"""`vpbench check vpc2024` for the second time, on silent stand-ins of the challenge's size.

The training speech is that of the stage `check`. Both evaluation sets have about as many speakers,
utterances and trials as the challenge's test lists, and a smaller recogniser stands in for its.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from measure import alternate, vpbench

from stages import Bench, Row, peaks
from stages.check import RATE, TEXT, write_corpus

# For each gender of an evaluation set.
SPEAKERS, ENROLLED, ENROL_UTTERANCES, TRIAL_UTTERANCES = 20, 15, 15, 37


def speaker_of(file: Path) -> str:
    return file.stem.partition("-")[0]


def write_kaldi(folder: Path, files: Sequence[Path], enrolled: Sequence[str] = ()) -> None:
    """A speaker with an even number is female."""
    speakers = sorted(set(map(speaker_of, files)))
    trials = []
    for speaker in enrolled:
        for file in files:
            label = "target" if speaker_of(file) == speaker else "nontarget"
            trials.append(f"{speaker} {file.stem} {label}")
    lists: Mapping[str, list[str]] = {
        "wav.scp": [f"{file.stem} {file}" for file in files],
        "utt2spk": [f"{file.stem} {speaker_of(file)}" for file in files],
        "text": [f"{file.stem} {TEXT}" for file in files],
        "spk2gender": [f"{speaker} {'fm'[int(speaker) % 2]}" for speaker in speakers],
        "trials": trials,
    }
    folder.mkdir()
    for name, lines in lists.items():
        if lines:
            (folder / name).write_text("\n".join(lines))


def write_evaluation_set(root: Path, name: str, first_speaker: int) -> None:
    rng = np.random.default_rng(first_speaker)

    def write(speakers: Sequence[str], role: str, count: int) -> list[Path]:
        files = [root / f"{each}-{role}-{i}.flac" for each in speakers for i in range(count)]
        for file in files:  # each differs, or it would count as one recording on both sides
            soundfile.write(file, 1e-3 * rng.normal(size=7 * RATE), RATE)
        return files

    enrol = []
    for offset, gender in enumerate("fm"):
        speakers = [str(first_speaker + 2 * i + offset) for i in range(SPEAKERS)]
        enrol += write(speakers[:ENROLLED], "enrol", ENROL_UTTERANCES)
        trial = write(speakers, "trial", TRIAL_UTTERANCES)
        write_kaldi(root / f"{name}_trials_{gender}", trial, speakers[:ENROLLED])
    write_kaldi(root / f"{name}_enrolls", enrol)


def rows(bench: Bench) -> Iterator[Row]:
    root = bench.folder / "data"
    write_corpus(root / "audio")
    write_kaldi(root / "train-clean-360", sorted(root.rglob("*.flac")))
    write_evaluation_set(root, "libri_dev", 100)
    write_evaluation_set(root, "libri_test", 200)
    flags = ["--data", root, "--set", "utility.wer.model=facebook/wav2vec2-base-960h"]
    check = partial(vpbench, bench.folder / "cache", "check", "vpc2024", *flags)
    check()
    (cost,) = alternate(bench.rounds, check)
    yield Row("`check vpc2024` again, at full size", f"{cost.seconds:.1f} s", peak=peaks(cost))
