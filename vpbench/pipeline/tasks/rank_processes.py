"""Starts the processes of one training, and ends them all if one fails."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vpbench.engine.task import Job

Work = Callable[[Job], None]


def in_ranks(work: Work, job: Job, ranks: int) -> None:
    """Runs `work` in that many processes, which torch.distributed joins."""
    from torch.multiprocessing.spawn import ProcessRaisedException, start_processes

    done = multiprocessing.get_context("spawn").RawValue("d")
    with tempfile.TemporaryDirectory() as folder:
        place = Job(job.folder, job.scratch, job.device, max(1, job.threads // ranks))
        arguments = (ranks, f"file://{folder}/meeting", work, place, done)
        processes = start_processes(_rank, arguments, ranks, join=False)
        try:
            while not processes.join(1):
                job.progress(done.value)
        except ProcessRaisedException as error:
            raise RuntimeError(str(error).strip().splitlines()[-1]) from error


def _rank(rank: int, ranks: int, meeting: str, work: Work, job: Job, done: Any) -> None:
    import torch

    def tell(kind: str, *values: Any) -> None:
        if kind == "progress":
            done.value = values[0]

    for library in ("GLOO", "NCCL"):  # all are on one machine, so no port faces the network
        os.environ[f"{library}_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    if job.device != "cpu":
        torch.cuda.set_device(rank)
    backend = "gloo" if job.device == "cpu" else "nccl"
    torch.distributed.init_process_group(backend, meeting, rank=rank, world_size=ranks)
    work(replace(job, tell=tell))
