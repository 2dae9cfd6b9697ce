"""An epoch of the challenge's ECAPA-TDNN, beside SpeechBrain's own model, loss and `Brain` loop.

Both start from the same weights and read the same chunks from the same files, so their losses must
agree. The first step warms up, and is not timed.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import soundfile
import speechbrain
import torch
from measure import alternate, self_timed
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN, Classifier
from speechbrain.nnet.losses import AdditiveAngularMargin, LogSoftmaxWrapper
from speechbrain.processing.features import InputNormalization
from torch import Tensor

from stages import Bench, Row, faster, peaks
from vpbench import SAMPLE_RATE, Clip, Recipe, Training
from vpbench.arrays import Array
from vpbench.engine.pool import cores
from vpbench.pipeline.tasks.resolved_plugin import prepare_torch
from vpbench.training.chunks import Chunks, validation_ids
from vpbench.training.heads import MarginHead
from vpbench_attackers.encoders.ecapa import BANDS, ECAPA, EMBEDDING, PRESETS

SEED = 0
#: How often the speech is repeated on a GPU, for an epoch of about a hundred steps.
GPU_REPEATS = 60
#: Seconds for a step, and the epoch's mean loss.
Outcome = tuple[float, float]


def our_epoch(encoder: ECAPA, clips: Sequence[Clip], device: str) -> Outcome:
    prepare_torch(cores())
    encoder.device = device
    ends, log = [], []
    with tempfile.TemporaryDirectory() as name:
        encoder.fit(
            Training(
                clips,
                Path(name),
                Path(name),
                SEED,
                log=lambda **row: log.append(row),
                progress=lambda share: ends.append(time.perf_counter()),
            )
        )
    return float(np.diff(ends).mean()), log[0]["loss"]


class Files(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """A dataset for SpeechBrain of the chunks that our loop draws, in the same order."""

    def __init__(self, clips: Sequence[Clip], recipe: Recipe) -> None:
        self.speakers = sorted({clip.utterance.speaker for clip in clips})
        self.length = round(recipe.chunk_seconds * SAMPLE_RATE)
        self.chunks: list[tuple[Clip, int]] = []
        held = validation_ids((clip.utterance for clip in clips), recipe.validation)
        train = [clip for clip in clips if clip.utterance.id not in held]
        list(Chunks(train, self.note, recipe, "cpu").shuffled(SEED, 1))

    def note(self, clip: Clip, seconds: float, position: float) -> Array:
        spare = clip.utterance.seconds * SAMPLE_RATE - self.length
        self.chunks.append((clip, round(position * spare)))
        return np.zeros(1)

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, i: int) -> tuple[Tensor, int]:
        clip, start = self.chunks[i]
        audio, _ = soundfile.read(clip.utterance.path, self.length, start, dtype="float32")
        return torch.from_numpy(audio), self.speakers.index(clip.utterance.speaker)


class SpeakerBrain(speechbrain.Brain):  # type: ignore[misc]
    """SpeechBrain's training loop for speaker classification, which notes each step's end."""

    def compute_forward(self, batch: Sequence[Tensor], stage: object) -> Any:
        audio, modules = batch[0].to(self.device), self.modules
        lengths = torch.ones(len(audio), device=self.device)
        features = modules.normalise(modules.features(audio), lengths)
        return modules.classifier(modules.embed(features, lengths))

    def compute_objectives(self, cosines: Tensor, batch: Sequence[Tensor], stage: object) -> Any:
        self.optimizer.param_groups[0]["lr"] = self.hparams.rates[len(self.hparams.losses)]
        return self.hparams.loss(cosines, batch[1].to(self.device)[:, None])

    def on_fit_batch_end(self, batch: object, outputs: object, loss: Tensor, step: bool) -> None:
        self.hparams.losses.append(loss.item())
        self.hparams.ends.append(time.perf_counter())


def their_epoch(encoder: ECAPA, clips: Sequence[Clip], device: str) -> Outcome:
    recipe, width = encoder.recipe, PRESETS[encoder.preset][0]
    files = Files(clips, recipe)
    torch.manual_seed(SEED)
    modules = {
        "features": Fbank(n_mels=BANDS),
        "normalise": InputNormalization(norm_type="sentence", std_norm=False),
        "embed": ECAPA_TDNN(BANDS, channels=[width] * 4 + [3 * width], lin_neurons=EMBEDDING),
        "classifier": Classifier(EMBEDDING, out_neurons=len(files.speakers)),
    }
    modules["classifier"].weight = MarginHead(EMBEDDING, len(files.speakers), 0, 0, SEED).weight
    steps = len(files) // recipe.batch
    settings = {
        "loss": LogSoftmaxWrapper(AdditiveAngularMargin(recipe.margin, recipe.scale)),
        "rates": [recipe.rate_at(step, steps) for step in range(steps)],
        "losses": [],
        "ends": [],
    }
    brain = SpeakerBrain(
        modules,
        lambda parameters: torch.optim.Adam(parameters, weight_decay=recipe.decay),
        settings,
        {"device": "cpu" if device == "cpu" else "cuda:0"},
    )
    readers = 0 if device == "cpu" else min(cores(), 8)
    brain.fit([1], torch.utils.data.DataLoader(files, recipe.batch, num_workers=readers))
    return float(np.diff(settings["ends"]).mean()), fmean(settings["losses"])


def rows(bench: Bench) -> Iterator[Row]:
    on_cpu = bench.device == "cpu"
    encoder = ECAPA("vpc2024", train=Recipe(epochs=1, batch=32 if on_cpu else 256))
    recipe = encoder.recipe
    utterances = bench.utterances("train", every=3)
    if not on_cpu:
        utterances *= GPU_REPEATS
    clips = [
        Clip(utterance) for utterance in utterances if utterance.seconds > recipe.chunk_seconds
    ]
    ours, theirs = alternate(
        bench.rounds,
        self_timed(our_epoch, encoder, clips, bench.device, threads=cores()),
        self_timed(their_epoch, encoder, clips, bench.device, threads=cores()),
    )
    audio = recipe.batch * recipe.chunk_seconds
    yield Row(
        f"ECAPA training on {bench.device}, batches of {recipe.batch}",
        f"{audio / ours.seconds:.1f} s of audio a second",
        f"SpeechBrain's `Brain`: {audio / theirs.seconds:.1f}",
        faster(ours, theirs),
        peaks(ours, theirs),
        f"loss {ours.answer:.3f} / {theirs.answer:.3f}",
        abs(ours.answer / theirs.answer - 1) < (0.02 if on_cpu else 0.1),  # half precision there
    )
