"""Cuts training speech into batches of chunks. Each batch is a function of seed, epoch and step."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE
from vpbench.data.utterance import Utterance, speaker_errors
from vpbench.keys import seed_of
from vpbench.plugins.inputs import Clip
from vpbench.training import ranks
from vpbench.training.recipe import Recipe

#: Takes a clip, the chunk's seconds, and where it lies in the clip, from 0 to 1.
Chunker = Callable[[Clip, float, float], Array]
Chunk = tuple[Clip, float]
Batch = tuple[torch.Tensor, Sequence[Clip]]
LOADERS_FOR_A_GPU = 8


def validation_ids(utterances: Iterable[Utterance], share: float) -> set[str]:
    """That share of each speaker's utterances: at least one, but never the only one."""
    by_speaker = defaultdict(set)
    for utterance in utterances:
        by_speaker[utterance.speaker].add(utterance.id)
    held = set()
    for ids in by_speaker.values():
        count = min(max(1, round(share * len(ids))), len(ids) - 1)
        held.update(sorted(ids, key=seed_of)[:count])
    return held


def recipe_errors(recipe: Recipe, train: Sequence[Utterance]) -> list[str]:
    if errors := speaker_errors(train):
        return errors
    held = validation_ids(train, recipe.validation)
    if train and (left := len(train) - len(held)) < recipe.batch:
        return [
            f"data.train has {left} utterances after validation, fewer than one batch of "
            f"{recipe.batch}; add speech, or lower train.batch"
        ]
    return []


def crop(values: Array, length: int, position: float) -> Array:
    """`length` rows from `position`; what is shorter is repeated."""
    start = round(position * max(0, len(values) - length))
    return values[(start + np.arange(length)) % len(values)]


def audio_chunk(clip: Clip, seconds: float, position: float) -> Array:
    length = round(seconds * SAMPLE_RATE)
    start = round(position * max(0, clip.utterance.seconds * SAMPLE_RATE - length))
    excerpt = clip.excerpt(start, start + length)
    # An anonymizer may have shortened it.
    return excerpt if len(excerpt) == length else crop(clip.audio, length, position)


@dataclass(frozen=True)
class Chunks:
    """Each clip gives as many chunks as fit into it, and at least one."""

    clips: Sequence[Clip]
    chunker: Chunker
    recipe: Recipe
    device: str

    def count(self, clip: Clip) -> int:
        return max(1, int(clip.utterance.seconds / self.recipe.chunk_seconds))

    @property
    def steps(self) -> int:
        return max(1, sum(map(self.count, self.clips)) // self.recipe.batch)

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Batch]:
        """An epoch of random crops, from step `skip` on: this rank's inputs, and all the clips."""
        rng = np.random.default_rng([seed, epoch])
        clips = [clip for clip in self.clips for _ in range(self.count(clip))]
        order = rng.permutation(len(clips))
        chunks = [(clips[i], rng.random()) for i in order]
        return self._load(self._batches(chunks)[skip : self.steps], ranks.rank_share)

    def in_order(self) -> Iterator[Batch]:
        """Evenly spaced crops, the same every time."""
        spaced = [(c, (i + 0.5) / self.count(c)) for c in self.clips for i in range(self.count(c))]
        return self._load(self._batches(spaced))

    def _batches(self, chunks: Sequence[Chunk]) -> list[Sequence[Chunk]]:
        size = self.recipe.batch
        return [chunks[start : start + size] for start in range(0, len(chunks), size)]

    def _load(
        self, batches: Iterable[Sequence[Chunk]], rows: Callable[[int], slice] = slice
    ) -> Iterator[Batch]:
        """Reads ahead in threads, since decoding releases the interpreter's lock."""
        on_gpu = self.device != "cpu"

        def read(chunks: Sequence[Chunk]) -> Batch:
            own = chunks[rows(len(chunks))]
            arrays = [self.chunker(clip, self.recipe.chunk_seconds, at) for clip, at in own]
            inputs = torch.from_numpy(np.stack(arrays))
            return inputs.pin_memory() if on_gpu else inputs, [clip for clip, _ in chunks]

        def next_ready() -> Batch:
            inputs, clips = ahead.popleft().result()
            return inputs.to(self.device, non_blocking=True).float(), clips

        loaders = LOADERS_FOR_A_GPU if on_gpu else 1
        ahead: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(loaders) as threads:
            for chunks in batches:
                ahead.append(threads.submit(read, chunks))
                if len(ahead) > 2 * loaders:
                    yield next_ready()
            while ahead:
                yield next_ready()
