"""Reads the next batches of a training while the network works on the current one."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from vpbench.engine.pool import cores

READERS_FOR_A_GPU = 8
#: The batches that each reader has ready or in hand.
AHEAD = 2
Job = TypeVar("Job")


def in_threads(
    read: Callable[[Job], Tensor], jobs: Sequence[Job], for_gpu: bool
) -> Iterator[Tensor]:
    """Yields `read(job)` for each job, in order. For a GPU, the tensors are in pinned memory."""

    def read_and_pin(job: Job) -> Tensor:
        return read(job).pin_memory() if for_gpu else read(job)

    readers = READERS_FOR_A_GPU if for_gpu else 1
    ahead: deque[Future[Tensor]] = deque()
    with ThreadPoolExecutor(readers) as threads:
        for job in jobs:
            ahead.append(threads.submit(read_and_pin, job))
            if len(ahead) > AHEAD * readers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def in_processes(read: Callable[[Job], Tensor], jobs: Sequence[Job]) -> Iterator[Tensor]:
    """As `in_threads` for a GPU, but in forked processes, so `read` must not use CUDA.

    Threads that open hundreds of files for a batch compete with the training for the interpreter's
    lock. Processes do not, but take longer to start.
    """

    def read_or_none(index: int) -> Tensor | None:
        try:
            return read(jobs[index])
        except Exception:  # DataLoader would bury its message in a traceback, or change its type
            return None

    loader: DataLoader[int] = DataLoader(
        range(len(jobs)),  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=read_or_none,  # type: ignore[arg-type]
        num_workers=min(READERS_FOR_A_GPU, cores()),
        prefetch_factor=AHEAD,
        pin_memory=True,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # leaves torch's random state as it is
    )
    for job, tensor in zip(jobs, loader, strict=True):
        yield read(job) if tensor is None else tensor  # reading it here raises the error itself
