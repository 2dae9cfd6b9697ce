"""How often the paired test calls two equal systems different, in simulation."""

from dataclasses import asdict

import numpy as np
import pytest
from test_verdict import Run

from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance
from vpbench.metrics.intervals import eer_estimates
from vpbench.ranking.standings import standings
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.metadata import ResultRow
from vpbench.run_folder.resamples import Resamples


def share_called_different(speakers, runs, gap=0.0):
    """Speakers differ in how exposed they are, under all systems and under each of its own."""
    rng, run = np.random.default_rng(speakers), Run()
    run.add("b", 0, 0)

    def side(count):
        places = np.ndindex(speakers, count)
        return tuple(Utterance(f"{s:02}-{i}", f"{s:02}", None, "fm"[s % 2]) for s, i in places)

    trials = Trials(side(1), side(8), "same-gender")
    (model, tried), is_target = trials.pairs().T, trials.is_target()
    everything = {"all": np.ones(len(model), bool)}
    different = 0
    for _ in range(runs):
        shared, resamples = rng.normal(0, 0.5, speakers), {}
        for system, shift in (("a", 0), ("b", gap)):
            exposure = 1.3 + shift + shared + rng.normal(0, 0.4, speakers)
            alike = rng.normal(0, 0.4, (speakers, speakers))[model, tried // 8]
            heard = np.where(is_target, exposure[model], alike) + rng.normal(0, 0.7, len(model))
            for attacker in ("lazy", "semi"):
                scores = heard + rng.normal(0, 0.6, len(model))
                found = asdict(eer_estimates(trials, [scores], everything)[0])
                values = np.array(found.pop("resamples"))
                resamples[ResultRow(system, "d", attacker, "unlink_eer", **found)] = values
        results = DatasetResults(run.metadata, resamples, "d", Resamples(resamples.copy))
        different += standings(results)[1].rank == 2
    return different / runs


def test_equal_systems_seldom_get_different_ranks_and_unequal_ones_do():
    assert share_called_different(12, 60) <= 0.07
    assert share_called_different(12, 5, gap=1.5) >= 0.8


@pytest.mark.long
@pytest.mark.parametrize("speakers", [6, 12, 40])
def test_equal_systems_are_called_different_in_at_most_7_percent(speakers):
    share = share_called_different(speakers, 400)
    print(f"{speakers} speakers: {share:.1%}")
    assert share <= 0.07
