"""ASR-BN (Champion 2023) as it can be trained anywhere: on the targets' speech, for WORLD."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from vpbench import Audio, Clip, Target, Training
from vpbench.models import frames_width, load_weights, read_about, save_weights
from vpbench.training import Schedule, take_steps
from vpbench_anonymizers.asr_bn.network import COMPONENTS, Network
from vpbench_anonymizers.conversion.clustering import principal_axes
from vpbench_anonymizers.conversion.converter import Converter
from vpbench_anonymizers.conversion.voice import PitchRange, intonation, paired, sharpened, speak
from vpbench_anonymizers.conversion.world import LOG_F0, Pitch, World

PRESET = Schedule(batch=16, rate=4e-3)
CHUNK, PASSES = 64, 30
WEIGHTS = "network.safetensors"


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

    def fit(self, training: Training) -> None:
        targets, schedule = training.targets, self.train.over(PRESET)
        network = self.network = self._new_network(len(targets)).to(self.device)
        sample = self.sample(targets)
        axes = principal_axes(sample, COMPONENTS)
        network.axes[:, : axes.shape[1]] = axes / ((sample @ axes).std() + 1e-8)
        examples = [self._examples(target) for target in targets]
        for i, (_, _, rows) in enumerate(examples):
            network.means[i] = rows.float().mean(dim=(0, 1))
            network.ranges[i] = torch.tensor(astuple(PitchRange.of(rows.float().cpu().numpy())))

        def losses(rng: np.random.Generator) -> Mapping[str, Tensor]:
            drawn = rng.integers(len(targets), size=schedule.batch).tolist()
            chunks = [_chunk(examples[i], rng) for i in drawn]
            components, contour, rows = (torch.stack(c).float() for c in zip(*chunks, strict=True))
            return network.losses(components, contour, torch.tensor(drawn).to(self.device), rows)

        steps = schedule.steps_for(sum(len(rows) for *_, rows in examples) / CHUNK, PASSES)
        optimiser = torch.optim.AdamW(
            network.parameters(), schedule.rate, (0.9, 0.98), weight_decay=0.05, fused=True
        )
        take_steps(network, [optimiser], losses, steps, training, self.device)
        speakers = json.dumps([target.speaker for target in targets])
        save_weights(training.folder / WEIGHTS, network, speakers=speakers)

    def load(self, folder: Path) -> None:
        self.speakers: list[str] = json.loads(read_about(folder / WEIGHTS)["speakers"])
        self.network = self._new_network(len(self.speakers))
        load_weights(folder / WEIGHTS, self.network, self.device)

    def anonymize(self, clip: Clip) -> Audio:
        assert clip.target
        network, target = self.network, self.speakers.index(clip.target.speaker)
        components = self.frames(clip) @ network.axes
        contour = intonation(clip.features(self.pitch), len(components))
        inputs = components, components.new_tensor(contour), torch.tensor(target).to(self.device)
        rows = network(*(each[None] for each in inputs))[0].cpu().numpy()
        rows = sharpened(rows, network.means[target].cpu().numpy())
        rows[..., LOG_F0] = PitchRange(*network.ranges[target].tolist()).restore(contour)
        return speak(rows)

    def _new_network(self, targets: int) -> Network:
        inputs = frames_width(self.model) * len(self.content.layers)
        return Network(inputs, self.codes, targets, self.width)

    def _examples(self, target: Target) -> Sequence[Tensor]:
        """Its components, intonation and WORLD rows, frame by frame."""
        parts = []
        for clip in self.speech_of(target):
            components, rows = self.frames(clip) @ self.network.axes, clip.features(self.world)
            acoustic = intonation(rows, len(components)), paired(rows, len(components))
            parts.append((components, *map(components.new_tensor, acoustic)))
        return [torch.cat(each).half() for each in zip(*parts, strict=True)]


def _chunk(examples: Sequence[Tensor], rng: np.random.Generator) -> list[Tensor]:
    start = int(rng.integers(len(examples[0]) - CHUNK))
    return [each[start : start + CHUNK] for each in examples]
