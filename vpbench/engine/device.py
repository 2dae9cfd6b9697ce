"""Chooses the device without importing torch, which takes longer than a whole cached run."""

import ctypes
import importlib.util
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

from vpbench.problems import input_error

#: The driver lists GPUs that are too old or too new for the installed torch, so try each.
TRY_GPUS = """
import torch
torch.cuda.init()
for number in range(torch.cuda.device_count()):
    torch.ones(2, device=f"cuda:{number}").sum().item()
"""

logger = logging.getLogger("vpbench")


def choose_device(asked: str) -> str:
    """Resolves "auto", and raises InputError for a GPU that is not there or does not work."""
    if asked == "auto":
        if not count_gpus():
            return "cpu"
        if reason := why_torch_fails(gpus_of("cuda")):
            logger.warning("warning: running on the CPU, since torch cannot use a GPU: %s", reason)
            return "cpu"
        return "cuda"
    if asked == "cpu":
        return asked
    count = count_gpus()
    if _index(asked) >= count:
        raise input_error(f"--device {asked}: torch has {count or 'no'} usable CUDA GPUs here")
    if reason := why_torch_fails(gpus_of(asked)):
        raise input_error(f"--device {asked}: torch cannot use it: {reason}")
    return asked


def why_torch_fails(gpus: list[str]) -> str:
    """Computes on each of those GPUs in another process. Returns the error, or "" if it works."""
    done = subprocess.run(
        [sys.executable, "-P", "-c", TRY_GPUS],
        env={**os.environ, "CUDA_VISIBLE_DEVICES": ",".join(gpus)},
        capture_output=True,
        errors="replace",
    )
    if not done.returncode:
        return ""
    errors = re.findall(r"^[\w.]*Error: (.*)", done.stderr, re.MULTILINE)
    return str(errors[-1]) if errors else f"it ended with status {done.returncode}"


def device_kind(asked: str) -> str:
    """Returns "cpu" or "cuda", without the number of a GPU."""
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", asked):
        raise input_error(f"--device {asked}: choose from auto, cpu, cuda and cuda:N")
    return asked.partition(":")[0]


def gpus_of(device: str) -> list[str]:
    """The GPUs that a device stands for, as CUDA_VISIBLE_DEVICES names them."""
    if device == "cpu":
        return []
    count, visible = count_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else list(map(str, range(count)))
    return names if device == "cuda" else [names[_index(device)]]


def _index(device: str) -> int:
    return int(device.removeprefix(device_kind(device))[1:] or 0)


def count_gpus() -> int:
    """Asks the CUDA driver. It is 0 unless the installed torch was built for CUDA."""
    torch = importlib.util.find_spec("torch")
    if not (torch and torch.origin and any(Path(torch.origin).parent.glob("lib/*torch_cuda*"))):
        return 0
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
