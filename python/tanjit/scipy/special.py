"""Special functions of real floats."""

from __future__ import annotations

from typing import Any

from tanjit._native import Array
from tanjit._ops import Axes, many, ops
from tanjit.typing import ArrayLike

__all__ = [
    "beta", "betainc", "betaln", "digamma", "entr", "erf", "erfc", "erfinv", "expit", "factorial",
    "gamma", "gammainc", "gammaincc", "gammaln", "gammasgn", "i0", "i0e", "i1", "i1e", "kl_div",
    "log_ndtr", "log_softmax", "logit", "logsumexp", "multigammaln", "ndtr", "ndtri", "polygamma",
    "rel_entr", "softmax", "xlog1py", "xlogy", "zeta",
]  # fmt: skip


def erf(x: ArrayLike) -> Array:
    """The error function."""
    return ops.erf(x)


def erfc(x: ArrayLike) -> Array:
    """`1 - erf(x)`, accurate for large `x`."""
    return ops.erfc(x)


def erfinv(x: ArrayLike) -> Array:
    """The inverse of the error function."""
    return ops.erf_inv(x)


def ndtr(x: ArrayLike) -> Array:
    """The probability that a standard normal variable is below `x`."""
    return ops.ndtr(x)


def log_ndtr(x: ArrayLike) -> Array:
    """The logarithm of `ndtr`, accurate in both tails."""
    return ops.log_ndtr(x)


def ndtri(p: ArrayLike) -> Array:
    """The inverse of `ndtr`, accurate also for tiny `p`."""
    return ops.ndtri(p)


def gamma(x: ArrayLike) -> Array:
    """The gamma function."""
    return ops.gamma(x)


def gammaln(x: ArrayLike) -> Array:
    """The logarithm of the magnitude of the gamma function."""
    return ops.lgamma(x)


def gammasgn(x: ArrayLike) -> Array:
    """The sign of the gamma function, which is NaN at the negative integers."""
    return ops.gammasgn(x)


def digamma(x: ArrayLike) -> Array:
    """The derivative of `gammaln`."""
    return ops.digamma(x)


def polygamma(n: ArrayLike, x: ArrayLike) -> Array:
    """The `n`-th derivative of `digamma`."""
    return ops.polygamma(n, x)


def gammainc(a: ArrayLike, x: ArrayLike) -> Array:
    """The probability that a gamma variable of shape `a` is below `x`."""
    return ops.gammainc(a, x)


def gammaincc(a: ArrayLike, x: ArrayLike) -> Array:
    """`1 - gammainc(a, x)`, accurate also where that is tiny."""
    return ops.gammaincc(a, x)


def factorial(n: ArrayLike) -> Array:
    """`gamma(n + 1)`, and 0 for a negative `n`."""
    return ops.factorial(n)


def beta(a: ArrayLike, b: ArrayLike) -> Array:
    """`gamma(a) * gamma(b) / gamma(a + b)`."""
    return ops.beta(a, b)


def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """The probability that a beta variable with the parameters `a` and `b` is below `x`."""
    return ops.betainc(a, b, x)


def betaln(a: ArrayLike, b: ArrayLike) -> Array:
    """The logarithm of the magnitude of `beta`, accurate also if an argument is large."""
    return ops.betaln(a, b)


def zeta(x: ArrayLike, q: ArrayLike = 1) -> Array:
    """Hurwitz's zeta function: the sum of `(q + k) ** -x` over all natural `k`, for `x > 1`."""
    return ops.zeta(x, q)


def expit(x: ArrayLike) -> Array:
    """`1 / (1 + exp(-x))`."""
    return ops.sigmoid(x)


def logit(x: ArrayLike) -> Array:
    """`log(x / (1 - x))`, the inverse of `expit`."""
    return ops.logit(x)


def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log(y)`, which is 0 where `x` is, unless `y` is NaN."""
    return ops.xlogy(x, y)


def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log1p(y)`, which is 0 where `x` is, unless `y` is NaN."""
    return ops.xlog1py(x, y)


def entr(x: ArrayLike) -> Array:
    """`-x * log(x)`, which is 0 at 0 and minus infinity below."""
    return ops.entr(x)


def rel_entr(p: ArrayLike, q: ArrayLike) -> Array:
    """`p * log(p / q)`, which is 0 where `p` is, and infinite outside the domain."""
    return ops.rel_entr(p, q)


def kl_div(p: ArrayLike, q: ArrayLike) -> Array:
    """`rel_entr(p, q) - p + q`."""
    return ops.kl_div(p, q)


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and order 0."""
    return ops.i0(x)


def i0e(x: ArrayLike) -> Array:
    """`exp(-abs(x)) * i0(x)`."""
    return ops.i0e(x)


def i1(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and order 1."""
    return ops.i1(x)


def i1e(x: ArrayLike) -> Array:
    """`exp(-abs(x)) * i1(x)`."""
    return ops.i1e(x)


def multigammaln(a: ArrayLike, d: int) -> Array:
    """The logarithm of the gamma function of the matrices of order `d`."""
    return ops.multigammaln(a, d)


def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
) -> Any:
    """`log(sum(b * exp(a)))` without overflow.

    With `return_sign`, the logarithm of the sum's magnitude, and its sign.
    """
    if b is None and not return_sign:
        return ops.logsumexp((a, where, False), (axis, keepdims))
    weights = 1 if b is None else b
    weights = weights if where is None else ops.select(where, weights, 0)
    magnitude, sign = many.signed_logsumexp(a, weights, (axis, keepdims))
    return (magnitude, sign) if return_sign else magnitude + ops.log(sign)


def softmax(x: ArrayLike, /, *, axis: Axes = None) -> Array:
    """`exp(x)`, scaled to sum to 1 along `axis`, by default over all elements."""
    return ops.softmax((x, None, False), (axis, False))


def log_softmax(x: ArrayLike, /, *, axis: Axes = None) -> Array:
    """The logarithm of `softmax`, accurate also where that underflows."""
    return ops.log_softmax((x, None, False), (axis, False))
