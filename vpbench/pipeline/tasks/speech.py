"""Shards of utterances, at any point of the pipeline, and the clips that plugins get of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

from vpbench.data.utterance import Utterance, genders
from vpbench.engine.task import Output
from vpbench.files import read_json
from vpbench.keys import Keyed, seed_of
from vpbench.plugins.inputs import Clip, Target
from vpbench.protocol.schema import CONTROL

GROUP_SECONDS, GROUP_UTTERANCES = 150, 32
# A shard is one group, or in a large set up to 32: planning and the file system pay for each task.
MOST_SHARDS, MOST_GROUPS = 400, 32
RECORDS, FEATURES = "records.json", "features.safetensors"


@dataclass(frozen=True)
class Shard(Keyed):
    """The utterances that one task works on."""

    utterances: tuple[Utterance, ...]

    is_plain: ClassVar[bool] = True

    @cached_property
    def seconds(self) -> float:
        return sum(utterance.seconds for utterance in self.utterances)

    def batches(self, size: int, by_length: bool = False) -> Iterator[list[int]]:
        """The positions in each batch. None spans two groups, so none depends on the set's size."""
        for group in _groups(self.utterances):
            order = sorted(group, key=lambda i: self.utterances[i].seconds if by_length else i)
            yield from (order[start : start + size] for start in range(0, len(order), size))


@dataclass(frozen=True)
class Kept(Keyed):
    """Some of a shard's utterances."""

    positions: tuple[int, ...]
    seconds: float = field(compare=False)

    is_plain: ClassVar[bool] = True


@dataclass(frozen=True)
class Speech(Keyed):
    """A shard at one point of the pipeline.

    Attributes:
        audio: the output that holds its changed audio, or None for the original recordings.
        features: the outputs that hold its features, by the identity of the encoder or analysis.
        kept: narrows it to some of the utterances.
        system: the anonymizer that it went through, which the key of `audio` covers.
    """

    shard: Shard
    audio: Output | None = None
    features: Mapping[str, Output] = field(default_factory=dict)
    kept: Kept | None = None
    system: str = field(default=CONTROL, compare=False)

    @property
    def positions(self) -> Sequence[int]:
        return self.kept.positions if self.kept else range(len(self.shard.utterances))

    @property
    def seconds(self) -> float:
        return (self.kept or self.shard).seconds

    def clips(self, role: str, seed: object = None) -> list[Clip]:
        """The clips to hand to a plugin. Each one's `rng` derives from `seed`."""
        records = read_json(self.audio.folder / RECORDS) if self.audio else None
        clips = []
        for i in self.positions:
            utterance = self.shard.utterances[i]
            clip = Clip(
                utterance, role, _seed=seed_of(seed, role, utterance.id), system=self.system
            )
            clip._stored = {key: (f.folder / FEATURES, str(i)) for key, f in self.features.items()}
            if self.audio and records:
                clip._path = self.audio.folder / f"{i}.flac"
                clip._seconds = records[i]["seconds"]
                if records[i]["target"] is not None:
                    clip.target = Target(records[i]["target"], records[i]["target_gender"])
            else:
                clip._hashed = utterance
            clips.append(clip)
        return clips


Shards = tuple[Speech, ...]


def shards(utterances: Sequence[Utterance]) -> Shards:
    """Cuts a set into shards by its utterances alone, so that no setting changes a batch."""
    starts, size = [group.start for group in _groups(utterances)], 1
    while len(starts) > size * MOST_SHARDS and size < MOST_GROUPS:
        size *= 2
    edges = pairwise([*starts[::size], len(utterances)])
    return tuple(Speech(Shard(tuple(utterances[start:stop]))) for start, stop in edges)


def _groups(utterances: Sequence[Utterance]) -> list[range]:
    """Runs of at most GROUP_UTTERANCES and GROUP_SECONDS."""
    starts: list[int] = []
    seconds = 0.0
    for i, utterance in enumerate(utterances):
        seconds += utterance.seconds
        if not starts or i - starts[-1] == GROUP_UTTERANCES or seconds > GROUP_SECONDS:
            starts.append(i)
            seconds = utterance.seconds
    return [range(*edges) for edges in pairwise([*starts, len(utterances)])]


class Selection:
    """Narrows speech to some utterances, on top of what is stored for their whole shards."""

    def __init__(self, utterances: Iterable[Utterance]) -> None:
        self.ids = {utterance.id for utterance in utterances}
        self.kept: dict[str, Kept] = {}

    def of(self, speech: Iterable[Speech]) -> Shards:
        """The shards that hold any of the utterances, narrowed to those."""
        narrowed = []
        for part in speech:
            kept = self._kept(part.shard)
            if kept.positions:
                narrowed.append(replace(part, kept=kept))
        return tuple(narrowed)

    def _kept(self, shard: Shard) -> Kept:
        if shard.key not in self.kept:
            own = {i: u.seconds for i, u in enumerate(shard.utterances) if u.id in self.ids}
            self.kept[shard.key] = Kept(tuple(own), sum(own.values()))
        return self.kept[shard.key]


def target_pool(speech: Iterable[Speech]) -> dict[str, Target]:
    """Each target speaker with their clips, by id."""
    clips = [clip for part in speech for clip in part.clips("target")]
    return {
        speaker: Target(speaker, gender, [c for c in clips if c.utterance.speaker == speaker])
        for speaker, gender in genders(clip.utterance for clip in clips).items()
    }
