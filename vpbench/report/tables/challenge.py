"""The summary file by which the VoicePrivacy Challenge ranks a system."""

from collections.abc import Iterator, Sequence

from vpbench.protocol.schema import CONTROL, ChallengeSummary
from vpbench.ranking.verdict import DatasetResults

ASV_COLUMNS = ("dataset", "split", "gender", "enrollment", "trial", "EER")


def summary_text(sets: Sequence[DatasetResults], attackers: ChallengeSummary, system: str) -> str:
    """An evaluation set named libri_dev is the dataset libri and the split dev."""

    def eers(system: str, attacker: str, speech: str) -> Iterator[tuple[str, ...]]:
        for results in sets:
            for group, gender in (("f", "f"), ("m", "m"), ("all", "mixed")):
                figure = results.figures.get((system, attacker, "unlink_eer", group))
                if figure and (group == "all") == (results.group == "all"):
                    yield *_names(results), gender, speech, speech, f"{figure.value:.3f}"

    wers = [
        (*_names(results), speech, f"{figure.value:.3f}")
        for results in sets
        for name, speech in ((CONTROL, "original"), (system, "anon"))
        if (figure := results.figure(name, "wer"))
    ]
    sections: dict[str, list[tuple[str, ...]]] = {
        "ASV_eval": [ASV_COLUMNS, *eers(CONTROL, attackers.original, "original")],
        "ASR": [("dataset", "split", "asr", "WER"), *wers],
        "ASV_eval^anon": [ASV_COLUMNS, *eers(system, attackers.anonymized, "anon")],
    }
    parts = (
        f"---- {name} results ----\n{_frame(rows)}\n" for name, rows in sections.items() if rows[1:]
    )
    return "\n".join(parts)


def _names(results: DatasetResults) -> tuple[str, str]:
    dataset, _, split = "_".join(results.dataset.split()).rpartition("_")
    return (dataset, split) if dataset and split else (dataset or split, "-")


def _frame(rows: Sequence[Sequence[str]]) -> str:
    """As pandas prints one."""
    numbered = [[str(i - 1) if i else "", *row] for i, row in enumerate(rows)]
    widths = [max(map(len, column)) for column in zip(*numbered, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in numbered)
