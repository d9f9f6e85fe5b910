"""Arrays from other libraries without a copy. For the other direction, use their `from_dlpack`."""

from tanjit._native import from_dlpack

__all__ = ["from_dlpack"]
