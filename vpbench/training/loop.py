"""Trains a network to tell source speakers apart, with or without a head for the targets.

A head is a classifier on the embedding. Its validation error rate (VER) is the percentage of
held-out chunks for which its first guess is wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vpbench.plugins.inputs import Clip, Training
from vpbench.training import ranks
from vpbench.training.checkpoint import Checkpoint
from vpbench.training.chunks import Chunker, Chunks, validation_ids
from vpbench.training.errors import TrainingError
from vpbench.training.heads import MarginHead, reverse_gradient
from vpbench.training.probe import probe_errors, target_chance, target_of
from vpbench.training.recipe import Objective, Recipe
from vpbench.training.validation import save_errors

LARGEST_GRADIENT = 5.0
# A head that lags behind the encoder is fooled, and the targets stay in the embedding.
TARGET_HEAD = {"lr": 0.03, "betas": (0.5, 0.99)}
MOST_PROBE_CLIPS = 5000
LABELS: dict[str, Callable[[Clip], str]] = {
    "source": lambda clip: clip.utterance.speaker,
    "target": target_of,
}


@dataclass
class Position:
    """How far a training is. Checkpoints store these fields by name.

    Attributes:
        step: the steps taken, over all epochs.
        first_loss: the source head's loss in the very first step.
        losses: the source head's loss in each step of the current epoch.
        log: a row for each finished epoch.
        best: the weights to keep, if the recipe keeps the best epoch.
        wrong: each head's errors on the validation chunks, in the epoch that is kept.
    """

    step: int = 0
    first_loss: float = 0.0
    losses: list[float] = field(default_factory=list)
    log: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    wrong: dict[str, list[bool]] = field(default_factory=dict)


class Trainer:
    """One training of a speaker encoder, in epochs with a validation after each.

    The network maps a batch of what `chunker` cuts to a batch of embeddings.
    """

    def __init__(
        self,
        network: nn.Module,
        chunker: Chunker,
        recipe: Recipe,
        objective: Objective,
        training: Training,
        device: str,
    ) -> None:
        self.network = network.to(device)
        self.recipe = recipe
        self.objective = objective
        self.training = training
        self.device = device

        held = validation_ids((clip.utterance for clip in training.clips), recipe.validation)
        train_clips = [clip for clip in training.clips if clip.utterance.id not in held]
        validation_clips = [clip for clip in training.clips if clip.utterance.id in held]
        self.train = Chunks(train_clips, chunker, recipe, device)
        self.validation = Chunks(validation_clips, chunker, recipe, device)

        example, _ = self._embed(replace(self.train, clips=train_clips[:1]))
        self.classes: dict[str, dict[str, int]] = {}
        self.heads: dict[str, MarginHead] = {}
        names = ["source", "target"] if objective.target_head else ["source"]
        for i, name in enumerate(names):
            labels = sorted({LABELS[name](clip) for clip in training.clips})
            self.classes[name] = {label: index for index, label in enumerate(labels)}
            # Each head has its own seed, so that the second changes nothing of the first.
            self.heads[name] = MarginHead(
                example.shape[1], len(labels), recipe.margin, recipe.scale, training.seed + i
            ).to(device)

        self.source_parameters = _trainable(network) + _trainable(self.heads["source"])
        self.target_parameters = _trainable(self.heads["target"]) if objective.target_head else []
        self.optimiser = torch.optim.Adam(self.source_parameters, weight_decay=recipe.decay)
        self.optimiser.add_param_group({"params": self.target_parameters, **TARGET_HEAD})
        self.target_chance = target_chance(training.clips) if objective.target_head else 0.0
        self.largest_at_start = self._largest_weight()
        self.half = _half_precision(device)
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.half == torch.float16)

    def run(self) -> None:
        """Trains the network in place, from its checkpoint if there is one."""
        parts = {"network": self.network, "optimiser": self.optimiser, "scaler": self.scaler}
        checkpoint = Checkpoint(self.training.scratch, parts | self.heads, self.device)
        at = Position(**checkpoint.restore())
        with ranks.data_parallel(self.network, self.device) as network:
            self._train(network, at, checkpoint)
        if at.best:
            self.network.load_state_dict(at.best)
        embeddings, clips = self._embed(self.validation)
        self._check_result(at, embeddings)
        self._report(at, embeddings, clips)

    def _train(self, network: nn.Module, at: Position, checkpoint: Checkpoint) -> None:
        per_epoch, epochs = self.train.steps, self.recipe.epochs
        for epoch in range(len(at.log) + 1, epochs + 1):
            weight = self.objective.weight_at(epoch, epochs)
            self.network.train()
            for inputs, clips in self.train.shuffled(self.training.seed, epoch, len(at.losses)):
                rate = self.recipe.rate_at(at.step, per_epoch * epochs)
                ranks.seed_step(self.training.seed, at.step)
                embeddings = ranks.gather_rows(self._forward(network, inputs), len(clips))
                at.losses.append(self._step(embeddings, clips, rate, weight, epoch))
                at.first_loss = at.first_loss or at.losses[0]
                at.step += 1
                self.training.progress(at.step / (per_epoch * epochs))
                if checkpoint.is_due:
                    checkpoint.save(vars(at))
            self._end_epoch(at, epoch, weight)
            checkpoint.save(vars(at))

    def _end_epoch(self, at: Position, epoch: int, weight: float) -> None:
        wrong = self._validate()
        row = {"epoch": epoch, "loss": sum(at.losses) / len(at.losses), **_rates(wrong)}
        if self.objective.target_head:
            row["reversal"] = weight
        at.log.append(row)
        at.losses = []
        if self._kept(at.log) is row:
            at.wrong = wrong
            if self.recipe.keep == "best":
                at.best = {name: value.clone() for name, value in self.network.state_dict().items()}

    def _step(
        self, embeddings: Tensor, clips: Sequence[Clip], rate: float, weight: float, epoch: int
    ) -> float:
        """Updates the weights on one batch, and returns the source head's loss."""
        loss = source_loss = self.heads["source"].loss(embeddings, self._labels("source", clips))
        if "target" in self.heads:
            head, targets = self.heads["target"], self._labels("target", clips)
            if weight and self.objective.stop_at_chance:
                # Past chance, the encoder gains by encoding targets wrongly, and so more strongly.
                error = 100 * (head(embeddings).argmax(dim=1) != targets).float().mean()
                if error >= self.target_chance:
                    weight = 0.0
            loss = loss + head.loss(reverse_gradient(embeddings, weight), targets)
        if not torch.isfinite(loss):
            raise TrainingError(
                f"the loss diverged to {loss.item()} in epoch {epoch}; lower the rate"
            )
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        # Clipped apart, or the target head's gradient would scale the encoder's.
        nn.utils.clip_grad_norm_(self.source_parameters, LARGEST_GRADIENT)
        if self.target_parameters:
            nn.utils.clip_grad_norm_(self.target_parameters, LARGEST_GRADIENT)
        self.optimiser.param_groups[0]["lr"] = rate
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return source_loss.item()

    def _forward(self, network: nn.Module, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, self.half, enabled=self.half is not None):
            embeddings: Tensor = network(inputs)
        return embeddings.float()

    @torch.no_grad()
    def _embed(self, chunks: Chunks) -> tuple[Tensor, list[Clip]]:
        """The embedding of each evenly spaced chunk, and the clip that it came from."""
        self.network.eval()
        embeddings = []
        clips: list[Clip] = []
        for inputs, batch_clips in chunks.in_order():
            embeddings.append(self.network(inputs))
            clips += batch_clips
        return torch.cat(embeddings), clips

    def _labels(self, head: str, clips: Sequence[Clip]) -> Tensor:
        labels = [LABELS[head](clip) for clip in clips]
        return torch.tensor([self.classes[head][label] for label in labels], device=self.device)

    @torch.no_grad()
    def _validate(self) -> dict[str, list[bool]]:
        """Whether each head's first guess is wrong, for each chunk."""
        embeddings, clips = self._embed(self.validation)
        return {
            f"{name}_ver": (head(embeddings).argmax(dim=1) != self._labels(name, clips)).tolist()
            for name, head in self.heads.items()
        }

    def _largest_weight(self) -> float:
        return max(1.0, *(parameter.abs().max().item() for parameter in self.source_parameters))

    def _kept(self, log: Sequence[dict[str, float]]) -> dict[str, float]:
        """The epoch whose weights stay. With reversal, only one at its full weight can be."""
        if self.recipe.keep == "last":
            return log[-1]
        at_full_weight = [row for row in log if row.get("reversal", 0) == self.objective.weight]
        return min(reversed(at_full_weight or log), key=lambda row: row["source_ver"])

    def _check_result(self, at: Position, embeddings: Tensor) -> None:
        """Fails for a ruined network, whose guessing would pass for privacy."""
        kept = self._kept(at.log)
        if not torch.isfinite(embeddings).all() or kept["loss"] > 1.25 * at.first_loss:
            change = f"from {at.first_loss:.2f} to {kept['loss']:.2f}"
            raise TrainingError(f"the training diverged, with a loss {change}; lower the rate")
        # Normalisation keeps the loss bounded even when the weights have run away.
        if self._largest_weight() > 100 * self.largest_at_start:
            raise TrainingError("the training diverged, with exploding weights; lower the rate")
        if len(embeddings) > 1 and normalize(embeddings, dim=1).std(dim=0).norm() < 1e-3:
            raise TrainingError("the training collapsed: all speech gets the same embedding")

    def _report(self, at: Position, embeddings: Tensor, clips: Sequence[Clip]) -> None:
        """Logs each epoch and a summary, and saves the errors on the validation chunks."""
        for row in at.log:
            self.training.log(**row)
        kept = self._kept(at.log)
        summary = {name: value for name, value in kept.items() if name.endswith("_ver")}
        summary |= {"kept_epoch": kept["epoch"], "validation_chunks": len(clips)}
        summary["source_ver_chance"] = 100 * (1 - 1 / len(self.classes["source"]))
        if self.objective.target_head:
            sample = self.train.clips[:: 1 + len(self.train.clips) // MOST_PROBE_CLIPS]
            known, known_clips = self._embed(replace(self.train, clips=sample))
            summary["target_ver_chance"] = self.target_chance
            at.wrong["target_probe_ver"] = probe_errors(
                known.cpu().numpy(), known_clips, embeddings.cpu().numpy(), clips
            )
        self.training.log(**summary | _rates(at.wrong))
        save_errors(self.training.folder, [clip.utterance.id for clip in clips], at.wrong)


def _trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _rates(wrong: dict[str, list[bool]]) -> dict[str, float]:
    return {name: 100 * sum(each) / len(each) for name, each in wrong.items()}


def _half_precision(device: str) -> torch.dtype | None:
    if device == "cpu":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
