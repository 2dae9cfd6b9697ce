"""Lengths and dot products of embeddings."""

import numpy as np

from vpbench.arrays import Array

PAIRS_AT_ONCE = 2048


def unit(vectors: Array) -> Array:
    """Returns the vectors scaled to length 1, so that their dot products are cosines.

    Args:
        vectors: [..., size], none of them zero.
    """
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def paired_products(left: Array, right: Array, pairs: Array) -> Array:
    """Returns the dot product of each pair of vectors, a block at a time to save memory.

    Args:
        left: [vectors, size].
        right: [vectors, size].
        pairs: a row (i, j) for each product `left[i] @ right[j]`.
    """
    products = []
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        i, j = pairs[start : start + PAIRS_AT_ONCE].T
        products.append(np.einsum("nd,nd->n", left[i], right[j]))
    return np.concatenate(products)
