"""Makes methods of `Array` from the functions that take an array first."""

from __future__ import annotations

import sys
from typing import Any

from tanjit._native import Array
from tanjit._ops import ops, refuse
from tanjit.numpy import (
    _arithmetic,
    _floats,
    _indexing,
    _products,
    _reductions,
    _shapes,
    _sorting,
    _statistics,
)
from tanjit.typing import ArrayLike


def reshape(self: Array, *shape: Any, order: str = "C") -> Array:
    """The same elements in another shape, given as one tuple or as separate extents."""
    return _shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)


def transpose(self: Array, *axes: Any) -> Array:
    """The array with its axes in this order, given as one tuple or separately; by default, reversed."""
    return ops.transpose(self, axes[0] if len(axes) == 1 else axes or None)


def clip(
    self: Array, min: ArrayLike | None = None, max: ArrayLike | None = None, out: None = None
) -> Array:
    """The nearest values between `min` and `max`."""
    refuse(out=out)
    return _arithmetic.clip(self, min, max)


def compress(self: Array, condition: ArrayLike, axis: int | None = None) -> Array:
    """The slices along `axis` where `condition` holds."""
    return _indexing.compress(condition, self, axis)


def __round__(self: Array, ndigits: int | None = None) -> Array:
    """What `round` gives: without `ndigits`, integers."""
    rounded = ops.round(self, ndigits or 0)
    return rounded.astype(int) if ndigits is None else rounded


def __array_namespace__(self: Array, /, *, api_version: str | None = None) -> Any:
    """The module `tanjit.numpy`."""
    namespace = sys.modules["tanjit.numpy"]
    if api_version is not None and not "2021.12" <= api_version <= namespace.__array_api_version__:
        raise ValueError(
            f"expected a version up to {namespace.__array_api_version__}, found {api_version!r}"
        )
    return namespace


def attach() -> None:
    """Give `Array` its methods."""
    for method in reshape, transpose, clip, compress, __round__, __array_namespace__:
        setattr(Array, method.__name__, method)
    setattr(Array, "flatten", _shapes.ravel)  # noqa: B010
    for module, names in [
        (_arithmetic, "conj conjugate"),
        (_floats, "round"),
        (_indexing, "choose diagonal nonzero take trace"),
        (_products, "dot"),
        (_reductions, "all any argmax argmin cumprod cumsum max min prod ptp sum"),
        (_shapes, "ravel repeat squeeze swapaxes"),
        (_sorting, "argpartition argsort searchsorted sort"),
        (_statistics, "mean std var"),
    ]:
        for name in names.split():
            setattr(Array, name, getattr(module, name))
