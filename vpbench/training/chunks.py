"""Cuts training speech into batches of chunks. Each batch is a function of seed, epoch and step."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE
from vpbench.data.utterance import Utterance, speaker_errors
from vpbench.keys import seed_of
from vpbench.plugins.inputs import Clip
from vpbench.training import ranks, read_ahead
from vpbench.training.recipe import Recipe

#: Takes a clip, the chunk's seconds, and where it lies in the clip, from 0 to 1.
Chunker = Callable[[Clip, float, float], Array]
#: A clip, and the position of a chunk in it.
Chunk = tuple[Clip, float]
Batch = tuple[torch.Tensor, Sequence[Clip]]
#: For fewer chunks, starting processes is not worth it. The number is an estimate.
LEAST_CHUNKS_FOR_PROCESSES = 4000


def validation_ids(utterances: Iterable[Utterance], share: float) -> set[str]:
    """Returns the ids of the utterances to hold out for validation, the same every time.

    Args:
        utterances: all of the training set.
        share: of each speaker's utterances. At least one is held out, but never the only one.
    """
    by_speaker = defaultdict(set)
    for utterance in utterances:
        by_speaker[utterance.speaker].add(utterance.id)
    held = set()
    for ids in by_speaker.values():
        count = min(max(1, round(share * len(ids))), len(ids) - 1)
        held.update(sorted(ids, key=seed_of)[:count])
    return held


def recipe_errors(recipe: Recipe, train: Sequence[Utterance]) -> list[str]:
    """The reasons why a recipe cannot train on these utterances."""
    if errors := speaker_errors(train):
        return errors
    held = validation_ids(train, recipe.validation)
    left = len(train) - len(held)
    if train and left < recipe.batch:
        return [
            f"data.train has {left} utterances after validation, fewer than one batch of "
            f"{recipe.batch}; add speech, or lower train.batch"
        ]
    return []


def crop(values: Array, length: int, position: float) -> Array:
    """Takes `length` rows at `position`, from 0 to 1. An array that is shorter is repeated."""
    start = round(position * max(0, len(values) - length))
    return values[(start + np.arange(length)) % len(values)]


def audio_chunk(clip: Clip, seconds: float, position: float) -> Array:
    """Returns a piece of a clip's audio, and decodes no more than that piece.

    Args:
        clip: an utterance. If it is too short, it is repeated.
        seconds: the length of the piece.
        position: where it lies, from 0 for the start of the clip to 1 for its end.
    """
    length = round(seconds * SAMPLE_RATE)
    start = round(position * max(0, clip.utterance.seconds * SAMPLE_RATE - length))
    excerpt = clip.excerpt(start, start + length)
    # An anonymizer may have shortened it.
    return excerpt if len(excerpt) == length else crop(clip.audio, length, position)


@dataclass(frozen=True)
class Chunks:
    """Training speech as batches of chunks of equal length, which are read ahead.

    In one epoch, each clip gives as many chunks as fit into it, and at least one. A batch is a pair
    of a tensor [batch, ...] and the clips that its chunks came from.

    Attributes:
        clips: the speech.
        chunker: cuts one chunk. It takes the arguments of `audio_chunk`.
        recipe: gives `batch` and `chunk_seconds`.
        device: where the tensors go.
    """

    clips: Sequence[Clip]
    chunker: Chunker
    recipe: Recipe
    device: str

    def _count(self, clip: Clip) -> int:
        return max(1, int(clip.utterance.seconds / self.recipe.chunk_seconds))

    @property
    def steps(self) -> int:
        """The number of batches that `shuffled` gives in an epoch."""
        return max(1, sum(map(self._count, self.clips)) // self.recipe.batch)

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Batch]:
        """Yields one epoch of chunks at random positions, in random order.

        With `--ranks`, a batch's tensor has this process's rows only, beside the clips of all.

        Args:
            seed: with `epoch`, it decides every random choice.
            epoch: the number of the epoch.
            skip: the batches to leave out at the start, when resuming.
        """
        rng = np.random.default_rng([seed, epoch])
        clips = [clip for clip in self.clips for _ in range(self._count(clip))]
        order = rng.permutation(len(clips))
        chunks = [(clips[i], rng.random()) for i in order]
        size = self.recipe.batch
        return self._load(chunks[skip * size : self.steps * size], ranks.rank_share)

    def in_order(self) -> Iterator[Batch]:
        """Yields evenly spaced chunks of every clip, the same every time and in every process."""
        chunks: list[Chunk] = []
        for clip in self.clips:
            count = self._count(clip)
            chunks += [(clip, (i + 0.5) / count) for i in range(count)]
        return self._load(chunks)

    def _load(
        self, chunks: Sequence[Chunk], rows: Callable[[int], slice] = slice
    ) -> Iterator[Batch]:
        """Yields the chunks in batches. `rows` gives the part to read of a batch of some size."""
        size = self.recipe.batch
        batches = [chunks[start : start + size] for start in range(0, len(chunks), size)]

        def read(batch: Sequence[Chunk]) -> torch.Tensor:
            own = batch[rows(len(batch))]
            arrays = [self.chunker(clip, self.recipe.chunk_seconds, at) for clip, at in own]
            return torch.from_numpy(np.stack(arrays))

        on_gpu = self.device != "cpu"
        # Any other chunker may use the GPU, which a forked process cannot.
        if on_gpu and self.chunker is audio_chunk and len(chunks) >= LEAST_CHUNKS_FOR_PROCESSES:
            tensors = read_ahead.in_processes(read, batches)
        else:
            tensors = read_ahead.in_threads(read, batches, on_gpu)
        for batch, inputs in zip(batches, tensors, strict=True):
            yield inputs.to(self.device, non_blocking=True).float(), [clip for clip, _ in batch]
