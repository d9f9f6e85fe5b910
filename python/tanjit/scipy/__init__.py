"""Special functions and linear algebra, with SciPy's names."""

from tanjit.scipy import linalg, special

__all__ = ["linalg", "special"]
