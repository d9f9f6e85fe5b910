"""General products."""

from __future__ import annotations

import enum
from typing import Any

from tanjit._native import Array, asarray
from tanjit._ops import ops
from tanjit.typing import ArrayLike, DTypeLike


class Precision(enum.Enum):
    """Accepted by every product, to no effect: each has the full precision of its dtype."""

    DEFAULT = 0
    HIGH = 1
    HIGHEST = 2


def dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    dimension_numbers: Any,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Sums of products, with `((summed of lhs, of rhs), (batch of lhs, of rhs))` as the axes.

    The result has the batch axes, then the other axes of `lhs`, then those of `rhs`.
    """
    return ops.dot_general([lhs, rhs], dimension_numbers, preferred_element_type)


def dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    *,
    dimension_numbers: Any = None,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """`dot_general`, by default of the last axis of `lhs` with the first of `rhs`."""
    axes: Any = dimension_numbers or (([asarray(lhs).ndim - 1], [0]), ([], []))
    return ops.dot_general([lhs, rhs], axes, preferred_element_type)
