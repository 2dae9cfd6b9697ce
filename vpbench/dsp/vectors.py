"""Lengths and dot products of embeddings."""

import numpy as np

from vpbench.arrays import Array


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def paired_products(left: Array, right: Array, pairs: Array) -> Array:
    """`left[i] @ right[j]` for each row (i, j), in memory that does not grow with the pairs."""
    blocks = (pairs[start : start + 2048].T for start in range(0, len(pairs), 2048))
    return np.concatenate([np.einsum("nd,nd->n", left[i], right[j]) for i, j in blocks])
