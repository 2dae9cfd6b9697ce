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
    """Returns the number of processes in this training: that of `--ranks`, or else 1."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """Returns the number of this process within the training, counted from 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def rank_share(batch: int) -> slice:
    """Returns the rows of a batch that this process computes. With one process, all of them.

    Args:
        batch: the size of the whole batch.

    Raises:
        ValueError: if one of several processes would get fewer than two rows.
    """
    if rank_count() > 1 and batch < 2 * rank_count():
        raise ValueError(
            f"a batch of {batch} is too small for --ranks {rank_count()}: each needs 2"
        )
    return slice(batch * rank() // rank_count(), batch * (rank() + 1) // rank_count())


def gather_rows(own: Tensor, batch: int) -> Tensor:
    """Returns the rows of the whole batch, joined from all processes.

    Compute the loss on the result, and the gradient is that of a single process.

    Args:
        own: this process's outputs, for the rows of `rank_share(batch)`.
        batch: the size of the whole batch.
    """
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
    """Returns the mean over the whole batch, from each process's mean over its own rows.

    Args:
        own: a scalar, such as this process's mean loss.
        batch: the size of the whole batch.
    """
    if rank_count() == 1:
        return own
    rows = rank_share(batch)
    return gather_rows(own.expand(rows.stop - rows.start), batch).mean()


def seed_step(seed: int, step: int) -> None:
    """Gives each of several processes its own random stream for a step.

    Otherwise all would drop out the same units, also after resuming from one checkpoint.
    """
    if rank_count() > 1:
        torch.manual_seed(seed_of(seed, step, rank()) % 2**63)


@contextmanager
def data_parallel(network: nn.Module, device: str) -> Iterator[nn.Module]:
    """A context in which the processes of `--ranks` train one network together.

    Only the first process goes on after the block, so save the weights there. The plugin's
    `supports_ddp` must be true. With one process, the context does nothing.

    Args:
        network: already on its device.
        device: the plugin's `device`.

    Yields:
        The module to call in place of the network, which shares gradients between the processes.
    """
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
