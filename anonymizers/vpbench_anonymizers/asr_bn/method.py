"""ASR-BN (Champion 2023) as it can be trained anywhere: on the targets' speech, for WORLD."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from vpbench import Array, Clip, CostHint, Target, Training
from vpbench.models import frames_width, load_weights, read_about, save_weights
from vpbench.training import Schedule, data_parallel, mean_over_ranks, rank_share, take_steps
from vpbench_anonymizers.asr_bn.network import COMPONENTS, Losses, Network
from vpbench_anonymizers.conversion.clustering import principal_axes
from vpbench_anonymizers.conversion.converter import Converter
from vpbench_anonymizers.conversion.voice import PitchRange, intonation, paired, sharpened
from vpbench_anonymizers.conversion.world import LOG_F0, Pitch, World

PRESET = Schedule(batch=16, rate=4e-3)
CHUNK = 64  # frames in a training example
PASSES = 30  # over the speech, where no steps are given
USUAL_STEPS = 2500  # which those are for half an hour of speech
WEIGHTS = "network.safetensors"


class Frames(NamedTuple):
    """Training speech, as three tensors with an entry for each content frame."""

    components: Tensor
    intonation: Tensor
    rows: Tensor


@dataclass
class ASRBN(Converter):
    """Makes the speech again from a few content codes, its intonation and a target speaker.

    It is trained on data.targets. For the published models, see asr-bn-published.

    model: wav2vec 2.0, WavLM, HuBERT or Whisper, by hub id or folder.
    layers: which the codes are made from. By default 2 and 4.
    target_minutes: how much of each target's speech is used.
    codes: the size of the codebook.
    width: of the networks.
    train: steps (by default 30 passes over the speech), batch and rate.
    """

    codes: Annotated[int, Field(ge=2, le=4096)] = 48
    width: Annotated[int, Field(ge=8, le=2048)] = 192
    train: Schedule = Schedule()

    revision = 1
    fits_on_targets = True
    variant = "codes that rebuild frozen features in place of a recogniser's, and WORLD"

    def __post_init__(self) -> None:
        self.world, self.pitch = World(), Pitch()
        self.source_analyses = [self.content, self.pitch]
        self.target_analyses = [self.content, self.world]

    @property
    def supports_ddp(self) -> bool:
        return True

    def cost_hint(self) -> CostHint:
        schedule = self.train.over(PRESET)
        chunks = (schedule.steps or USUAL_STEPS) * schedule.batch
        return CostHint(per_second=0.025, fit_fixed=0.0075 * chunks * (self.width / 192) ** 2)

    def fit(self, training: Training) -> None:
        targets, schedule = training.targets, self.train.over(PRESET)
        network = self.network = self._new_network(len(targets)).to(self.device)
        sample = self.sample(targets)
        axes = principal_axes(sample, COMPONENTS)
        network.axes[:, : axes.shape[1]] = axes / ((sample @ axes).std() + 1e-8)
        speech = [self._frames_of(target) for target in targets]
        for i, frames in enumerate(speech):
            rows = frames.rows.float()
            network.means[i] = rows.mean(dim=(0, 1))
            network.ranges[i] = torch.tensor(astuple(PitchRange.of(rows.cpu().numpy())))

        def losses(rng: np.random.Generator) -> Mapping[str, Tensor]:
            drawn = rng.integers(len(targets), size=schedule.batch).tolist()
            chunks = [_random_chunk(speech[i], rng) for i in drawn]
            share = rank_share(schedule.batch)
            drawn, chunks = drawn[share], chunks[share]
            own = losses_of(
                torch.stack([chunk.components for chunk in chunks]).float(),
                torch.stack([chunk.intonation for chunk in chunks]).float(),
                torch.tensor(drawn).to(self.device),
                torch.stack([chunk.rows for chunk in chunks]).float(),
            )
            return {name: mean_over_ranks(value, schedule.batch) for name, value in own.items()}

        steps = schedule.steps_for(sum(len(frames.rows) for frames in speech) / CHUNK, PASSES)
        optimiser = torch.optim.AdamW(
            network.parameters(), schedule.rate, (0.9, 0.98), weight_decay=0.05, fused=True
        )
        with data_parallel(Losses(network, schedule.batch), self.device) as losses_of:
            take_steps(network, [optimiser], losses, steps, training, self.device)
        speakers = json.dumps([target.speaker for target in targets])
        save_weights(training.folder / WEIGHTS, network, speakers=speakers)

    def load(self, folder: Path) -> None:
        self.speakers: list[str] = json.loads(read_about(folder / WEIGHTS)["speakers"])
        self.network = self._new_network(len(self.speakers))
        load_weights(folder / WEIGHTS, self.network, self.device)

    def convert(self, clip: Clip) -> Array:
        assert clip.target
        network, target = self.network, self.speakers.index(clip.target.speaker)
        components = self.frames(clip) @ network.axes
        contour = intonation(clip.features(self.pitch), len(components))
        targets = torch.tensor([target]).to(self.device)
        rows = network(components[None], components.new_tensor(contour)[None], targets)
        rows = rows[0].cpu().numpy()
        rows = sharpened(rows, network.means[target].cpu().numpy())
        rows[..., LOG_F0] = PitchRange(*network.ranges[target].tolist()).restore(contour)
        return rows

    def _new_network(self, targets: int) -> Network:
        inputs = frames_width(self.model) * len(self.content.layers)
        return Network(inputs, self.codes, targets, self.width)

    def _frames_of(self, target: Target) -> Frames:
        """Returns the target's speech, in half precision to save memory."""
        components, contours, pairs = [], [], []
        for clip in self.speech_of(target):
            own = self.frames(clip) @ self.network.axes
            rows = clip.features(self.world)
            components.append(own)
            contours.append(own.new_tensor(intonation(rows, len(own))))
            pairs.append(own.new_tensor(paired(rows, len(own))))
        return Frames(*(torch.cat(part).half() for part in (components, contours, pairs)))


def _random_chunk(frames: Frames, rng: np.random.Generator) -> Frames:
    start = int(rng.integers(len(frames.rows) - CHUNK))
    return Frames(*(part[start : start + CHUNK] for part in frames))
