"""Turns the arrays that tanjit has computed into the results of a JAX function."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray

import tanjit
from tanjit._jax.arrays import Place
from tanjit._jax.flat import is_inexact
from tanjit._jax.lowering import is_key
from tanjit._jax.program import Program
from tanjit._native import Array


@dataclasses.dataclass(eq=False)
class Results:
    """What a traced call returns. It comes out of `tanjit.jit` as a pair: itself, and its arrays."""

    structure: Any
    # JAX's type of each array.
    avals: list[Any]
    # The types of the results that hold random keys or `float0`, by position.
    special: list[tuple[int, Any]]
    arrays: Sequence[Array]

    @staticmethod
    def of_program(program: Program, structure: Any, arrays: Sequence[Array]) -> Results:
        pairs = zip(program.layouts, program.results, strict=True)
        avals = [ShapedArray(held.shape, held.dtype, ty.weak_type) for held, ty in pairs]
        special = [(i, ty) for i, ty in enumerate(program.results) if _is_special(ty.dtype)]
        return Results(structure, avals, special, arrays)

    @functools.cached_property
    def _default_place(self) -> Place:
        # JAX's default device is among the settings that the call was traced for.
        return Place.default()

    def of_tracers(self, arrays: Sequence[Array]) -> Any:
        """The tree of results under one of tanjit's transforms."""
        return self._tree(list(arrays), wrap_keys=False)

    def of_arrays(self, arrays: Sequence[Array], sharding: Any) -> Any:
        """The tree of JAX's arrays. `sharding` is that of a committed argument, or `None`."""
        place = (sharding is not None and Place.beside(sharding)) or self._default_place
        return self._tree(place.lend(arrays, self.avals), wrap_keys=True)

    def _tree(self, leaves: list[Any], wrap_keys: bool) -> Any:
        for position, ty in self.special:
            if ty.dtype == jax.dtypes.float0:
                leaves[position] = np.zeros(ty.shape, ty.dtype)
            elif wrap_keys:
                leaves[position] = jax.random.wrap_key_data(leaves[position], impl=ty.dtype._impl)
        return self.structure.unflatten(leaves)


tanjit.tree.register_pytree_node(
    Results,
    lambda results: (results.arrays, dataclasses.replace(results, arrays=())),
    lambda results, arrays: (results, arrays),
)


def check_numbers(
    function: Callable[..., Any], arrays: Sequence[Array], nans: bool, infinities: bool
) -> None:
    """Fails as `jax.debug_nans` and `jax.debug_infs` do, even for what an argument brought in."""
    tests = [(nans, np.isnan, "a NaN"), (infinities, np.isinf, "an infinity")]
    for elements in map(np.asarray, filter(is_inexact, arrays)):
        for is_on, test, what in tests:
            if is_on and test(elements).any():
                name = getattr(function, "__qualname__", type(function).__name__)
                raise FloatingPointError(f"a result of `{name}` holds {what}")


def _is_special(dtype: Any) -> bool:
    return is_key(dtype) or bool(dtype == jax.dtypes.float0)
