"""The batch-mean anonymizer: its three losses, and how it is trained."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from vpbench import Audio, Clip, CostHint, Training
from vpbench.training import Muon, Schedule, data_parallel, gather_rows, mean_over_ranks, rank_share
from vpbench_anonymizers.adversarial.learned import LearnedPerturbation
from vpbench_anonymizers.adversarial.pieces import in_pieces
from vpbench_anonymizers.adversarial.surrogates import Embeddings, similarity
from vpbench_anonymizers.adversarial.training import train
from vpbench_anonymizers.batch_mean.generator import Generator
from vpbench_anonymizers.batch_mean.loudness import perceptual_loss

#: Longer speech goes through in pieces, and training sees the positions of this much.
LONGEST_SECONDS = 6
PERCEPTUAL_SCALE = 0.08
MATRIX_RATE, OUTPUT_RATE = 17, 30  # times train.rate

Weight = Annotated[float, Field(ge=0)]


@dataclass
class BatchMean(LearnedPerturbation[Generator]):
    """A Conformer that perturbs speech towards one shared pseudo-speaker (Chen et al. 2025).

    encoder: an entry of `encoders` to train against, or a list of them.
    weights: a trained generator's file. With `train` too, training goes on from it.
    train: keys that differ from the default: steps for ten passes, batch 64, rate 3e-3.
    purifiers: half the steps of the training put the speech through one of these.
    blocks: how many Conformer blocks. By default 6, or what `weights` has.
    hidden: the width of the feed-forward branches. By default 1024, or what `weights` has.
    strength: the perturbation's deviation over the bins. By default 0.02, or what `weights` has.
    pseudo_speakers: by default 1, or what `weights` has. With more, each utterance draws one.
    dropout: of each branch.
    chunk_seconds: of each utterance in a batch.
    perceptual_weight: of the loss that keeps the sound.
    angular_weight: of the loss that moves each embedding away from its original.
    batch_mean_weight: of the loss that pulls a batch's embeddings together. 0 is the ablation.
    seed: another one gives another training, against the same encoder.
    """

    blocks: Annotated[int, Field(ge=1, le=24)] | None = None
    hidden: Annotated[int, Field(ge=1, le=8192)] | None = None
    strength: Annotated[float, Field(gt=0, le=1)] | None = None
    pseudo_speakers: Annotated[int, Field(ge=1, le=1000)] | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    chunk_seconds: Annotated[float, Field(ge=0.5, le=LONGEST_SECONDS)] = 2.0
    perceptual_weight: Weight = 0.5
    angular_weight: Weight = 0.15
    batch_mean_weight: Weight = 0.35

    revision = 1
    method = "batch-mean"
    preset = Schedule(batch=64, rate=3e-3)
    published = {"blocks": 6, "hidden": 1024, "strength": 0.02, "pseudo_speakers": 1}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        self.pseudo_count: int = self.shape["pseudo_speakers"]
        if self.learns and self.pseudo_count > 1 and self.schedule.batch % 2:
            raise ValueError("with several pseudo_speakers, train.batch must be even")

    @property
    def supports_ddp(self) -> bool:
        return True

    def differences(self) -> list[str]:
        found = ["our own perceptual loss", *super().differences()]
        for name in ("perceptual_weight", "angular_weight", "batch_mean_weight"):
            weight, published = getattr(self, name), getattr(BatchMean, name)
            if self.learns and weight != published:
                found.append(f"{name} {weight:g} in place of {published}")
        return found

    def cost_hint(self) -> CostHint:
        forward = 0.004 + self.shape["blocks"] * (0.0016 + 3.4e-6 * self.shape["hidden"])
        return self.cost_of(forward, own_losses=0.012, chunk_seconds=self.chunk_seconds)

    def network(self) -> Generator:
        return Generator(dropout=self.dropout, **self.shape)

    def loss(self, perceptual: Tensor, angular: Tensor, batch_mean: Tensor) -> Tensor:
        """Returns the weighted sum to minimise. `angular` and `batch_mean` are mean cosines."""
        return (
            self.perceptual_weight * perceptual
            + self.angular_weight * angular
            - self.batch_mean_weight * batch_mean
        )

    def optimise(self, network: Generator, training: Training) -> None:
        def losses(audio: Tensor, rng: np.random.Generator) -> dict[str, Tensor]:
            batch = len(audio)
            latest = round(100 * (LONGEST_SECONDS - self.chunk_seconds))  # in frames
            first_frames = torch.from_numpy(rng.integers(0, latest + 1, (batch, 1)))
            # One pseudo-speaker for the whole batch, or else one for each half.
            drawn = torch.from_numpy(rng.permutation(self.pseudo_count)[:2])
            pseudo_speakers = drawn.repeat_interleave(batch // len(drawn))[:, None]

            # Each process perturbs its share of the batch, and the losses see all the shares.
            share, device = rank_share(batch), audio.device
            original = audio[share]
            perturbed = generator(
                original, first_frames[share].to(device), pseudo_speakers[share].to(device)
            )
            before, after = self.embeddings(original, perturbed, rng)
            before = [gather_rows(rows, batch) for rows in before]
            after = [gather_rows(rows, batch) for rows in after]
            perceptual = mean_over_ranks(perceptual_loss(original, perturbed), batch)
            terms = {
                "perceptual": PERCEPTUAL_SCALE * perceptual,
                "angular": similarity(before, after).mean(),
                "batch_mean": two_means(after) if self.pseudo_count > 1 else batch_mean(after),
            }
            return {"loss": self.loss(**terms), **terms}

        optimisers = _optimisers(network, self.schedule.rate)
        seconds = self.chunk_seconds
        with data_parallel(network, self.device) as generator:
            train(network, optimisers, losses, self.schedule, seconds, training, self.device)

    @torch.no_grad()
    def anonymize(self, clip: Clip) -> Audio:
        perturb = partial(self.generator, pseudo_speaker=int(clip.rng.integers(self.pseudo_count)))
        return in_pieces(perturb, clip.audio, LONGEST_SECONDS, self.device)


def batch_mean(embeddings: Embeddings) -> Tensor:
    """Returns the mean cosine of a batch's embeddings with their own mean."""
    return similarity(embeddings, _means(embeddings)).mean()


def two_means(embeddings: Embeddings) -> Tensor:
    """Returns `batch_mean` for a pseudo-speaker in each half, and rewards their distance."""
    first, second = zip(*(batch.chunk(2) for batch in embeddings), strict=True)
    alike = similarity(_means(first), _means(second))[0]
    return (batch_mean(first) + batch_mean(second) - alike) / 2


def _means(embeddings: Embeddings) -> Embeddings:
    return [batch.mean(dim=0, keepdim=True) for batch in embeddings]


def _optimisers(network: Generator, rate: float) -> list[torch.optim.Optimizer]:
    """Returns Muon for the weight matrices, and Adam for the last layer and all the rest.

    The last layer learns fastest: it must outweigh the input, which is 16 times a magnitude.
    """
    last = set(network.last_layer.parameters())
    matrices = [p for p in network.parameters() if p.ndim == 2 and p not in last]
    others = [p for p in network.parameters() if p.ndim != 2 and p not in last]
    adam = torch.optim.Adam(others, rate, betas=(0.9, 0.98))
    adam.add_param_group({"params": network.last_layer.parameters(), "lr": OUTPUT_RATE * rate})
    return [adam, Muon(matrices, {"lr": MATRIX_RATE * rate})]
