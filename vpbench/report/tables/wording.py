"""How a metric is named and printed, and which way is better.

EER, WER, CER and VER are the equal, word, character and validation error rates. RTF is the
real-time factor. The manual explains the others.
"""

import re
from dataclasses import dataclass

from vpbench.run_folder.metadata import RunMetadata

NAMES = {
    "privacy_eer": "Privacy EER",
    "deid_eer": "de-identification EER",
    "unlink_eer": "unlinkability EER",
    "wer": "WER",
    "wer_vs_original": "WER vs original",
    "cer": "CER",
    "cer_vs_original": "CER vs original",
    "snr": "SNR (dB)",
    "pesq_wb": "PESQ wb",
    "pesq_nb": "PESQ nb",
    "pesq_raw": "PESQ raw",
    "stoi": "STOI",
    "pitch_correlation": "Pitch correlation",
    "gvd": "GVD (dB)",
    "emotion_uar": "Emotion UAR",
    "predicted_mos": "Predicted MOS",
    "rtf": "RTF",
    "rocch_eer": "ROCCH-EER",
    "cllr": "Cllr",
    "min_cllr": "min Cllr",
    "zebra_dece": "ZEBRA (bits)",
    "zebra_worst_log10": "ZEBRA worst",
    "d_sys": "Linkability",
    "d_sys_vpc": "Linkability (VPC)",
    "tpr_at_fpr1": "Hits at 1% FA",
    "rank1": "Rank 1",
    "rank_disclosure": "Rank (bits)",
}
#: Patterns for the metrics of which a higher, or a lower, value is better for the anonymizer.
HIGHER = r"pesq_(wb|nb|raw)|snr|stoi|pitch_correlation|gvd|(rocch_)?eer|(min_)?cllr"
LOWER = r"[wc]er(_vs_original)?|rtf|zebra_\w+|d_sys(_vpc)?|tpr_at_fpr1|rank1|rank_disclosure"
#: A pattern for the metrics that are printed with one decimal.
RATE = r"(^|_)(wer|cer|eer|ver|skill|snr|tpr|rank1|uar)($|[_:])"
ARROWS = {1: " ↑", -1: " ↓", 0: ""}


def name_of(metric: str) -> str:
    return NAMES.get(metric, metric)


def direction(metric: str) -> int:
    """Returns 1 if higher is better for the anonymizer, -1 if lower is, and 0 if unknown."""
    plain = metric.partition(":")[0]  # a second plugin's metric is named metric:plugin
    if re.fullmatch(HIGHER, plain):
        return 1
    if re.fullmatch(LOWER, plain):
        return -1
    return 0


def decimals(metric: str) -> int:
    if re.search(RATE, metric):
        return 1
    return 3 if metric == "rtf" else 2


@dataclass(frozen=True)
class Display:
    """How a metric is shown: its name, which way is better as in `direction`, and its decimals."""

    name: str
    direction: int
    decimals: int

    @property
    def header(self) -> str:
        return self.name + ARROWS[self.direction]


def display(metric: str, metadata: RunMetadata) -> Display:
    """Returns how a run shows a metric. What its plugin declared wins over the tables here."""
    plain, colon, entry = metric.partition(":")
    declared = metadata.outputs.get(plain)
    if declared is None:
        return Display(name_of(metric), direction(metric), decimals(metric))
    way = {True: 1, False: -1, None: 0}[declared.higher_is_better]
    return Display(declared.name + colon + entry, way, declared.decimals)


def number(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:.{places}f}"


def brackets(low: float | None, high: float | None, places: int) -> str:
    """Returns an interval to append to its value, or an empty string if there is none."""
    return "" if low is None else f" [{number(low, places)}, {number(high, places)}]"
