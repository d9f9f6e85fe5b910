"""Sums, extremes and running totals over axes.

Each function whose name starts with `nan` leaves NaN out, as all do with what `where` excludes.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from tanjit._native import Array, asarray
from tanjit._ops import Axes, cast, flat_unless, kind_of, ops, refuse, resolve
from tanjit.typing import ArrayLike, DTypeLike


def _total(
    reduce: Callable[..., Array],
    a: ArrayLike,
    axes: tuple[Axes, bool],
    dtype: DTypeLike | None,
    where: ArrayLike | None,
    promote_integers: bool,
) -> Array:
    if dtype is None and not promote_integers and asarray(a).dtype != bool:
        dtype = asarray(a).dtype
    return cast(reduce((a if dtype is None else asarray(a, dtype), where, False), axes), dtype)


def _extreme(
    name: str,
    a: ArrayLike,
    axis: Axes,
    keepdims: bool,
    initial: ArrayLike | None,
    where: ArrayLike | None,
    skip_nan: bool,
) -> Array:
    """`name` is "max" or "min"."""
    plain, masked, join = _EXTREMES[name]
    if initial is not None:
        found = masked((a, where, skip_nan), (axis, keepdims), initial)
        return join(found, asarray(initial, found.dtype))
    if where is not None:
        raise ValueError(f"`{name}` has no identity, so `where` needs an `initial` value")
    if skip_nan and asarray(a).size:
        return masked((a, None, True), (axis, keepdims), math.nan)
    return plain(a, (axis, keepdims))


_EXTREMES = {"max": (ops.max, ops.max_or, ops.maximum), "min": (ops.min, ops.min_or, ops.minimum)}


def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
) -> Array:
    """The sum. Bools and integers are added in 64 bits, and narrow floats in 32."""
    refuse(out=out)
    total = _total(ops.sum, a, (axis, keepdims), dtype, where, promote_integers)
    return total if initial is None else total + asarray(initial, total.dtype)


def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
) -> Array:
    """The product. Its derivatives are right where factors are zero."""
    refuse(out=out)
    total = _total(ops.prod, a, (axis, keepdims), dtype, where, promote_integers)
    return total if initial is None else total * asarray(initial, total.dtype)


def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """`sum` with NaN as 0."""
    return sum(ops.filled((a, None, True), 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """`prod` with NaN as 1."""
    return prod(ops.filled((a, None, True), 1), axis, dtype, out, keepdims, initial, where)


def max(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The greatest element, or NaN if there is one. Ties share the derivative evenly."""
    refuse(out=out)
    return _extreme("max", a, axis, keepdims, initial, where, False)


def min(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The least element, or NaN if there is one. Ties share the derivative evenly."""
    refuse(out=out)
    return _extreme("min", a, axis, keepdims, initial, where, False)


def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The greatest element that is not NaN, or NaN if there is none."""
    refuse(out=out)
    return _extreme("max", a, axis, keepdims, initial, where, True)


def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The least element that is not NaN, or NaN if there is none."""
    refuse(out=out)
    return _extreme("min", a, axis, keepdims, initial, where, True)


amax, amin = max, min


def ptp(a: ArrayLike, axis: Axes = None, out: None = None, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    return max(a, axis, out, keepdims) - min(a, axis, out, keepdims)


def count_nonzero(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are true or not zero."""
    return sum(asarray(a, bool), axis, keepdims=keepdims)


def all(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether all elements are true or not zero."""
    refuse(out=out)
    return ops.all((a, where, False), (axis, keepdims))


def any(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether any element is true or not zero."""
    refuse(out=out)
    return ops.any((a, where, False), (axis, keepdims))


def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The position of the first greatest element, or of the first NaN."""
    refuse(out=out)
    return ops.argmax(a, (axis, keepdims))


def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The position of the first least element, or of the first NaN."""
    refuse(out=out)
    return ops.argmin(a, (axis, keepdims))


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The position of the first greatest element that is not NaN, or -1 if there is none."""
    refuse(out=out)
    return ops.masked_argmax((a, None, True), (axis, keepdims))


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The position of the first least element that is not NaN, or -1 if there is none."""
    refuse(out=out)
    return ops.masked_argmin((a, None, True), (axis, keepdims))


def _running(name: str, a: ArrayLike, axis: int | None, dtype: DTypeLike | None) -> Array:
    x, axis = flat_unless(a, axis)
    x = cast(x, int if dtype is None and x.dtype == bool else dtype)
    return ops.cumulative(name, x, resolve(axis, x.ndim), False)


def _cumulative(
    name: str, x: ArrayLike, axis: int | None, dtype: DTypeLike | None, initial: int | None
) -> Array:
    x = asarray(x)
    if x.ndim == 0 or (axis is None and x.ndim > 1):
        raise ValueError(f"expected a vector or an `axis`, found the shape {x.shape}")
    if dtype is None:
        dtype = {"i": "int64", "u": "uint64"}.get(kind_of(x))
    totals, axis = _running(name, x, axis, dtype), resolve(axis or 0, x.ndim)
    return (
        totals
        if initial is None
        else ops.pad(totals, [(int(k == axis), 0) for k in range(x.ndim)], initial)
    )


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running sum along `axis`, or of the flattened array. Integers keep their dtype."""
    refuse(out=out)
    return _running("sum", a, axis, dtype)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """`cumsum` with NaN as 0."""
    return cumsum(ops.filled((a, None, True), 0), axis, dtype, out)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along `axis`, in the dtype that `sum` gives, after a 0 if asked."""
    return _cumulative("sum", x, axis, dtype, 0 if include_initial else None)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running product along `axis`, or of the flattened array. Integers keep their dtype."""
    refuse(out=out)
    return _running("prod", a, axis, dtype)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """`cumprod` with NaN as 1."""
    return cumprod(ops.filled((a, None, True), 1), axis, dtype, out)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along `axis`, in the dtype that `prod` gives, after a 1 if asked."""
    return _cumulative("prod", x, axis, dtype, 1 if include_initial else None)
