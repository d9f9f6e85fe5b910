"""Reductions over the rows that have the same id.

An id outside `range(num_segments)` is dropped, or with `mode="clip"` moved to the nearest segment.
Without `num_segments` the greatest id decides it, so the ids cannot be traced. The hints
`indices_are_sorted`, `unique_indices` and `bucket_size` change nothing.
"""

from __future__ import annotations

from collections.abc import Callable

from tanjit._native import Array, asarray
from tanjit._ops import ops
from tanjit.typing import ArrayLike

__all__ = ["segment_max", "segment_min", "segment_prod", "segment_sum"]

_MODES = ("drop", "fill", "clip", "promise_in_bounds")


def _reduce(
    reduce: Callable[..., Array],
    data: ArrayLike,
    ids: ArrayLike,
    count: int | None,
    mode: str | None,
) -> Array:
    if mode is not None and mode not in _MODES:
        raise ValueError(f"expected a mode among {', '.join(_MODES)}; found {mode!r}")
    ids = asarray(ids)
    if count is None:
        count = max(int(ids.max()) + 1, 0) if ids.size else 0
    return reduce(data, ops.clip(ids.astype(int), 0, count - 1) if mode == "clip" else ids, count)


def segment_sum(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: str | None = None,
) -> Array:
    """The sum of the rows of `data` for each id."""
    return _reduce(ops.segment_sum, data, segment_ids, num_segments, mode)


def segment_prod(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: str | None = None,
) -> Array:
    """The product of the rows of `data` for each id."""
    return _reduce(ops.segment_prod, data, segment_ids, num_segments, mode)


def segment_max(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: str | None = None,
) -> Array:
    """The maximum of the rows of `data` for each id, or the least value of the dtype."""
    return _reduce(ops.segment_max, data, segment_ids, num_segments, mode)


def segment_min(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: str | None = None,
) -> Array:
    """The minimum of the rows of `data` for each id, or the greatest value of the dtype."""
    return _reduce(ops.segment_min, data, segment_ids, num_segments, mode)
