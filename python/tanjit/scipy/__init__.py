"""Special functions and linear algebra, with SciPy's names."""

from tanjit.scipy import linalg as linalg
from tanjit.scipy import special as special
