"""The training loop and its objectives."""

import math
import multiprocessing
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from speechbrain.nnet.losses import AdditiveAngularMargin

from conftest import demo_clips, training_in
from vpbench import Clip, Data, Encoder, Recipe, Target, Utterance
from vpbench.arrays import load_state
from vpbench.dsp.vectors import unit
from vpbench.metrics.privacy.eer import eer
from vpbench.training import TrainingError, checkpoint
from vpbench.training.heads import MarginHead, reverse_gradient
from vpbench.training.probe import target_chance
from vpbench.training.recipe import Objective
from vpbench_attackers.encoders.ecapa import ECAPA
from vpbench_attackers.semi_informed import SemiInformed
from vpbench_attackers.target_adversary import GRL, TargetClassifier

BRIEF = Recipe(epochs=2, batch=8, chunk_seconds=1.0)


def converted_clips():
    clips = demo_clips("train")[:32]
    return [replace(clip, target=Target(f"t{i % 3}")) for i, clip in enumerate(clips)]


def fit(plugin, folder, clips, **fields):
    log = []
    plugin.fit(training_in(folder, clips, log=lambda **row: log.append(row), **fields))
    plugin.load(folder / "state")
    return log


def same_weights(first, second):
    ours, theirs = (load_state(folder / "state/network.safetensors") for folder in (first, second))
    return all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("weight", [0.25, 0.3, 1.0])
def test_the_reversed_gradient_is_exactly_minus_w_times_the_plain_one(weight):
    head, labels = MarginHead(8, 4, 0.2, 30, seed=0), torch.arange(16) % 4
    embeddings = torch.randn(16, 8, generator=torch.Generator().manual_seed(1), requires_grad=True)
    plain, flipped = (
        torch.autograd.grad(head.loss(inputs, labels), [embeddings, head.weight])
        for inputs in (embeddings, reverse_gradient(embeddings, weight))
    )
    assert plain[0].any() and torch.equal(flipped[0], -weight * plain[0])
    assert torch.equal(flipped[1], plain[1]), "the head itself learns at full weight"


def test_the_margin_loss_is_speechbrains():
    head, labels = MarginHead(3, 4, 0.2, 30, seed=0), torch.arange(400) % 4
    embeddings = torch.randn(400, 3, generator=torch.Generator().manual_seed(1))
    logits = AdditiveAngularMargin(0.2, 30)(head(embeddings), torch.eye(4)[labels])
    expected = torch.nn.functional.cross_entropy(logits, labels)
    assert head.loss(embeddings, labels).item() == pytest.approx(expected.item(), rel=1e-5)


def test_schedules():
    weights = [Objective(True, 1.0).weight_at(epoch, 10) for epoch in range(1, 11)]
    assert weights == [0] * 6 + [0.25, 0.5, 0.75, 1]
    assert [Objective(True, 2.0, 2).weight_at(epoch, 3) for epoch in (1, 2, 3)] == [0, 1, 2]
    for steps in (20, 15000):
        assert max(Recipe().rate_at(s, steps) for s in range(steps)) == pytest.approx(
            1e-3, rel=0.05
        )
    published = Recipe(rate=1e-2, half_cycle=65000)
    assert published.rate_at(15000, 15000) == pytest.approx(2.3e-3, rel=0.01)


def test_target_classifier_leaves_the_encoder_as_semi_informed_would(tmp_path):
    logs = {
        kind.__name__: fit(
            kind(ECAPA(width=16, train=BRIEF)), tmp_path / kind.__name__, converted_clips()
        )
        for kind in (SemiInformed, TargetClassifier, GRL)
    }
    assert same_weights(tmp_path / "SemiInformed", tmp_path / "TargetClassifier")
    assert not same_weights(tmp_path / "SemiInformed", tmp_path / "GRL")
    assert [row.get("epoch") for row in logs["GRL"] if "target_ver" in row] == [1, 2, None]
    assert {"source_ver", "target_probe_ver", "target_ver_chance"} <= logs["GRL"][-1].keys()


class Lookup(Encoder):
    def __init__(self, vectors):
        self.vectors = vectors

    def embed(self, clip):
        return self.vectors[clip.utterance.id]


def masked_speakers(seed):
    """Vectors in which a loud target masks the source. Each training speaker favours one target,
    which tempts a plain attacker to use it; among the 60 unseen speakers that does not hold."""
    rng = np.random.default_rng(seed)
    voices, targets = rng.normal(size=(260, 12)), rng.normal(0, 2, (4, 6))
    clips, vectors = [], {}
    for speaker, i in np.ndindex(260, 10):
        target = speaker % 4 if speaker < 200 and rng.random() < 0.8 else rng.integers(4)
        clip = Clip(Utterance(f"{speaker}-{i}", str(speaker), Path()), target=Target(str(target)))
        vector = np.r_[voices[speaker], targets[target]] + rng.normal(0, 0.5, 18)
        clips.append(clip)
        vectors[clip.utterance.id] = vector.astype(np.float32)
    return Lookup(vectors), clips[:2000], clips[2000:]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_grl_forgets_the_target_and_lowers_the_eer_where_it_masks_the_source(tmp_path, seed):
    encoder, train, unseen = masked_speakers(seed)
    found = []
    for kind in (TargetClassifier, GRL):
        attacker = kind(encoder, snorm=0)
        summary = fit(attacker, tmp_path / kind.__name__, train)[-1]
        embeddings = unit(np.stack([attacker.embed(clip) for clip in unseen]))
        scores = embeddings[::10] @ np.delete(embeddings, np.s_[::10], axis=0).T
        is_target = np.repeat(np.eye(60, dtype=bool), 9, axis=1)
        found.append(summary | {"eer": 100 * eer(scores[is_target], scores[~is_target])})
    plain, adversarial = found
    assert adversarial["target_ver"] > plain["target_ver"] + 25
    assert adversarial["target_probe_ver"] > plain["target_probe_ver"] + 5
    assert adversarial["eer"] < 0.9 * plain["eer"]


def test_chance_allows_for_the_sources_gender():
    def clips(target):
        pairs = [(gender, i) for gender in "fm" for i in range(6)]
        return [
            Clip(Utterance("u", "s", Path(), g), target=Target(t))
            for g, i in pairs
            for t in target(g, i)
        ]

    assert target_chance(clips(lambda g, i: [f"{g}{i}"])) == pytest.approx(83.33, abs=0.01)
    assert target_chance(clips(lambda g, i: [f"f{i}", f"m{i}"])) == pytest.approx(91.67, abs=0.01)


class WithDropout(ECAPA):
    def network(self):
        return torch.nn.Sequential(super().network(), torch.nn.Dropout(0.3))


def train_until(folder, share):
    def progress(done):
        if done > share:
            os.kill(os.getpid(), signal.SIGKILL)

    checkpoint.SECONDS_BETWEEN = 0
    attacker = GRL(
        WithDropout(width=16, train=BRIEF.model_copy(update={"keep": "best"})), start_epoch=1
    )
    steps = []
    log = fit(
        attacker, folder, converted_clips(), progress=lambda d: (steps.append(d), progress(d))
    )
    return log, steps


def test_a_training_that_is_killed_and_resumed_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 60)  # so that train_until's change is undone
    expected, every_step = train_until(tmp_path / "whole", math.inf)
    process = multiprocessing.get_context("spawn").Process(
        target=train_until, args=(tmp_path / "cut", 0.7)
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    log, steps = train_until(tmp_path / "cut", math.inf)
    assert steps == [share for share in every_step if share > 0.7]
    assert log == expected and same_weights(tmp_path / "whole", tmp_path / "cut")


@pytest.mark.parametrize("rate", [1e3, 1e12])
def test_a_diverging_training_fails_loudly(tmp_path, rate):
    encoder = ECAPA(width=16, train=BRIEF.model_copy(update={"rate": rate}))
    with pytest.raises(TrainingError, match=r"diverged|collapsed"):
        fit(encoder, tmp_path, converted_clips())


def test_scratch_ecapa_learns(tmp_path):
    recipe = Recipe(epochs=8, batch=16, chunk_seconds=1.0, rate=5e-3)
    clips = [clip for clip in demo_clips("train") if int(clip.utterance.speaker[-2:]) < 4]
    log = fit(ECAPA(width=32, train=recipe), tmp_path, clips)
    assert log[-2]["loss"] < log[0]["loss"] / 2
    assert log[-1]["source_ver"] < 0.7 * log[-1]["source_ver_chance"]


def test_what_cannot_train_is_refused_before_work():
    data = Data(train=[clip.utterance for clip in converted_clips()])
    assert "28 utterances after validation, fewer than one batch of 256" in ECAPA().check(data)[0]
    assert "start_epoch is 3" in GRL(ECAPA(train=BRIEF), start_epoch=3).check(data)[0]
    assert "at least two speakers" in ECAPA(train=BRIEF).check(Data(train=data.train[:8]))[0]
