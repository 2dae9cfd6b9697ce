"""Shards of utterances, at any point of the pipeline, and the clips that plugins get of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from vpbench.data.utterance import Utterance, genders
from vpbench.engine.task import Output
from vpbench.files import read_json
from vpbench.keys import Keyed, seed_of
from vpbench.plugins.inputs import Clip, Target

SHARD_SECONDS, SHARD_UTTERANCES = 150, 32
RECORDS, FEATURES = "records.json", "features.safetensors"

T = TypeVar("T")


@dataclass(frozen=True)
class Shard(Keyed):
    utterances: tuple[Utterance, ...]


@dataclass(frozen=True)
class Speech(Keyed):
    """`audio` is None for the original recordings. `features` is by the encoder's identity.

    `keep` narrows the shard to some of its utterances, by position.
    """

    shard: Shard
    audio: Output | None = None
    features: Mapping[str, Output] = field(default_factory=dict)
    keep: tuple[int, ...] | None = None

    @property
    def positions(self) -> Sequence[int]:
        return range(len(self.shard.utterances)) if self.keep is None else self.keep

    @property
    def seconds(self) -> float:
        return sum(self.shard.utterances[i].seconds for i in self.positions)

    def clips(self, role: str, seed: object = None) -> list[Clip]:
        records = read_json(self.audio.folder / RECORDS) if self.audio else None
        clips = []
        for i in self.positions:
            utterance = self.shard.utterances[i]
            clip = Clip(utterance, role, _seed=seed_of(seed, role, utterance.id))
            clip._stored = {key: (f.folder / FEATURES, str(i)) for key, f in self.features.items()}
            if self.audio and records:
                clip._path = self.audio.folder / f"{i}.flac"
                if records[i]["target"] is not None:
                    clip.target = Target(records[i]["target"], records[i]["target_gender"])
            clips.append(clip)
        return clips


Shards = tuple[Speech, ...]


def shards(utterances: Iterable[Utterance]) -> tuple[Speech, ...]:
    """Cut by the utterances alone, so that no setting of the machine changes a batch."""
    groups: list[list[Utterance]] = []
    seconds = 0.0
    for utterance in utterances:
        seconds += utterance.seconds
        if not groups or len(groups[-1]) == SHARD_UTTERANCES or seconds > SHARD_SECONDS:
            groups.append([])
            seconds = utterance.seconds
        groups[-1].append(utterance)
    return tuple(Speech(Shard(tuple(group))) for group in groups)


def narrowed(speech: Iterable[Speech], ids: Collection[str]) -> tuple[Speech, ...]:
    """Those utterances only, on top of what is already stored for their whole shards."""
    parts = (
        replace(part, keep=tuple(i for i in part.positions if part.shard.utterances[i].id in ids))
        for part in speech
    )
    return tuple(part for part in parts if part.keep)


def target_pool(speech: Iterable[Speech]) -> dict[str, Target]:
    clips = [clip for part in speech for clip in part.clips("target")]
    return {
        speaker: Target(speaker, gender, [c for c in clips if c.utterance.speaker == speaker])
        for speaker, gender in genders(clip.utterance for clip in clips).items()
    }


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
