"""Holds what plugins return to their contracts. A bad value is an error, never repaired."""

from collections.abc import Sequence, Sized
from typing import TypeVar

import numpy as np

from vpbench.arrays import Array

T = TypeVar("T")


class ContractError(Exception):
    """A plugin returned something that its base class does not allow."""


def finite_array(value: object, what: str, dimensions: int | None = None) -> Array:
    """`value` as an array of finite floats. `what` names it in the message."""
    if value is None:
        raise ContractError(f"returned nothing instead of {what}")
    if hasattr(value, "detach"):  # a torch tensor
        value = value.detach().cpu()
    try:
        array = np.asarray(value)
    except ValueError:
        raise ContractError(f"returned a {type(value).__name__} instead of {what}") from None
    if array.dtype.kind in "OSU":
        raise ContractError(f"returned a {type(value).__name__} instead of {what}")
    if array.dtype.kind != "f":
        raise ContractError(f"returned {what} of type {array.dtype}, where floats are needed")
    if not array.size or array.ndim != (dimensions or array.ndim):
        raise ContractError(f"returned {what} of shape {array.shape}, where one axis is needed")
    if not np.isfinite(array).all():
        raise ContractError(f"returned NaN or infinity in {what}")
    return array


def one_for_each(results: Sequence[T], inputs: Sized) -> Sequence[T]:
    """`results`, if there are as many as `inputs`."""
    if results is not None and not isinstance(results, Sized):
        raise ContractError(f"returned a {type(results).__name__} instead of a list of results")
    if results is None or len(results) != len(inputs):
        count = "no" if results is None else len(results)
        raise ContractError(f"returned {count} results for {len(inputs)} inputs")
    return results
