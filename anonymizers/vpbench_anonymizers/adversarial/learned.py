"""The base of anonymizers that perturb speech with a trained network, called the generator."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from pydantic import Field, TypeAdapter
from torch import Tensor, nn

from vpbench import Anonymizer, CostHint, Data, Purifier, Training
from vpbench.models import load_state, load_weights, read_about, save_weights
from vpbench.training import Schedule, speaker_fingerprint
from vpbench_anonymizers.adversarial.surrogates import Embeddings, Encoders, SurrogateEncoders
from vpbench_anonymizers.adversarial.training import PASSES

#: Below this many parameters threads gain little, and several trainings run side by side instead.
PARALLEL_FROM = 3_000_000

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class GeneratorMetadata:
    """The description that is stored in a generator's file, as JSON with these keys.

    Attributes:
        method: the name of the anonymizer that trained it.
        shape: the options that are needed to build its network.
        marks: the fingerprints of the encoders and speakers that it was trained with.
        differences: how it differs from the published method.
    """

    method: str
    shape: dict[str, int | float | str]
    marks: list[str]
    differences: list[str]


@dataclass
class LearnedPerturbation(Anonymizer, Generic[Network]):
    """An anonymizer that trains a generator, or loads one from a file.

    With `weights` alone it is ready. With `train` too, training starts from those weights. A
    subclass defines `network`, `optimise` and `anonymize`, and sets the attributes below.

    Attributes:
        method: its name, which is stored in the generator's file.
        preset: the defaults of its `train` option.
        published: the options that its file records, with their published values.
        newer_options: those of them that an older file may lack. It then has the published value.
    """

    encoder: Encoders | None = None
    weights: Path | None = None
    train: Schedule | None = None
    purifiers: Sequence[Purifier] = ()
    seed: Annotated[int, Field(ge=0, lt=2**31)] = field(default=0, kw_only=True)

    exports = "generator.safetensors"
    method: ClassVar[str]
    preset: ClassVar[Schedule]
    published: ClassVar[Mapping[str, int | float | str]]
    newer_options: ClassVar[tuple[str, ...]] = ()

    def network(self) -> Network:
        """Returns a new, untrained generator, built with the options in `self.shape`."""
        raise NotImplementedError

    def optimise(self, network: Network, training: Training) -> None:
        """Trains `network` in place."""
        raise NotImplementedError

    def differences(self) -> list[str]:
        """Returns the ways in which these options depart from the published method."""
        found = []
        for name, published in self.published.items():
            if self.shape[name] != published:
                found.append(f"{name} {self.shape[name]} in place of {published}")
        if self.learns and len(self.surrogates.encoders) > 1:
            found.append("trained against several encoders")
        if self.purifiers:
            found.append("purifiers in its training")
        return found

    def __post_init__(self) -> None:
        self.surrogates = SurrogateEncoders(self.encoder)
        self.schedule = (self.train or Schedule()).over(self.preset)
        if self.learns and not self.encoder:
            raise ValueError("give `encoder` to train against, or the `weights` of a trained one")
        if self.purifiers and not self.learns:
            raise ValueError("`purifiers` act in training only; add `train`, or leave them out")
        self.stored = self._read_metadata(self.weights) if self.weights else None
        self.shape: dict[str, Any] = {
            **self.published,
            **(self.stored.shape if self.stored else {}),
        }
        for name in self.published:
            given = getattr(self, name)
            if given is None:
                continue
            if self.stored and given != self.shape[name]:
                raise ValueError(f"{name} is {given}, but {self.weights} has {self.shape[name]}")
            self.shape[name] = given
        earlier = self.stored.differences if self.stored else []
        self.all_differences = list(dict.fromkeys([*self.differences(), *earlier]))
        self.variant = ", ".join(self.all_differences)

    @property
    def learns(self) -> bool:
        return self.weights is None or self.train is not None

    @property
    def parallel_fit(self) -> bool:
        size = sum(parameter.numel() for parameter in self._empty_network().parameters())
        return size > PARALLEL_FROM

    @property
    def fingerprints(self) -> Sequence[str]:
        return self.stored.marks if self.stored else ()

    def check(self, data: Data) -> Sequence[str]:
        errors = self._weight_errors(self.weights) if self.weights else []
        if self.learns:
            speakers = {utterance.speaker for utterance in data.fit}
            if len(speakers) == 1:  # with none, the runner reports the missing set
                errors.append("it needs the speech of at least two speakers to train on")
            errors += self.surrogates.errors()
        return errors

    def cost_of(self, forward: float, own_losses: float, chunk_seconds: float) -> CostHint:
        """Returns a hint from the times of the network and its losses, for a second of speech."""
        step = 3 * forward + own_losses + 1.4 * self.surrogates.gradient_seconds()
        if self.schedule.steps is None:
            return CostHint(per_second=forward, fit_per_second=PASSES * step, fit_fixed=0)
        speech = self.schedule.steps * self.schedule.batch * chunk_seconds
        return CostHint(per_second=forward, fit_per_second=0, fit_fixed=speech * step)

    def fit(self, training: Training) -> None:
        training = replace(training, seed=training.seed ^ self.seed)
        torch.manual_seed(training.seed)
        network = self.network().to(self.device)
        if self.weights:
            load_weights(self.weights, network, self.device).requires_grad_(True)
        self.optimise(network, training)
        fingerprints = set(self.fingerprints)
        for encoder in self.surrogates.encoders:
            fingerprints.update(encoder.fingerprints)
        for clip in training.clips:
            fingerprints.add(speaker_fingerprint(clip.utterance.speaker))
        metadata = GeneratorMetadata(
            self.method, self.shape, sorted(fingerprints), self.all_differences
        )
        save_weights(training.folder / self.exports, network, generator=json.dumps(vars(metadata)))

    def load(self, folder: Path) -> None:
        self.weights = folder / self.exports

    @cached_property
    def generator(self) -> Network:
        """The trained network."""
        assert self.weights
        network = self.network()
        load_weights(self.weights, network, self.device)
        return network

    def embeddings(
        self, original: Tensor, perturbed: Tensor, rng: np.random.Generator
    ) -> tuple[Embeddings, Embeddings]:
        """Returns the embeddings of both batches, as an attacker would get them.

        If there are purifiers, half of the calls put both batches through one of them first.
        """
        if self.purifiers and rng.random() < 0.5:
            purifier = self.purifiers[int(rng.integers(len(self.purifiers)))]
            original = purifier.purify_tensor(original, rng)
            perturbed = purifier.purify_tensor(perturbed, rng)
        with torch.no_grad():
            before = self.surrogates.embed(original)
        return before, self.surrogates.embed(perturbed)

    def _empty_network(self) -> Network:
        """Returns a network that has the shapes of its weights, and no memory for them."""
        with torch.device("meta"):
            return self.network()

    def _read_metadata(self, file: Path) -> GeneratorMetadata:
        text = read_about(file).get("generator", "")
        try:
            metadata = TypeAdapter(GeneratorMetadata).validate_json(text)
        except ValueError:
            raise ValueError(f"{file} holds no generator") from None
        if metadata.method != self.method:
            raise ValueError(f"{file} holds a {metadata.method} generator, not a {self.method} one")
        if unknown := metadata.shape.keys() - self.published.keys():
            raise ValueError(f"{file} has the option {min(unknown)!r}, which this vpbench lacks")
        if missing := self.published.keys() - metadata.shape.keys() - set(self.newer_options):
            raise ValueError(f"{file} does not record its {min(missing)!r}")
        return metadata

    def _weight_errors(self, file: Path) -> list[str]:
        arrays = load_state(file)
        found = {name: array.shape for name, array in arrays.items()}
        expected = self._empty_network().state_dict()
        needed = {name: tuple(value.shape) for name, value in expected.items()}
        for name in needed | found:
            has, needs = found.get(name), needed.get(name)
            if has != needs:
                return [f"{file} has the shape {has} for {name}, not {needs}"]
        if not all(np.isfinite(array).all() for array in arrays.values()):
            return [f"{file} holds NaN or infinite weights"]
        return []
