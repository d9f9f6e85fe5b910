"""Linear algebra on the matrices in the last two axes; leading axes are a batch.

SciPy's options to overwrite or to check the operands are accepted and have no effect.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from tanjit._native import Array, asarray
from tanjit._ops import many, ops, refuse
from tanjit.numpy import atleast_1d, atleast_2d, linalg
from tanjit.typing import ArrayLike

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "expm", "inv", "lu",
    "lu_factor", "lu_solve", "qr", "solve", "solve_triangular", "svd", "toeplitz",
]  # fmt: skip


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """The upper `U` with `U.conj().T @ U == a`, or its adjoint. It reads only that triangle of `a`."""
    return linalg.cholesky(a, upper=not lower, symmetrize_input=False)


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """What `cho_solve` takes: the `cholesky` factor, and `lower`."""
    return cholesky(a, lower), lower


def _system(solve: Callable[[Array], Array], a: ArrayLike, b: ArrayLike) -> Array:
    """`solve(b)`, where `b` has vectors if it has one axis less than `a`."""
    a, b = asarray(a), asarray(b)
    if 1 < b.ndim == a.ndim - 1 and b.shape[-1] == a.shape[-1]:
        return solve(b[..., None])[..., 0]
    return solve(b)


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The solution of `a @ x == b`, from what `cho_factor` gave for `a`."""
    c, lower = c_and_lower
    return _system(lambda b: ops.cholesky_solve(c if lower else ops.conj(asarray(c).mT), b), c, b)


def _transposition(trans: int | str) -> int:
    """0 for the matrix itself, 1 for its transpose and 2 for its adjoint."""
    for code, name in enumerate("NTC"):
        if trans in (code, name):
            return code
    raise ValueError(f"expected 0, 1, 2, 'N', 'T' or 'C' as `trans`, found {trans!r}")


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: Any = None,
    check_finite: bool = True,
) -> Array:
    """The solution of `a @ x == b` for one triangle of `a`, its transpose ("T") or adjoint ("C")."""
    code = _transposition(trans)
    if code:
        a, lower = asarray(ops.conj(a) if code == 2 else a).mT, not lower
    return _system(lambda b: ops.solve_triangular(a, b, lower, unit_diagonal), a, b)


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    debug: bool = False,
    check_finite: bool = True,
    assume_a: str = "gen",
) -> Array:
    """The solution of `a @ x == b`. Only with `assume_a="pos"` does it read just one triangle."""
    refuse(assume_a=assume_a not in ("gen", "sym", "her", "pos"))
    return cho_solve(cho_factor(a, lower), b) if assume_a == "pos" else ops.solve(a, b)


def lu(
    a: ArrayLike, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, ...]:
    """`(P, L, U)` with `P @ L @ U == a`, or with `permute_l` the pair `(P @ L, U)`."""
    order, lower, upper = many.lu(a)
    if permute_l:
        return ops.reorder(lower, ops.argsort(order, -1, False)[..., None], -2), upper
    return ops.one_hot(order, order.shape[-1], lower.real.dtype).mT, lower, upper


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """What `lu_solve` takes: both factors in one matrix, and the row swapped with each in turn."""
    factors, swaps, _ = many.lu_factor(a)
    return factors, swaps


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The solution of `a @ x == b` from `lu_factor(a)`. For `trans`, see `solve_triangular`."""
    (factors, swaps), code = lu_and_piv, _transposition(trans)
    factors = ops.conj(factors) if code == 2 else factors
    return _system(lambda b: ops.lu_solve(factors, swaps, b, code), factors, b)


def inv(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The inverse."""
    return ops.inv(a)


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The determinant."""
    return ops.det(a)


def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: Any = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    """`(Q, R)` with a square `Q`, or an "economic" one. The mode "r" gives `(R,)`."""
    refuse(pivoting=pivoting, mode=mode not in ("full", "economic", "r"))
    return many.qr(a, mode != "economic")[mode == "r" :]


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """`(U, S, Vh)` with descending singular values `S`, or without `compute_uv` just those."""
    return many.svd(a, full_matrices) if compute_uv else ops.svdvals(a)


def eigh(
    a: ArrayLike,
    b: None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    *,
    check_finite: bool = True,
) -> Any:
    """The ascending eigenvalues of the Hermitian part of `a`, and its eigenvectors as columns.

    As in JAX, and unlike in SciPy, both triangles count whatever `lower` says.
    """
    refuse(b=b)
    return ops.eigvalsh(a) if eigvals_only else many.eigh(a)


def expm(
    A: ArrayLike, *, upper_triangular: bool = False, max_squarings: int | None = None
) -> Array:
    """The matrix exponential. With `max_squarings`, a 1-norm over `5.37 * 2 ** that` gives NaN."""
    return ops.expm(A, max_squarings)


def block_diag(*arrs: ArrayLike) -> Array:
    """The matrix with these blocks along its diagonal, and zeros elsewhere."""
    blocks = [atleast_2d(x) for x in arrs or [()]]
    edges = [0, *itertools.accumulate(x.shape[1] for x in blocks)]
    bands = [
        ops.pad(x, [(0, 0), (edges[k], edges[-1] - edges[k + 1])], 0) for k, x in enumerate(blocks)
    ]
    return ops.concatenate(bands, 0)


def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Array:
    """The matrix with this first column and row that is constant along each diagonal.

    Without `r` it is Hermitian.
    """
    return ops.toeplitz(atleast_1d(c), atleast_1d(ops.conj(c) if r is None else r))
