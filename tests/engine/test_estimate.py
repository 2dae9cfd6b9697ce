"""The estimate of time and disk follows the plugins' hints and the number of trials."""

import re

import numpy as np
import pytest

from vpbench import Utterance
from vpbench.data.trials import Trials
from vpbench.engine.pool import training_threads
from vpbench.engine.progress import Forecast
from vpbench.engine.task import Output, Resources
from vpbench.pipeline.tasks.attack import SummariseScores
from vpbench_attackers.encoders.ssl import SSL

HINTED = """
from dataclasses import dataclass
import vpbench

@dataclass
class Costly(vpbench.Analysis):
    def features(self, audio):
        return audio

    def cost_hint(self):
        return vpbench.CostHint(per_second=0, per_utterance=20, bytes_per_second=1e6)

class Slow(vpbench.Anonymizer):
    source_analyses = [Costly()]

    def anonymize(self, clip):
        return clip.audio

    def cost_hint(self):
        return vpbench.CostHint(per_second=0, per_utterance=40)

class Learner(vpbench.Encoder):
    def features(self, audio):
        return audio[:4]

    def fit(self, training):
        pass

    def cost_hint(self):
        return vpbench.CostHint(fit_per_second=0, fit_fixed=1800)

@dataclass
class OwnMeaning(vpbench.Anonymizer):
    cost_hint: int = 3

    def anonymize(self, clip):
        return clip.audio
"""


def estimate(project):
    done = project.cli("check", "protocol.yaml", "--jobs", 1)
    assert done.returncode == 0, done.stderr
    minutes, megabytes = re.search(r"estimate: (\d+) min, and ([\d.]+) MB", done.stderr).groups()
    return int(minutes), float(megabytes)


def test_the_hints_of_a_plugin_and_its_analysis_add_up(project):
    project.write("hinted.py", HINTED)
    project.extend(anonymizers={"slow": "hinted.py:Slow", "own": "hinted.py:OwnMeaning"})
    heard = [row for row in project.rows if row["split"] in ("enrol", "trial")]
    minutes, megabytes = estimate(project)
    assert minutes == len(heard) + 1
    assert megabytes > len(heard)  # each utterance has more than a second


def test_an_encoders_fit_counts_once_for_whoever_fits_it(project):
    project.write("hinted.py", HINTED)
    project.extend(
        encoders={"learner": "hinted.py:Learner"},
        attackers={
            "fits-it": {"use": "semi-informed", "encoder": "learner"},
            "gets-it-fitted": {"use": "lazy-informed", "encoder": "learner", "snorm": 2},
        },
    )
    assert estimate(project)[0] == 2 * 30 + 1


def test_time_and_disk_grow_with_the_trials(tmp_path):
    def resources(speakers):
        side = tuple(Utterance(f"{i}", f"{i}", tmp_path) for i in range(speakers))
        return SummariseScores(Trials(side, side, "all"), (Output("scores", tmp_path),)).resources

    few, many = resources(500), resources(2000)
    assert many.seconds / few.seconds == pytest.approx(16, rel=0.1)
    assert many.size == 16 * few.size


def test_a_parallel_fit_keeps_several_workers_busy():
    class Fit:
        resources = Resources("fitting", 100, parallel=True)

    assert Forecast([Fit()] * 3).seconds(jobs=training_threads()) == pytest.approx(300)


def test_the_hinted_size_of_frames_is_their_size(whisper_tiny, speech):
    encoder = SSL(whisper_tiny, (0, 2))
    stored = encoder.features(np.resize(speech, 32000)).nbytes
    assert 2 * encoder.cost_hint().bytes_per_second == pytest.approx(stored, rel=0.02)
