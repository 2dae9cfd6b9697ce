"""`vpbench score`, which needs neither the pipeline nor torch."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from vpbench.data.score_files import read_scores
from vpbench.metrics.privacy.calibration import zebra_tag
from vpbench.metrics.privacy.exposure import most_exposed
from vpbench.metrics.privacy.scores import measure_scores


def score(scores: str | Path, *, trials: str | Path | None = None) -> dict[str, Any]:
    """The metrics of a score file, as `vpbench score --json` prints them. Rates are in percent.

    One that cannot be computed is None, and "missing" has the reason.
    """
    read = read_scores(Path(scores), Path(trials) if trials else None)
    measures, targets = measure_scores(read), int(read.is_target.sum())
    return {
        "n_target": targets,
        "n_nontarget": len(read.values) - targets,
        **measures.values,
        **dict.fromkeys(measures.missing),
        "zebra_tag": zebra_tag(measures.values["zebra_worst_log10"]),
        "most_exposed": list(map(asdict, most_exposed(read))),
        "missing": measures.missing,
    }
