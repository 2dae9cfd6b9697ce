"""The files by which the VoicePrivacy Challenge ranks a system.

They have the equal error rates (EERs) of automatic speaker verification (ASV), the word error
rates (WERs) of automatic speech recognition (ASR), and the unweighted average recall (UAR) of
speech emotion recognition (SER).
"""

import io
import zipfile
from collections.abc import Sequence

from vpbench.csvfile import csv_text
from vpbench.protocol.schema import CONTROL, ChallengeSummary
from vpbench.ranking.verdict import DatasetResults

ASV_COLUMNS = ("dataset", "split", "gender", "enrollment", "trial", "EER")
ASR_COLUMNS = ("dataset", "split", "asr", "WER")
EMOTIONS = ("angry", "happy", "neutral", "sad")
SER_COLUMNS = ("dataset", "split", "ser", "UAR", *(f"ACC_{name[:3]}" for name in EMOTIONS))

Line = tuple[str, ...]
Datasets = Sequence[DatasetResults]


def summary_text(datasets: Datasets, settings: ChallengeSummary, system: str) -> str:
    """Returns result_for_rank, without the sections that the run has no results for."""
    # In 2024 the first section is on original speech, and in 2026 on anonymized.
    first = _eers(datasets, system if settings.year == 2026 else CONTROL, settings.original)
    sections = [
        ("SER", SER_COLUMNS, _uars(datasets, system)),
        ("ASV_eval", ASV_COLUMNS, first),
        ("ASR", ASR_COLUMNS, [line for line in _wers(datasets, system) if line[0] != "IEMOCAP"]),
        ("ASV_eval^anon", ASV_COLUMNS, _eers(datasets, system, settings.anonymized)),
    ]
    parts = []
    for name, header, lines in sections:
        if lines:
            parts.append(f"---- {name} results ----\n{_as_pandas_prints(header, lines)}\n")
    return "\n".join(parts)


def submission_archive(
    datasets: Datasets, settings: ChallengeSummary, system: str, suffix: str
) -> bytes:
    """Returns result_for_submission.zip: that summary, and the tables where the challenge has them.

    `suffix` is the system's ending in the file names, such as "_mcadams".
    """
    first = "asv_ssl" if settings.year == 2026 else "asv_orig"
    tables = {
        "ser": (SER_COLUMNS, _uars(datasets, system)),
        "asr": (ASR_COLUMNS, _wers(datasets, system)),
        first: (ASV_COLUMNS, _all_conditions(datasets, system, settings.original)),
        f"asv_anon{suffix}": (ASV_COLUMNS, _eers(datasets, system, settings.anonymized)),
    }
    files = {f"results_summary/result_for_rank{suffix}": summary_text(datasets, settings, system)}
    for folder, (header, lines) in tables.items():
        if lines:
            numbered = [(number, *line) for number, line in enumerate(lines)]
            files[f"{folder}/results{suffix}.csv"] = csv_text(("", *header), numbered)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for name, text in files.items():
            opened.writestr(zipfile.ZipInfo(f"exp/{name}"), text)  # with no date
    return archive.getvalue()


def _all_conditions(datasets: Datasets, system: str, attacker: str) -> list[Line]:
    cases = [(CONTROL, "unlink"), (system, "deid"), (system, "unlink")]
    return [line for name, side in cases for line in _eers(datasets, name, attacker, side)]


def _eers(datasets: Datasets, system: str, attacker: str, condition: str = "unlink") -> list[Line]:
    trial = "original" if system == CONTROL else "anon"
    enrolment = trial if condition == "unlink" else "original"
    lines: list[Line] = []
    for results in datasets:
        genders = {"all": "mixed"} if results.group == "all" else {"f": "f", "m": "m"}
        for group, gender in genders.items():
            if row := results.rows.get((system, attacker, f"{condition}_eer", group)):
                names = _dataset_and_split(results.dataset)
                lines.append((*names, gender, enrolment, trial, f"{row.value:.3f}"))
    return lines


def _wers(datasets: Datasets, system: str) -> list[Line]:
    lines: list[Line] = []
    for results in datasets:
        for name, speech in ((CONTROL, "original"), (system, "anon")):
            row = results.word_errors(name)
            if row and row.metric.partition(":")[0] == "wer":
                lines.append((*_dataset_and_split(results.dataset), speech, f"{row.value:.3f}"))
    return lines


def _uars(datasets: Datasets, system: str) -> list[Line]:
    lines: list[Line] = []
    groups = ["all", *(f"class={emotion}" for emotion in EMOTIONS)]
    for results in datasets:
        for name, speech in ((system, "anon"), (CONTROL, "original")):
            rows = [results.rows.get((name, "", "emotion_uar", group)) for group in groups]
            if rows[0]:
                values = [f"{row.value:.3f}" if row else "NaN" for row in rows]
                lines.append((*_dataset_and_split(results.dataset), speech, *values))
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
