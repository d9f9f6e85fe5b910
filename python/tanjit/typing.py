"""Names for type annotations."""

from typing import Any, TypeAlias

import numpy as np
import numpy.typing

from tanjit._native import Array, DType

ArrayLike: TypeAlias = Array | np.ndarray[Any, Any] | np.generic | bool | int | float | complex
"""What is accepted wherever an array is."""

DTypeLike: TypeAlias = numpy.typing.DTypeLike | DType
"""What is accepted wherever a dtype is."""
