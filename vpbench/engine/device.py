"""Chooses the device without importing torch, which takes longer than a whole cached run."""

import ctypes
import importlib.util
import re
from pathlib import Path

from vpbench.problems import refuse


def choose_device(asked: str) -> str:
    if asked == "cpu":
        return asked
    if asked == "auto":
        return "cuda" if count_gpus() else "cpu"
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", asked)):
        raise refuse(f"--device {asked}: choose from auto, cpu, cuda and cuda:N")
    if int(match[1] or 0) >= (count := count_gpus()):
        raise refuse(f"--device {asked}: torch has {count or 'no'} usable CUDA GPUs here")
    return asked


def count_gpus() -> int:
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
