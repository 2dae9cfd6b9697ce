"""How a metric is named and printed, and which way is better."""

import re

NAMES = {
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
HIGHER = r"pesq_(wb|nb|raw)|snr|stoi|pitch_correlation|gvd|(rocch_)?eer|(min_)?cllr"
LOWER = r"[wc]er(_vs_original)?|rtf|zebra_\w+|d_sys(_vpc)?|tpr_at_fpr1|rank1|rank_disclosure"
ARROWS = {1: " ↑", -1: " ↓", 0: ""}


def name_of(metric: str) -> str:
    return NAMES.get(metric, metric)


def direction(metric: str) -> int:
    """1 if higher is better for the anonymizer, -1 if lower is, and 0 if we cannot know."""
    plain = metric.partition(":")[0]
    return bool(re.fullmatch(HIGHER, plain)) - bool(re.fullmatch(LOWER, plain))


def decimals(metric: str) -> int:
    rate = re.search(r"(^|_)(wer|cer|eer|ver|skill|snr|tpr|rank1)($|[_:])", metric)
    return 1 if rate else 3 if metric == "rtf" else 2


def number(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:.{places}f}"


def brackets(low: float | None, high: float | None, places: int) -> str:
    return "" if low is None else f" [{number(low, places)}, {number(high, places)}]"
