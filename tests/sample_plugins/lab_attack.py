"""An attacker with its own network and loss, written with vpbench's public modules alone."""

import os
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

import vpbench
from vpbench.dsp import at_standard_level, mel_power
from vpbench.models import load_weights, save_weights
from vpbench.training import (
    Schedule,
    audio_chunk,
    data_parallel,
    embed_alone,
    gather_rows,
    rank,
    rank_share,
    speaker_errors,
    take_steps,
)

BANDS, SIZE = 20, 16
PRESET = Schedule(steps=40, batch=9, rate=0.03)


class Embedder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(BANDS), nn.Linear(BANDS, SIZE))

    def forward(self, audio):
        mel = mel_power(at_standard_level(audio), BANDS)
        return self.layers((mel.mean(dim=2) + 1e-6).log())


@dataclass
class Classifier(vpbench.Attacker):
    """Learns to name the training speakers, and embeds with the layer before the last."""

    train: Schedule = PRESET

    revision = 1
    knows = ()
    supports_ddp = True

    def check(self, data):
        return speaker_errors(data.train)

    def fit(self, training):
        schedule = self.train.over(PRESET)
        speakers = sorted({clip.utterance.speaker for clip in training.clips})
        embedder = Embedder()
        network = nn.Sequential(embedder, nn.Linear(SIZE, len(speakers))).to(self.device)
        optimiser = torch.optim.Adam(network.parameters(), schedule.rate)

        def losses(rng):
            clips = [
                training.clips[i] for i in rng.integers(len(training.clips), size=schedule.batch)
            ]
            chunks = [(clip, rng.random()) for clip in clips]
            own = [audio_chunk(clip, 0.5, at) for clip, at in chunks[rank_share(schedule.batch)]]
            tell_the_test(len(own))
            logits = model(torch.from_numpy(np.stack(own)).to(self.device))
            labels = [speakers.index(clip.utterance.speaker) for clip in clips]
            logits = gather_rows(logits, schedule.batch)
            return {
                "loss": nn.functional.cross_entropy(
                    logits, torch.tensor(labels, device=self.device)
                )
            }

        with data_parallel(network, self.device) as model:
            take_steps(
                network,
                [optimiser],
                losses,
                schedule.steps,
                training,
                self.device,
                checkpoint_seconds=0,
            )
        save_weights(training.folder / "embedder.safetensors", embedder)

    def load(self, folder):
        self.embedder = load_weights(folder / "embedder.safetensors", Embedder(), self.device)

    def embed(self, clip):
        return embed_alone(self.embedder, clip.audio, vpbench.SAMPLE_RATE, self.device)


def tell_the_test(rows):
    """Notes each step of each process in a file, and stands still at the step to be killed in."""
    with open(f"{os.environ['LAB_STEPS']}-{rank()}", "a+") as file:
        print(rows, file=file)
        file.seek(0)
        step = len(file.readlines())
    if str(step) == os.environ.get("LAB_STALL"):
        time.sleep(60)
