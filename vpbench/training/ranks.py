"""One training in several processes, each with its share of every batch.

The outputs are joined before the loss, so every process has the loss of the whole batch, and the
gradient is that of a single process. With one process, all of this changes nothing.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn

from vpbench.keys import seed_of


def rank_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def rank_share(batch: int) -> slice:
    """This process's rows."""
    if rank_count() > 1 and batch < 2 * rank_count():
        raise ValueError(
            f"a batch of {batch} is too small for --ranks {rank_count()}: each needs 2"
        )
    return slice(batch * rank() // rank_count(), batch * (rank() + 1) // rank_count())


def gather_rows(own: Tensor, batch: int) -> Tensor:
    """All rows, from each process's share. Gradients flow to the own ones."""
    if rank_count() == 1:
        return own
    rows, fixed = rank_share(batch), own.detach()
    joined = own.new_zeros(batch, *own.shape[1:])
    joined[rows] = fixed
    distributed.all_reduce(joined)
    # DistributedDataParallel averages the processes' gradients, where their sum is wanted.
    scaled = fixed + rank_count() * (own - fixed)
    return torch.cat([joined[: rows.start], scaled, joined[rows.stop :]])


def mean_over_ranks(own: Tensor, batch: int) -> Tensor:
    """Over all rows, from each process's mean over its share."""
    return (
        own
        if rank_count() == 1
        else gather_rows(own.expand(len(range(batch)[rank_share(batch)])), batch).mean()
    )


def seed_step(seed: int, step: int) -> None:
    """Or all processes would drop out the same units, also after resuming from one checkpoint."""
    if rank_count() > 1:
        torch.manual_seed(seed_of(seed, step, rank()) % 2**63)


@contextmanager
def data_parallel(network: nn.Module, device: str) -> Iterator[nn.Module]:
    """Yields what to call in its place. Only the first process goes on after the block."""
    if rank_count() == 1:
        yield network
        return
    if device != "cpu":  # torch has no SyncBatchNorm for CPUs
        nn.SyncBatchNorm.convert_sync_batchnorm(network)
    yield nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)
    distributed.barrier()
    first = rank() == 0
    distributed.destroy_process_group()
    if not first:
        sys.exit(0)
