"""The base of anonymizers that are a trained network: its file, its checks and its opponents."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from vpbench import Anonymizer, Data, Purifier, Training
from vpbench.data.utterance import genders
from vpbench.models import load_state, load_weights, read_about, save_weights
from vpbench.training import Schedule, speaker_fingerprint
from vpbench_anonymizers.adversarial.opponents import Embeddings, OneOrMore, Opponents

#: Below this many parameters threads gain little, and several trainings run side by side instead.
PARALLEL_FROM = 3_000_000

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class About:
    """What a generator's file says of itself. `marks` are of its opponents and speakers."""

    method: str
    shape: dict[str, int | float]
    marks: list[str]
    differences: list[str]


@dataclass
class LearnedPerturbation(Anonymizer, Generic[Network]):
    """With `weights` alone it is ready. With `train` too, training starts from them."""

    encoder: OneOrMore | None = None
    weights: Path | None = None
    train: Schedule | None = None
    purifiers: Sequence[Purifier] = ()

    exports = "generator.safetensors"
    method: ClassVar[str]
    preset: ClassVar[Schedule]
    #: The options that its file records, with their published values.
    published: ClassVar[Mapping[str, int | float]]

    def network(self) -> Network:
        """A new one, of `self.shape`."""
        raise NotImplementedError

    def optimise(self, network: Network, training: Training) -> None:
        raise NotImplementedError

    def differences(self) -> list[str]:
        """From the published method."""
        sizes = ((name, self.shape[name], value) for name, value in self.published.items())
        found = [
            f"{name} {ours} in place of {value}" for name, ours, value in sizes if ours != value
        ]
        if self.learns and len(self.opponents.encoders) > 1:
            found.append("trained against several encoders")
        return found + ["purifiers in its training"] * bool(self.purifiers)

    def __post_init__(self) -> None:
        self.opponents = Opponents(self.encoder)
        self.schedule = (self.train or Schedule()).over(self.preset)
        if self.learns and not self.encoder:
            raise ValueError("give `encoder` to train against, or the `weights` of a trained one")
        if self.purifiers and not self.learns:
            raise ValueError("`purifiers` act in training only; add `train`, or leave them out")
        self.stored = self._read(self.weights) if self.weights else None
        self.shape: dict[str, Any] = dict(self.stored.shape if self.stored else self.published)
        for name in self.published:
            if (given := getattr(self, name)) is None:
                continue
            if self.stored and given != self.shape[name]:
                raise ValueError(f"{name} is {given}, but {self.weights} has {self.shape[name]}")
            self.shape[name] = given
        earlier = self.stored.differences if self.stored else []
        self.departures = list(dict.fromkeys([*self.differences(), *earlier]))
        self.variant = ", ".join(self.departures)

    @property
    def learns(self) -> bool:
        return self.weights is None or self.train is not None

    @property
    def parallel_fit(self) -> bool:
        return sum(parameter.numel() for parameter in self._blank().parameters()) > PARALLEL_FROM

    @property
    def fingerprints(self) -> Sequence[str]:
        return self.stored.marks if self.stored else ()

    def check(self, data: Data) -> Sequence[str]:
        errors = self._misfit(self.weights) if self.weights else []
        if self.learns and data.fit and len(genders(data.fit)) < 2:
            errors.append("it needs the speech of at least two speakers to train on")
        return errors + (self.opponents.errors() if self.learns else [])

    def fit(self, training: Training) -> None:
        torch.manual_seed(training.seed)
        network = self.network().to(self.device)
        if self.weights:
            load_weights(self.weights, network, self.device).requires_grad_(True)
        self.optimise(network, training)
        fingerprints = {
            *self.fingerprints,
            *(m for encoder in self.opponents.encoders for m in encoder.fingerprints),
        }
        fingerprints |= {speaker_fingerprint(clip.utterance.speaker) for clip in training.clips}
        about = json.dumps(
            vars(About(self.method, self.shape, sorted(fingerprints), self.departures))
        )
        save_weights(training.folder / self.exports, network, generator=about)

    def load(self, folder: Path) -> None:
        self.weights = folder / self.exports

    @cached_property
    def generator(self) -> Network:
        assert self.weights
        network = self.network()
        load_weights(self.weights, network, self.device)
        return network

    def embeddings(
        self, original: Tensor, perturbed: Tensor, rng: np.random.Generator
    ) -> tuple[Embeddings, Embeddings]:
        """Of both, as an attacker would get them. Half the steps draw one of the purifiers."""
        if self.purifiers and rng.random() < 0.5:
            purifier = self.purifiers[int(rng.integers(len(self.purifiers)))]
            original, perturbed = (purifier.purify_tensor(x, rng) for x in (original, perturbed))
        with torch.no_grad():
            before = self.opponents.embed(original)
        return before, self.opponents.embed(perturbed)

    def _blank(self) -> Network:
        with torch.device("meta"):
            return self.network()

    def _read(self, file: Path) -> About:
        text = read_about(file).get("generator", "")
        try:
            about = TypeAdapter(About).validate_json(text)
        except ValueError:
            raise ValueError(f"{file} holds no generator") from None
        if about.method != self.method or about.shape.keys() != self.published.keys():
            raise ValueError(f"{file} holds a {about.method} generator, not a {self.method} one")
        return about

    def _misfit(self, file: Path) -> list[str]:
        arrays = load_state(file)
        found = {name: array.shape for name, array in arrays.items()}
        needed = {name: tuple(value.shape) for name, value in self._blank().state_dict().items()}
        for name in (name for name in needed | found if needed.get(name) != found.get(name)):
            return [f"{file} has the shape {found.get(name)} for {name}, not {needed.get(name)}"]
        if not all(np.isfinite(array).all() for array in arrays.values()):
            return [f"{file} holds NaN or infinite weights"]
        return []
