"""Names for type annotations."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from tanjit._native import Array, DType

__all__ = ["ArrayLike", "DTypeLike"]

ArrayLike: TypeAlias = Array | np.ndarray[Any, Any] | np.generic | complex | Sequence[Any]
"""What is accepted wherever an array is."""


class _HasDType(Protocol):
    @property
    def dtype(self) -> Any: ...


DTypeLike: TypeAlias = np.dtype[Any] | DType | _HasDType | type | str
"""What is accepted wherever a dtype is."""
