"""The sentences that open the page."""

from dataclasses import replace

import vpbench
from conftest import ROOT
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.html.summary import summary
from vpbench.report.tables.view import View


def stored_run():
    return vpbench.load_results(ROOT / "results" / "libri-mini")._datasets[0]


def test_it_points_to_doubts_only_if_there_are_any():
    results = stored_run()
    assert "Read the doubts" in summary(results, View(), False)
    for system in ("private-knn-vc", "batch-mean"):  # those with a flag
        del results.metadata.systems[system]
    assert "Read the doubts" not in summary(results, View(), False)


def test_errors_against_the_original_are_named_by_their_unit():
    results = stored_run()
    rows = results.rows.values()
    rows = [replace(row, metric="cer_vs_original") if row.metric == "wer" else row for row in rows]
    renamed = DatasetResults(results.metadata, rows, results.dataset)
    assert "character error rate" in summary(renamed, View(), False)
