"""Chooses the device without importing torch, which takes longer than a whole cached run."""

import ctypes
import importlib.util
import os
import re
from pathlib import Path

from vpbench.problems import input_error


def choose_device(asked: str) -> str:
    """Resolves "auto", and raises InputError for a GPU that is not there."""
    if asked == "auto":
        return "cuda" if count_gpus() else "cpu"
    if asked == "cpu":
        return asked
    count = count_gpus()
    if _index(asked) >= count:
        raise input_error(f"--device {asked}: torch has {count or 'no'} usable CUDA GPUs here")
    return asked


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
