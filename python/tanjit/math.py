"""Float formats, fast-math modes, and every elementwise operation under its own name.

The operations broadcast and promote as those of `tanjit.numpy` do, but keep their exact meaning:
`div` of integers truncates, and `round` takes ties away from zero.
"""

import enum
from collections.abc import Callable
from typing import Any, TypeAlias

from tanjit import _native
from tanjit._native import Array

__all__ = [
    "DType",
    "Mode",
    "abs",
    "acos",
    "acosh",
    "add",
    "amdfp24",
    "and_",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cast",
    "cbrt",
    "ceil",
    "compare",
    "complex",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "count_leading_zeros",
    "current_mode",
    "digamma",
    "div",
    "erf",
    "erf_inv",
    "erfc",
    "exp",
    "exp2",
    "exp10",
    "expm1",
    "float_type",
    "floor",
    "floor_div",
    "floor_mod",
    "fma",
    "fmax",
    "fmin",
    "gamma",
    "hypot",
    "imag",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "logistic",
    "logistic_slope",
    "max",
    "min",
    "mode",
    "mul",
    "neg",
    "next_after",
    "not_",
    "nvtf32",
    "or_",
    "popcount",
    "pow",
    "pxr24",
    "real",
    "rem",
    "round",
    "round_even",
    "rsqrt",
    "shl",
    "shr",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "sub",
    "tan",
    "tanh",
    "tanh_slope",
    "trunc",
    "xor",
]

DType: TypeAlias = _native.DType


def float_type(p: int, e: int) -> Any:
    """The IEEE-style dtype with `p` stored significand bits (1 to 52) and `e` exponent bits (2 to 11).

    Every operation on it rounds to it, compiled or not.

    >>> float(tanjit.numpy.array(1.3).astype(tanjit.math.float_type(3, 3)))
    1.25
    """
    if p < 0 or e < 0:
        raise ValueError(f"float_type: expected numbers of bits, found {p} and {e}")
    return _native.float_type(p, e)


nvtf32: DType = _native.dtype("nvtf32")
"""NVIDIA's TensorFloat, `float_type(10, 8)`."""
amdfp24: DType = _native.dtype("amdfp24")
"""AMD's 24-bit float, `float_type(16, 7)`."""
pxr24: DType = _native.dtype("pxr24")
"""Pixar's 24-bit float, `float_type(15, 8)`."""


class Mode(enum.IntFlag):
    """The liberties that the compiler may take with a floating-point operation."""

    none = _native.parse_mode("none")
    """Strict IEEE 754: the default."""
    nnan = _native.parse_mode("nnan")
    """Assume that neither the operands nor the result are NaN."""
    ninf = _native.parse_mode("ninf")
    """Assume that neither the operands nor the result are infinite."""
    nsz = _native.parse_mode("nsz")
    """Treat the sign of a zero as free."""
    arcp = _native.parse_mode("arcp")
    """Multiply by a reciprocal instead of dividing."""
    contract = _native.parse_mode("contract")
    """Fuse a multiplication and an addition."""
    afn = _native.parse_mode("afn")
    """Approximate functions, within a documented bound."""
    reassoc = _native.parse_mode("reassoc")
    """Regroup sums and products."""
    finite = _native.parse_mode("finite")
    """`nnan | ninf`."""
    unsafe = _native.parse_mode("unsafe")
    """`nsz | arcp | reassoc`."""
    fast = _native.parse_mode("fast")
    """Every flag."""
    top = _native.parse_mode("top")
    """Another name for `none`."""
    bot = _native.parse_mode("bot")
    """Another name for `fast`."""


def mode(flags: Mode | str | int, /) -> "_native.Scope[Mode]":
    """A context or decorator in which operations on this thread get these liberties, and no others.

    `flags` is a `Mode`, its number, or names such as `"fast"` and `"nnan|contract"`. Derivatives
    of the operations inherit it, wherever they are taken.
    """
    if not isinstance(flags, str | int):
        raise TypeError(f"mode: expected a `Mode`, its number or its name, found {flags!r}")
    bits = _native.parse_mode(flags if isinstance(flags, str) else str(int(flags)))
    return _native.mode_scope(bits, Mode(bits))


def current_mode() -> Mode:
    """The liberties of the innermost `mode`."""
    return Mode(_native.current_mode())


def compare(a: Any, b: Any, /, predicate: str) -> Array:
    """One of the sixteen comparisons.

    `"e"`, `"ne"`, `"l"`, `"le"`, `"g"` and `"ge"` are false if an operand is NaN, and with a `u` in
    front they are true then. `"o"` holds if neither is NaN, `"u"` if one is, `"t"` always and `"f"`
    never.
    """
    return _native.math_compare(predicate, a, b)


def fma(a: Any, b: Any, c: Any, /) -> Array:
    """`a * b + c`, rounded once."""
    return _native.math_fma(a, b, c)


def cast(x: Any, /, dtype: Any) -> Array:
    """The same values in another dtype, rounded once."""
    return _native.asarray(x).astype(dtype)


def _named(function: Callable[..., Array], name: str, meaning: str) -> Callable[..., Array]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = meaning
    return function


def _unary(name: str, meaning: str) -> Callable[[Any], Array]:
    return _named(lambda x, /: _native.math_unary(name, x), name, meaning)


def _binary(name: str, meaning: str) -> Callable[[Any, Any], Array]:
    return _named(lambda a, b, /: _native.math_binary(name, a, b), name, meaning)


neg = _unary("neg", "`-x`; for floats `-0 - x`.")
abs = _unary("abs", "The magnitude; real for a complex operand.")
sign = _unary("sign", "-1 or 1; zeros and NaN are kept. For a complex operand, `z / |z|`.")
not_ = _unary("not", "Logical or bitwise complement.")
popcount = _unary("popcount", "The number of set bits.")
count_leading_zeros = _unary(
    "count_leading_zeros", "The number of clear bits above the highest set one."
)
floor = _unary("floor", "The greatest integer not above `x`.")
ceil = _unary("ceil", "The least integer not below `x`.")
trunc = _unary("trunc", "The integer part.")
round = _unary("round", "The nearest integer, ties away from zero.")
round_even = _unary("round_even", "The nearest integer, ties to even.")
real = _unary("real", "The real part.")
imag = _unary("imag", "The imaginary part; 0 for a float.")
conj = _unary("conj", "The complex conjugate.")
sqrt = _unary("sqrt", "The square root.")
rsqrt = _unary("rsqrt", "`1 / sqrt(x)`.")
cbrt = _unary("cbrt", "The cube root: real for a float, principal for a complex operand.")
exp = _unary("exp", "`e^x`.")
exp2 = _unary("exp2", "`2^x`.")
exp10 = _unary("exp10", "`10^x`.")
expm1 = _unary("expm1", "`e^x - 1`, accurate near 0.")
log = _unary("log", "The natural logarithm.")
log2 = _unary("log2", "The logarithm to base 2.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "`log(1 + x)`, accurate near 0.")
logistic = _unary("logistic", "`1 / (1 + e^-x)`.")
logistic_slope = _unary("logistic_slope", "The derivative of `logistic`.")
tanh_slope = _unary("tanh_slope", "The derivative of `tanh`.")
sin = _unary("sin", "The sine.")
cos = _unary("cos", "The cosine.")
tan = _unary("tan", "The tangent.")
asin = _unary("asin", "The inverse sine.")
acos = _unary("acos", "The inverse cosine.")
atan = _unary("atan", "The inverse tangent.")
sinh = _unary("sinh", "The hyperbolic sine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
tanh = _unary("tanh", "The hyperbolic tangent.")
asinh = _unary("asinh", "The inverse hyperbolic sine.")
acosh = _unary("acosh", "The inverse hyperbolic cosine.")
atanh = _unary("atanh", "The inverse hyperbolic tangent.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "`1 - erf(x)`, accurate for large `x`.")
erf_inv = _unary("erf_inv", "The inverse of the error function.")
gamma = _unary("gamma", "The gamma function.")
lgamma = _unary("lgamma", "`log |gamma(x)|`.")
digamma = _unary("digamma", "The derivative of `lgamma`.")

add = _binary("add", "`a + b`; for bools, or.")
sub = _binary("sub", "`a - b`.")
mul = _binary("mul", "`a * b`; for bools, and.")
div = _binary("div", "`a / b`. Integers truncate, and `a / 0` has all bits set.")
rem = _binary("rem", "The exact remainder with the sign of `a`. For integers `a rem 0` is `a`.")
floor_div = _binary(
    "floor_div",
    "The quotient rounded down, as NumPy's `//`. For integers `a // 0` has all bits set.",
)
floor_mod = _binary(
    "floor_mod", "The remainder with the sign of `b`, as NumPy's `%`. For integers `a % 0` is `a`."
)
pow = _binary("pow", "`a^b`. An integer to a negative power is 0, unless it is 1 or -1.")
min = _binary("min", "The lesser operand; NaN if either is, and -0 is below +0.")
max = _binary("max", "The greater operand; NaN if either is, and -0 is below +0.")
fmin = _binary("fmin", "As `min`, but a NaN loses to a number.")
fmax = _binary("fmax", "As `max`, but a NaN loses to a number.")
atan2 = _binary("atan2", "The angle of the point `(b, a)`.")
hypot = _binary("hypot", "`sqrt(a^2 + b^2)` without needless overflow.")
copysign = _binary("copysign", "The magnitude of `a` with the sign of `b`.")
next_after = _binary("next_after", "The neighbour of `a` in the direction of `b`.")
and_ = _binary("and", "Logical or bitwise and.")
or_ = _binary("or", "Logical or bitwise or.")
xor = _binary("xor", "Logical or bitwise exclusive or.")
shl = _binary("shl", "`a << b`; 0 if `b` is negative or not below the width.")
shr = _binary(
    "shr", "`a >> b`, filling with the sign of a signed type; all fill if `b` is out of range."
)
complex = _binary("complex", "The complex number `a + ib`.")
