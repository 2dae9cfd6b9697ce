"""Trains a network to tell source speakers apart, with or without a head for the targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vpbench.plugins.inputs import Clip, Training
from vpbench.training import ranks
from vpbench.training.checkpoint import Checkpoint
from vpbench.training.chunks import Chunker, Chunks, validation_ids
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


class TrainingError(RuntimeError):
    pass


@dataclass
class Position:
    """How far a training is. `losses` are the source head's, and `best` the weights to keep.

    `wrong` has each head's errors on the validation chunks, in the epoch that is kept.
    """

    step: int = 0
    first_loss: float = 0.0
    losses: list[float] = field(default_factory=list)
    log: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    wrong: dict[str, list[bool]] = field(default_factory=dict)


class Trainer:
    """`network` maps a batch of what `chunker` cuts to a batch of embeddings."""

    def __init__(
        self,
        network: nn.Module,
        chunker: Chunker,
        recipe: Recipe,
        objective: Objective,
        training: Training,
        device: str,
    ) -> None:
        self.network, self.recipe, self.objective = network.to(device), recipe, objective
        self.training, self.device = training, device
        held = validation_ids((clip.utterance for clip in training.clips), recipe.validation)
        self.train, self.validation = (
            Chunks(
                [c for c in training.clips if (c.utterance.id in held) == side],
                chunker,
                recipe,
                device,
            )
            for side in (False, True)
        )
        size = self._embed(replace(self.train, clips=self.train.clips[:1]))[0].shape[1]
        self.classes = {
            name: {
                label: i for i, label in enumerate(sorted(set(map(LABELS[name], training.clips))))
            }
            for name in ("source", "target")[: 1 + objective.target_head]
        }
        # Each head has its own random stream, so that the second changes nothing of the first.
        self.heads = {
            name: MarginHead(size, len(classes), recipe.margin, recipe.scale, training.seed + i)
            for i, (name, classes) in enumerate(self.classes.items())
        }
        parameters = {
            name: [p for p in module.to(device).parameters() if p.requires_grad]
            for name, module in {"network": network, **self.heads}.items()
        }
        # Clipped apart, or the target head's gradient would scale the encoder's.
        self.groups = [parameters["network"] + parameters["source"], parameters.get("target", [])]
        self.optimiser = torch.optim.Adam(self.groups[0], weight_decay=recipe.decay)
        self.optimiser.add_param_group({"params": self.groups[1], **TARGET_HEAD})
        self.target_chance = target_chance(training.clips) if objective.target_head else 0.0
        self.largest_at_start = self._largest_weight()
        self.half = _half_precision(device)
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.half == torch.float16)

    def run(self) -> None:
        parts = {"network": self.network, "optimiser": self.optimiser, "scaler": self.scaler}
        checkpoint = Checkpoint(self.training.scratch, parts | self.heads, self.device)
        at = Position(**checkpoint.restore())
        with ranks.data_parallel(self.network, self.device) as network:
            self._train(network, at, checkpoint)
        if at.best:
            self.network.load_state_dict(at.best)
        self._finish(at)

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
            wrong = self._validate()
            row = {"epoch": epoch, "loss": sum(at.losses) / len(at.losses), **_rates(wrong)}
            at.log.append(row | ({"reversal": weight} if self.objective.target_head else {}))
            at.losses = []
            if self._kept(at.log) is at.log[-1]:
                at.wrong = wrong
                if self.recipe.keep == "best":
                    at.best = {n: value.clone() for n, value in self.network.state_dict().items()}
            checkpoint.save(vars(at))

    def _step(
        self, embeddings: Tensor, clips: Sequence[Clip], rate: float, weight: float, epoch: int
    ) -> float:
        loss = source_loss = self.heads["source"].loss(embeddings, self._labels("source", clips))
        if "target" in self.heads:
            head, targets = self.heads["target"], self._labels("target", clips)
            if weight and self.objective.stop_at_chance:
                # Past chance, the encoder gains by encoding targets wrongly, and so more strongly.
                error = 100 * (head(embeddings).argmax(dim=1) != targets).float().mean()
                weight *= bool(error < self.target_chance)
            loss = loss + head.loss(reverse_gradient(embeddings, weight), targets)
        if not torch.isfinite(loss):
            raise TrainingError(
                f"the loss diverged to {loss.item()} in epoch {epoch}; lower the rate"
            )
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        for group in filter(None, self.groups):
            nn.utils.clip_grad_norm_(group, LARGEST_GRADIENT)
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
        self.network.eval()
        batches = [(self.network(inputs), clips) for inputs, clips in chunks.in_order()]
        return torch.cat([e for e, _ in batches]), [clip for _, clips in batches for clip in clips]

    def _labels(self, head: str, clips: Sequence[Clip]) -> Tensor:
        return torch.tensor(
            [self.classes[head][LABELS[head](c)] for c in clips], device=self.device
        )

    @torch.no_grad()
    def _validate(self) -> dict[str, list[bool]]:
        """Whether each head's first guess is wrong, for each chunk."""
        embeddings, clips = self._embed(self.validation)
        return {
            f"{name}_ver": (head(embeddings).argmax(dim=1) != self._labels(name, clips)).tolist()
            for name, head in self.heads.items()
        }

    def _largest_weight(self) -> float:
        return max(1.0, *(parameter.abs().max().item() for parameter in self.groups[0]))

    def _kept(self, log: Sequence[dict[str, float]]) -> dict[str, float]:
        """The epoch whose weights stay. With reversal, only one at its full weight can be."""
        final = [row for row in log if row.get("reversal", 0) == self.objective.weight] or log
        best = min(reversed(final), key=lambda row: row["source_ver"])
        return best if self.recipe.keep == "best" else log[-1]

    def _finish(self, at: Position) -> None:
        """A ruined network scores near 50, which would pass for privacy, so it must not get out."""
        embeddings, clips = self._embed(self.validation)
        kept = self._kept(at.log)
        if not torch.isfinite(embeddings).all() or kept["loss"] > 1.25 * at.first_loss:
            change = f"from {at.first_loss:.2f} to {kept['loss']:.2f}"
            raise TrainingError(f"the training diverged, with a loss {change}; lower the rate")
        # Normalisation keeps the loss bounded even when the weights have run away.
        if self._largest_weight() > 100 * self.largest_at_start:
            raise TrainingError("the training diverged, with exploding weights; lower the rate")
        if len(clips) > 1 and normalize(embeddings, dim=1).std(dim=0).norm() < 1e-3:
            raise TrainingError("the training collapsed: all speech gets the same embedding")
        for row in at.log:
            self.training.log(**row)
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


def _rates(wrong: dict[str, list[bool]]) -> dict[str, float]:
    return {name: 100 * sum(each) / len(each) for name, each in wrong.items()}


def _half_precision(device: str) -> torch.dtype | None:
    if device == "cpu":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
