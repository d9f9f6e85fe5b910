"""A tree as one vector, for optimizers and solvers that take nothing else."""

import itertools
from collections.abc import Callable
from typing import Any

from tanjit import numpy as tnp
from tanjit import tree
from tanjit._native import Array

__all__ = ["ravel_pytree"]


def ravel_pytree(pytree: Any) -> tuple[Array, Callable[[Any], Any]]:
    """The elements of all leaves as a vector, and the function from such a vector to a tree.

    Leaves of several dtypes are promoted to one, and converted back.
    """
    leaves, structure = tree.flatten(tree.map(tnp.asarray, pytree))
    types = [(leaf.shape, leaf.dtype) for leaf in leaves]
    is_mixed = len({dtype for _, dtype in types}) > 1
    bounds = [0, *itertools.accumulate(leaf.size for leaf in leaves)]

    def unravel(vector: Any) -> Any:
        vector = tnp.asarray(vector)
        if vector.shape != (bounds[-1],):
            raise ValueError(f"expected a vector of {bounds[-1]} elements, found {vector.shape}")
        parts = (vector[start:end] for start, end in itertools.pairwise(bounds))
        return structure.unflatten(
            (part.astype(dtype) if is_mixed else part).reshape(shape)
            for part, (shape, dtype) in zip(parts, types, strict=True)
        )

    # A Python number must not yield to a narrower dtype, from which it could not come back.
    parts = [leaf.astype(leaf.dtype).ravel() for leaf in leaves]
    return tnp.concatenate(parts or [tnp.zeros(0)]), unravel
