"""The summary file by which the VoicePrivacy Challenge ranks a system.

It has the equal error rates (EERs) of automatic speaker verification (ASV), and the word error
rates (WERs) of automatic speech recognition (ASR).
"""

from collections.abc import Sequence

from vpbench.protocol.schema import CONTROL, ChallengeSummary
from vpbench.ranking.verdict import DatasetResults

ASV_COLUMNS = ("dataset", "split", "gender", "enrollment", "trial", "EER")
ASR_COLUMNS = ("dataset", "split", "asr", "WER")

Line = tuple[str, ...]


def summary_text(
    datasets: Sequence[DatasetResults], attackers: ChallengeSummary, system: str
) -> str:
    """Returns the file for one system, without the sections that the run has no results for."""
    sections = [
        ("ASV_eval", ASV_COLUMNS, _eers(datasets, CONTROL, attackers.original, "original")),
        ("ASR", ASR_COLUMNS, _wers(datasets, system)),
        ("ASV_eval^anon", ASV_COLUMNS, _eers(datasets, system, attackers.anonymized, "anon")),
    ]
    parts = []
    for name, header, lines in sections:
        if lines:
            parts.append(f"---- {name} results ----\n{_as_pandas_prints(header, lines)}\n")
    return "\n".join(parts)


def _eers(
    datasets: Sequence[DatasetResults], system: str, attacker: str, speech: str
) -> list[Line]:
    lines: list[Line] = []
    for results in datasets:
        genders = {"all": "mixed"} if results.group == "all" else {"f": "f", "m": "m"}
        for group, gender in genders.items():
            if row := results.rows.get((system, attacker, "unlink_eer", group)):
                names = _dataset_and_split(results.dataset)
                lines.append((*names, gender, speech, speech, f"{row.value:.3f}"))
    return lines


def _wers(datasets: Sequence[DatasetResults], system: str) -> list[Line]:
    lines: list[Line] = []
    for results in datasets:
        for name, speech in ((CONTROL, "original"), (system, "anon")):
            row = results.word_errors(name)
            if row and row.metric.partition(":")[0] == "wer":
                lines.append((*_dataset_and_split(results.dataset), speech, f"{row.value:.3f}"))
    return lines


def _dataset_and_split(name: str) -> tuple[str, str]:
    """An evaluation set named libri_dev is the dataset libri and the split dev."""
    dataset, _, split = "_".join(name.split()).rpartition("_")
    if dataset and split:
        return dataset, split
    return dataset or split, "-"


def _as_pandas_prints(header: Line, lines: Sequence[Line]) -> str:
    numbered = [("", *header)]
    numbered += [(str(number), *line) for number, line in enumerate(lines)]
    widths = [max(map(len, column)) for column in zip(*numbered, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in numbered)
