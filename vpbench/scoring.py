"""`vpbench score`, which needs neither the pipeline nor torch."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from vpbench.data.score_files import read_scores, scores_from_arrays
from vpbench.metrics.privacy.calibration import zebra_tag
from vpbench.metrics.privacy.exposure import most_exposed
from vpbench.metrics.privacy.scores import measure_scores
from vpbench.problems import input_error


def score(
    scores: str | Path | ArrayLike,
    *,
    trials: str | Path | None = None,
    labels: ArrayLike | None = None,
) -> dict[str, Any]:
    """Computes the privacy metrics of speaker verification scores that were made elsewhere.

    A target trial compares a speaker with themselves, and should have the higher score.

    Args:
        scores: a text file with lines `enrol trial score [label]`, or with those columns as
            VoxSRC, SpeechBrain, NIST or Kaldi order them. Or a .npy file with rows (trial speaker,
            enrolled speaker, score). Or an array: of such rows, or of scores that have `labels`.
        trials: the list that says which trials are targets, for a text file without labels.
        labels: for each score of an array, whether it is a target trial: True or False, 1 or 0,
            or "target" or "nontarget".

    Returns:
        What `vpbench score --json` prints. "n_target" and "n_nontarget" count the trials. Each
        metric has its own key, such as "eer" for the equal error rate, and rates are in percent.
        A metric that cannot be computed is None, and "missing" has the reason under its name.
        "zebra_tag" grades the worst disclosure from "0" (none) through "A" to "F". "most_exposed"
        lists the speakers who are recognised most often at 1% false accepts.

    Raises:
        InputError: if a file cannot be read, or there are no target or no non-target trials.
    """
    if isinstance(scores, str | os.PathLike):
        if labels is not None:
            raise input_error("`labels` go with an array; those of a file go in `trials`")
        loaded = read_scores(Path(scores), Path(trials) if trials else None)
    elif trials is not None:
        raise input_error("`trials` goes with a file; give an array's as `labels`")
    else:
        loaded = scores_from_arrays(scores, labels)
    measures = measure_scores(loaded)
    targets = int(loaded.is_target.sum())
    exposed = most_exposed(loaded) if loaded.names else []
    return {
        "n_target": targets,
        "n_nontarget": len(loaded.values) - targets,
        **measures.values,
        **dict.fromkeys(measures.missing),
        "zebra_tag": zebra_tag(measures.values["zebra_worst_log10"]),
        "most_exposed": [asdict(speaker) for speaker in exposed],
        "missing": measures.missing,
    }
