"""The V-Cloak anonymizer: its losses, its training, and the tiling of long audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import mse_loss

from vpbench import SAMPLE_RATE, Audio, Clip, CostHint, Data, Training
from vpbench.models import FrameModel, FramesModel, frames_errors
from vpbench.training import Schedule, data_parallel, mean_over_ranks, rank_share
from vpbench_anonymizers.adversarial.learned import LearnedPerturbation
from vpbench_anonymizers.adversarial.surrogates import similarity
from vpbench_anonymizers.adversarial.training import steps_for, train
from vpbench_anonymizers.v_cloak.masking import masking_loss
from vpbench_anonymizers.v_cloak.wave_u_net import (
    CONTEXT,
    SAMPLES_IN,
    SAMPLES_OUT,
    Prediction,
    WaveUNet,
    centre,
)

PEAK = 0.55  # the network hears speech scaled to this
SECONDS = SAMPLES_IN / SAMPLE_RATE
WARM_UP_STEPS, WARM_UP_RATE = 400, 0.08  # the rate is divided by the width


@dataclass
class VCloak(LearnedPerturbation[WaveUNet]):
    """A Wave-U-Net that perturbs the waveform in one pass (Deng et al. 2023).

    encoder: an entry of `encoders` to train against, or a list of them.
    weights: a trained generator's file. With `train` too, training goes on from it.
    train: keys that differ from the default: steps for ten passes, batch 48, rate 4e-4.
    purifiers: half the steps of the training put the speech through one of these.
    width: of the first level, a multiple of 8. By default 32, or what `weights` has.
    epsilon: the most that a sample changes.
    recogniser: the wav2vec 2.0 or Whisper model whose frames should stay as they were.
    layer: which of its blocks gives those frames.
    predicts: audio as published, or perturbation, which suits a small network. By default
        audio, or what `weights` has.
    recogniser_weight: multiplies the loss on those frames, whose scale depends on the model.
    highpass: the frequency in Hz of a high-pass on the perturbation, since attackers would filter
        out a rumble. By default 0, for none, or what `weights` has.
    seed: another one gives another training, against the same encoder.
    """

    width: Annotated[int, Field(ge=8, le=128, multiple_of=8)] | None = None
    epsilon: Annotated[float, Field(gt=0, le=1)] = 0.1
    recogniser: FramesModel = Path("openai/whisper-base")
    layer: Annotated[int, Field(ge=0)] = 4
    predicts: Prediction | None = None
    recogniser_weight: Annotated[float, Field(ge=0)] = 1.0
    highpass: Annotated[int, Field(ge=0, le=1000)] | None = None

    revision = 1
    method = "v-cloak"
    preset = Schedule(batch=48, rate=4e-4)
    published = {"width": 32, "predicts": "audio", "highpass": 0}  # noqa: RUF012
    newer_options = ("predicts", "highpass")

    @property
    def supports_ddp(self) -> bool:
        return True

    def differences(self) -> list[str]:
        found = ["another recogniser than DeepSpeech in its loss", *super().differences()]
        if self.learns and self.recogniser_weight != 1:
            found.append(f"recogniser_weight {self.recogniser_weight:g} in place of 1")
        return found

    def check(self, data: Data) -> Sequence[str]:
        errors = list(super().check(data))
        if self.learns:  # only the training uses the recogniser
            errors += frames_errors(self.recogniser, [self.layer])
        return errors

    def cost_hint(self) -> CostHint:
        forward = 0.008 + 0.03 * (self.shape["width"] / 32) ** 2
        return self.cost_of(forward, own_losses=0.02 + 0.02 * self.layer, chunk_seconds=SECONDS)

    def network(self) -> WaveUNet:
        return WaveUNet(**self.shape)

    def optimise(self, network: WaveUNet, training: Training) -> None:
        recogniser = FrameModel(self.recogniser, [self.layer]).to(self.device)

        def losses(audio: Tensor, rng: np.random.Generator) -> dict[str, Tensor]:
            batch = len(audio)
            audio, epsilon = (rows[rank_share(batch)] for rows in _inputs(audio, rng))
            original, delta = centre(audio, SAMPLES_OUT), generator(audio, epsilon)
            own = {
                "speaker": similarity(*self.embeddings(original, original + delta, rng)).mean(),
                "norm": delta.norm(dim=1).mean(),
                "recogniser": mse_loss(recogniser(original + delta), recogniser(original)),
                "masking": masking_loss(original, delta),
            }
            terms = {name: mean_over_ranks(value, batch) for name, value in own.items()}
            return {"loss": total_loss(**terms, recogniser_weight=self.recogniser_weight), **terms}

        if not self.weights and network.predicts == "audio":
            self._warm_up(network, training)
        adam = torch.optim.Adam(network.parameters(), self.schedule.rate, betas=(0.5, 0.999))
        with data_parallel(network, self.device) as generator:
            train(network, [adam], losses, self.schedule, SECONDS, training, self.device)

    def _warm_up(self, network: WaveUNet, training: Training) -> None:
        """Teaches a new network to give back its input, since a clipped sample has no gradient."""

        def losses(audio: Tensor, rng: np.random.Generator) -> dict[str, Tensor]:
            return {"loss": network.unclipped(*_inputs(audio, rng)).norm(dim=1).mean()}

        steps = min(steps_for(self.schedule, training.clips, SECONDS), WARM_UP_STEPS)
        schedule = Schedule(steps=steps, batch=2)
        scratch = training.scratch / "warm"
        unlogged = Training(training.clips, training.folder, scratch, training.seed)
        adam = torch.optim.Adam(network.parameters(), WARM_UP_RATE / self.shape["width"])
        train(network, [adam], losses, schedule, SECONDS, unlogged, self.device)

    @torch.no_grad()
    def anonymize(self, clip: Clip) -> Audio:
        audio = clip.audio
        scale = float(np.abs(audio).max()) / PEAK
        if not scale:
            return audio
        padded = np.pad(audio / scale, (CONTEXT, SAMPLES_IN))
        epsilon = torch.tensor([[float(self.epsilon)]], device=self.device)
        for start in range(0, len(audio), SAMPLES_OUT):
            tile = torch.from_numpy(padded[None, start : start + SAMPLES_IN]).to(self.device)
            delta = (scale * self.generator(tile, epsilon)).clamp(-epsilon, epsilon)
            audio[start : start + SAMPLES_OUT] += delta[0, : len(audio) - start].cpu().numpy()
        return audio


def _inputs(audio: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Returns each chunk scaled to PEAK, and a random epsilon for it."""
    epsilon = rng.normal(0.0755, 0.0745, (len(audio), 1)).clip(0.001, 0.15)
    peaks = audio.abs().amax(dim=1, keepdim=True).clamp(min=1e-4)
    return audio * PEAK / peaks, audio.new_tensor(epsilon)


def total_loss(
    speaker: Tensor, norm: Tensor, recogniser: Tensor, masking: Tensor, recogniser_weight: float = 1
) -> Tensor:
    """Returns the weighted sum. Quality counts for more as the mean cosine, `speaker`, falls."""
    if speaker < 0.15:
        for_recogniser, for_masking = 1.0, 1e-4
    elif speaker < 0.3:
        for_recogniser, for_masking = 0.8, 7e-5
    else:
        for_recogniser, for_masking = 0.5, 1e-6
    return (
        20 * (speaker + 0.2).relu()
        + 0.1 * norm
        + recogniser_weight * for_recogniser * recogniser
        + for_masking * masking
    )
