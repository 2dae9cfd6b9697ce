"""A pretend GPU. It computes on the CPU, and refuses what CUDA would refuse.

A tensor is "on the GPU" if its storage has a mark, which views share. It does not see into
TorchScript or backward passes, and says nothing of CUDA's own kernels, memory or speed.
"""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
PROPERTIES = SimpleNamespace(total_memory=80 * 2**30)
#: Functions whose tensors may be on different devices.
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "expand_as"}
MAY_MIX |= {"view_as", "new_tensor"}
#: Those that take tensors only as sizes and bounds, and make one on the CPU unless told otherwise.
FACTORIES = {"arange", "empty", "full", "linspace", "ones", "rand", "randint", "randn", "zeros"}


def is_on_gpu(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_gpu")


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def marked(result):
    for tensor in tensors_in(result):
        if tensor.layout == torch.strided:
            tensor.untyped_storage().on_gpu = True
    return result


def names_gpu(device):
    return str(device).startswith("cuda")


class PretendGPU(TorchFunctionMode):
    """Follows every call into torch. `calls` counts those that ran on the pretend GPU."""

    calls = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            return self.attribute(function, args[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return self.move(name, *args, **kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        inputs = tensors_in(args, kwargs)
        on_gpu = any(map(is_on_gpu, inputs)) and name not in FACTORIES
        if on_gpu and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("can't convert a tensor on the pretend GPU to numpy")
        if on_gpu and name not in MAY_MIX:
            indexes_gpu = name in ("__getitem__", "__setitem__") and is_on_gpu(args[0])
            arrays = [each for each in inputs if each.dim() and each.numel()]
            if not indexes_gpu and not all(map(is_on_gpu, arrays)):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            on_gpu, kwargs["device"] = names_gpu(kwargs["device"]), "cpu"
            # It may share its memory with an array or a tensor, which must not get the mark.
            result = function(*args, **kwargs)
            result = result.clone() if name in ("as_tensor", "asarray") else result
        else:
            result = function(*args, **kwargs)
        if on_gpu and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name}: the generator is on the CPU")
        self.calls += on_gpu
        return marked(result) if on_gpu and name != "copy_" else result

    def attribute(self, function, tensor):
        value, name = function(tensor), function.__self__.__name__
        if not is_on_gpu(tensor):
            return value
        return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, marked(value))

    def move(self, name, tensor, *args, **kwargs):
        if args and isinstance(args[0], torch.Tensor):
            to_gpu, dtype = is_on_gpu(args[0]), args[0].dtype
        elif name == "to":
            kwargs.pop("copy", None)
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            to_gpu = is_on_gpu(tensor) if device is None else names_gpu(device)
        else:
            to_gpu, dtype = name == "cuda", None
        moved = tensor.to(dtype or tensor.dtype, copy=to_gpu != is_on_gpu(tensor))
        return marked(moved) if to_gpu else moved


@contextmanager
def pretend_gpu(half=False):
    """Yields the mode. Autocast to bfloat16 takes effect only with `half`."""
    real_autocast, real_load, real_run = torch.autocast, torch.jit.load, threading.Thread.run

    def autocast(device_type, dtype=None, enabled=True, **others):
        return real_autocast("cpu", torch.bfloat16, enabled=enabled and half)

    def set_device(number):
        mode.chosen.append(number)

    def run_thread(thread):
        with mode:  # each thread has its own modes
            real_run(thread)

    with pytest.MonkeyPatch.context() as patch, PretendGPU() as mode:
        mode.chosen = []
        patch.setattr(torch, "autocast", autocast)
        patch.setattr(torch.jit, "load", lambda file, map_location: real_load(file))
        patch.setattr(torch.cuda, "set_device", set_device)
        patch.setattr(torch.cuda, "get_device_capability", lambda device=None: (9, 0))
        patch.setattr(torch.cuda, "get_rng_state", lambda device=None: torch.get_rng_state())
        patch.setattr(torch.cuda, "get_device_properties", lambda device: PROPERTIES)
        patch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
        patch.setattr(torch.nn.RNNBase, "flatten_parameters", lambda network: None)
        patch.setattr(threading.Thread, "run", run_thread)
        yield mode
