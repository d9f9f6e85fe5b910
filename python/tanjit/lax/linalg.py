"""The decompositions, with the conventions of StableHLO and LAPACK."""

from __future__ import annotations

from typing import Any

from tanjit._native import Array, asarray
from tanjit._ops import many, ops
from tanjit.numpy import linalg
from tanjit.typing import ArrayLike

__all__ = [
    "cholesky", "eigh", "lu", "qr", "svd", "triangular_solve", "tridiagonal_solve",
]  # fmt: skip


def cholesky(x: ArrayLike, *, symmetrize_input: bool = True) -> Array:
    """The lower `L` with `L @ L.conj().T == x`. It is NaN unless `x` is positive definite."""
    return linalg.cholesky(x, symmetrize_input=symmetrize_input)


def triangular_solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    left_side: bool = False,
    lower: bool = False,
    transpose_a: bool = False,
    conjugate_a: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    """The solution of `x @ a == b`, or on the `left_side` of `a @ x == b`, for a triangle of `a`."""
    a, b = asarray(ops.conj(a) if conjugate_a else a), asarray(b)
    if transpose_a == left_side:
        a, lower = a.mT, not lower
    if b.ndim < a.ndim:
        return ops.solve_triangular(a, b[..., None], lower, unit_diagonal)[..., 0]
    x = ops.solve_triangular(a, b if left_side else b.mT, lower, unit_diagonal)
    return x if left_side else x.mT


def tridiagonal_solve(dl: ArrayLike, d: ArrayLike, du: ArrayLike, b: ArrayLike) -> Array:
    """The solution of `a @ x == b`, where row `i` of `a` holds `dl[i]`, `d[i]` and `du[i]`.

    `dl[0]` and `du[-1]` are ignored. The solution is NaN if `a` is singular.
    """
    return ops.tridiagonal_solve(dl, d, du, b)


def lu(x: ArrayLike) -> tuple[Array, ...]:
    """Both triangular factors in one matrix, the row swapped with each in turn, and the rows' order."""
    return many.lu_factor(x)


def qr(x: ArrayLike, *, full_matrices: bool = True) -> tuple[Array, ...]:
    """`(Q, R)`: orthonormal columns, and an upper triangle."""
    return many.qr(x, full_matrices)


def svd(x: ArrayLike, *, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """`(U, S, Vh)` with descending singular values `S`, or without `compute_uv` just those."""
    return many.svd(x, full_matrices) if compute_uv else ops.svdvals(x)


def eigh(x: ArrayLike, *, lower: bool = True, symmetrize_input: bool = True) -> tuple[Array, Array]:
    """The eigenvectors of a Hermitian matrix as columns, and then its ascending eigenvalues."""
    values, vectors = linalg.eigh(x, "L" if lower else "U", symmetrize_input)
    return vectors, values
