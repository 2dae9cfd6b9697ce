"""The GPU path. All of these skip on a machine without a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from conftest import demo_clips, figure, read_rows, training_in
from vpbench import Recipe
from vpbench.dsp.vectors import unit
from vpbench.engine.device import choose_device
from vpbench.metrics.utility.mos import PredictedMOS
from vpbench.metrics.utility.wer import WER
from vpbench.training import chunks
from vpbench_attackers.encoders.ecapa import ECAPA
from vpbench_attackers.encoders.ge2e import GE2E
from vpbench_attackers.encoders.whisper_stats import WhisperStats

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

FORKING_ECAPA = """
from unittest.mock import patch

from vpbench.training import chunks, read_ahead
from vpbench_attackers.encoders.ecapa import ECAPA


class Forking(ECAPA):
    "Reads in processes even for a small training set."

    def fit(self, training):
        with (
            patch.object(chunks, "LEAST_CHUNKS_FOR_PROCESSES", 8),
            patch.object(read_ahead, "in_processes", wraps=read_ahead.in_processes) as reading,
        ):
            super().fit(training)
        assert reading.called
"""


def test_the_gpu_is_chosen_automatically():
    assert choose_device("auto") == "cuda"


def test_features_agree_with_the_cpus(whisper_tiny, speech):
    for make in (GE2E, lambda: WhisperStats(whisper_tiny)):
        on_cpu, on_gpu = make(), make()
        on_gpu.device = "cuda"
        assert unit(on_cpu.features(speech)) @ unit(on_gpu.features(speech)) > 0.9999


def test_ecapa_learns_in_mixed_precision(tmp_path):
    encoder, log = ECAPA(width=64, train=Recipe(epochs=10, batch=32, chunk_seconds=1.0)), []
    encoder.device = "cuda"
    training = training_in(tmp_path, demo_clips("train"), log=lambda **row: log.append(row))
    encoder.fit(training)
    encoder.load(training.folder)
    assert log[-1]["source_ver"] < 50
    assert np.isfinite(encoder.embed(demo_clips("trial")[0])).all()


def test_processes_read_the_batches_that_the_cpu_gets():
    recipe = Recipe(batch=256, chunk_seconds=1.0)
    clips = demo_clips("train") * 12
    on_cpu = chunks.Chunks(clips, chunks.audio_chunk, recipe, "cpu")
    assert on_cpu.steps * recipe.batch >= chunks.LEAST_CHUNKS_FOR_PROCESSES
    torch.zeros(1, device="cuda")  # as in a training, CUDA has started before the fork
    found = list(replace(on_cpu, device="cuda").shuffled(seed=0, epoch=1))
    for (inputs, _), (expected, _) in zip(found, on_cpu.shuffled(seed=0, epoch=1), strict=True):
        assert inputs.is_cuda and torch.equal(inputs.cpu(), expected)


def test_the_worker_of_a_run_can_read_in_processes(project):
    project.write("forking.py", FORKING_ECAPA)
    encoder = {"use": "forking.py:Forking", "width": 16, "train": {"batch": 16, "epochs": 3}}
    results = project.extend(
        encoders={"e": encoder},
        anonymizers={"mix": "quick.py:Mix"},
        attackers={"semi": {"use": "semi-informed", "encoder": "e"}},
    ).run(device="cuda")
    assert not results.failures and figure(results, "original", "unlink_eer", "semi") < 45


def test_a_whole_run(project):
    grl = {"use": "grl", "encoder": "e", "purify": [{"use": "restore", "steps": 50}]}
    results = project.extend(
        encoders={"e": {"use": "ecapa", "width": 16, "train": {"batch": 16, "epochs": 3}}},
        anonymizers={"mix": "quick.py:Mix"},
        attackers={"grl": grl},
        utility={"wer": {"use": "wer", "model": "tiny"}},
    ).run(device="cuda")
    assert not results.failures and figure(results, "original", "wer") < 30


def test_the_adversarial_anonymizers(project):
    learned = {"encoder": "e", "train": {"steps": 5, "batch": 4}, "purifiers": ["quantize"]}
    systems = {
        "batch-mean": {"use": "batch-mean", "pseudo_speakers": 2, **learned},
        "v-cloak": {"use": "v-cloak", "recogniser": "tiny", **learned},
        "mi-fgsm": {"use": "mi-fgsm", "encoder": "e", "targeted": True},
        "gra": {"use": "gra", "encoder": "e", "domain": "magnitude", "neighbours": 2},
    }
    project.extend(encoders={"e": "ge2e"}, anonymizers=systems, utility={"snr": "snr"})
    results = project.run(device="cuda")
    assert not results.failures and figure(results, "batch-mean", "snr") > 20


def test_the_converters_and_a_head_on_frozen_frames(project):
    systems = {
        "knn-vc": {"use": "knn-vc", "model": "tiny"},
        "private-knn-vc": {"use": "private-knn-vc", "model": "tiny"},
        "asr-bn": {"use": "asr-bn", "model": "tiny", "train": {"steps": 50}},
    }
    project.extend(
        encoders={"head": {"use": "ssl", "model": "tiny", "train": {"batch": 16, "epochs": 3}}},
        anonymizers=systems,
        attackers={"semi": {"use": "semi-informed", "encoder": "head"}},
    )
    on_gpu = project.run(device="cuda")
    assert not on_gpu.failures and figure(on_gpu, "original", "unlink_eer", "semi") < 25
    on_cpu = project.run(only="knn-vc", set="attackers.semi=null", out=project.folder / "cpu")
    peaks = [
        [float(row["peak"]) for row in read_rows(run.folder / "utterances/knn-vc/small.csv")]
        for run in (on_cpu, on_gpu)
    ]
    assert np.median(np.abs(np.log(np.divide(*peaks)))) < 0.05


def test_half_precision_hears_the_same_words(whisper_tiny):
    clips = demo_clips("trial")[:32]
    rates = []
    for device in ("cpu", "cuda"):
        metric = WER(whisper_tiny)
        metric.device = device
        ratios = [measures["wer"] for measures in metric.measure_batch(clips, clips)]
        rates.append(sum(r.count for r in ratios) / sum(r.total for r in ratios))
    assert rates[0] < 30 and rates[1] == pytest.approx(rates[0], abs=1)


def test_the_predicted_mos_is_the_cpus():
    pytest.importorskip("distillmos")
    on_cpu, on_gpu = PredictedMOS(), PredictedMOS()
    on_gpu.device = "cuda"
    for clip in demo_clips("trial")[::16]:
        assert on_gpu.measure(clip, clip) == pytest.approx(on_cpu.measure(clip, clip), abs=0.01)


def test_a_training_resumes_from_its_checkpoint(tmp_path):
    class Killed(Exception):
        pass

    def die_halfway(share):
        if share > 0.5:
            raise Killed

    encoder = ECAPA(width=64, train=Recipe(epochs=10, batch=32, chunk_seconds=1.0))
    encoder.device = "cuda"
    with pytest.raises(Killed):
        encoder.fit(training_in(tmp_path, demo_clips("train"), progress=die_halfway))
    log, shares = [], []
    callbacks = {"log": lambda **row: log.append(row), "progress": shares.append}
    encoder.fit(training_in(tmp_path, demo_clips("train"), **callbacks))
    assert shares[0] > 0.5 and log[-1]["source_ver"] < 50
