"""Functions that work on each element, with broadcasting and promotion."""

from __future__ import annotations

from tanjit._native import Array, asarray
from tanjit._ops import kind_of, many, ops, refuse, widen
from tanjit.typing import ArrayLike


def abs(x: ArrayLike, /) -> Array:
    """The magnitude, which is real for complex elements. Its slope at 0 is 0."""
    return ops.abs(x)


def fabs(x: ArrayLike, /) -> Array:
    """The magnitude, as a float."""
    return ops.abs(many.inexact([x])[0])


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1, or `z / abs(z)` for a complex `z`."""
    return ops.sign(x)


def signbit(x: ArrayLike, /) -> Array:
    """Where the sign bit is set: for negative numbers, and for -0."""
    return ops.signbit(x)


def negative(x: ArrayLike, /) -> Array:
    """`-x`."""
    return ops.neg(x)


def positive(x: ArrayLike, /) -> Array:
    """`+x`."""
    return asarray(x)


def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`."""
    return ops.recip(x)


def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    return ops.square(x)


def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return ops.sqrt(x)


def cbrt(x: ArrayLike, /) -> Array:
    """The cube root."""
    return ops.cbrt(x)


def floor(x: ArrayLike, /) -> Array:
    """The greatest integer not above each element."""
    return ops.floor(x)


def ceil(x: ArrayLike, /) -> Array:
    """The least integer not below each element."""
    return ops.ceil(x)


def trunc(x: ArrayLike) -> Array:
    """The integer part."""
    return ops.trunc(x)


def rint(x: ArrayLike, /) -> Array:
    """The nearest integer as a float, with ties to even."""
    return ops.round(widen(x, float) if kind_of(asarray(x)) in "biu" else x, 0)


def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate."""
    return ops.conj(x)


def real(val: ArrayLike, /) -> Array:
    """The real part."""
    return ops.real(val)


def imag(val: ArrayLike, /) -> Array:
    """The imaginary part."""
    return ops.imag(val)


def exp(x: ArrayLike, /) -> Array:
    """`e ** x`."""
    return ops.exp(x)


def exp2(x: ArrayLike, /) -> Array:
    """`2 ** x`."""
    return ops.exp2(x)


def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near 0."""
    return ops.expm1(x)


def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return ops.log(x)


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2."""
    return ops.log2(x)


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10."""
    return ops.log10(x)


def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near 0."""
    return ops.log1p(x)


def sin(x: ArrayLike, /) -> Array:
    """The sine."""
    return ops.sin(x)


def cos(x: ArrayLike, /) -> Array:
    """The cosine."""
    return ops.cos(x)


def tan(x: ArrayLike, /) -> Array:
    """The tangent."""
    return ops.tan(x)


def asin(x: ArrayLike, /) -> Array:
    """The inverse sine."""
    return ops.asin(x)


def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine."""
    return ops.acos(x)


def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent."""
    return ops.atan(x)


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return ops.sinh(x)


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return ops.cosh(x)


def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent."""
    return ops.tanh(x)


def asinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return ops.asinh(x)


def acosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return ops.acosh(x)


def atanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return ops.atanh(x)


def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0 and smooth there."""
    return ops.sinc(x)


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and order 0."""
    return ops.i0(x)


def deg2rad(x: ArrayLike, /) -> Array:
    """Angles in degrees, in radians."""
    return ops.to_radians(x)


def rad2deg(x: ArrayLike, /) -> Array:
    """Angles in radians, in degrees."""
    return ops.to_degrees(x)


def isnan(x: ArrayLike, /) -> Array:
    """Where an element, or a part of a complex one, is NaN."""
    return ops.is_nan(x)


def isinf(x: ArrayLike, /) -> Array:
    """Where an element, or a part of a complex one, is infinite."""
    return ops.is_infinite(x)


def isfinite(x: ArrayLike, /) -> Array:
    """Where an element is neither infinite nor NaN."""
    return ops.is_finite(x)


def isposinf(x: ArrayLike, /) -> Array:
    """Where an element is plus infinity."""
    return ops.is_infinite(x) & ops.gt(x, 0)


def isneginf(x: ArrayLike, /) -> Array:
    """Where an element is minus infinity."""
    return ops.is_infinite(x) & ops.lt(x, 0)


def isreal(x: ArrayLike) -> Array:
    """Where the imaginary part is zero."""
    return ops.equal(ops.imag(x), 0)


def iscomplex(x: ArrayLike) -> Array:
    """Where the imaginary part is not zero."""
    return ops.not_equal(ops.imag(x), 0)


def invert(x: ArrayLike, /) -> Array:
    """`~x`: each bit flipped."""
    return ops.invert(x)


def bitwise_count(x: ArrayLike, /) -> Array:
    """The number of set bits in the magnitude."""
    return asarray(ops.count_ones(ops.abs(x)), "uint8")


def logical_not(x: ArrayLike, /) -> Array:
    """Where an element is false or zero."""
    return ~asarray(x, bool)


def add(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x + y`."""
    return ops.add(x, y)


def subtract(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x - y`."""
    return ops.sub(x, y)


def multiply(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x * y`."""
    return ops.mul(x, y)


def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`. Integers are divided as floats."""
    return ops.div(x1, x2)


def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 // x2`: the quotient rounded down."""
    return ops.floor_div(x1, x2)


def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 % x2`: the exact remainder with the sign of `x2`."""
    return ops.remainder(x1, x2)


def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The exact remainder with the sign of `x1`."""
    return ops.fmod(x1, x2)


def power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`, with the special cases of IEEE 754."""
    return ops.pow(x1, x2)


def float_power(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x ** y` in floats."""
    return ops.pow(*many.inexact([x, y]))


def maximum(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The greater operand, or NaN if either is. A tie shares the derivative evenly."""
    return ops.maximum(x, y)


def minimum(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The lesser operand, or NaN if either is. A tie shares the derivative evenly."""
    return ops.minimum(x, y)


def fmax(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The greater operand, where a NaN loses to a number."""
    return ops.fmax(x1, x2)


def fmin(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The lesser operand, where a NaN loses to a number."""
    return ops.fmin(x1, x2)


def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point `(x2, x1)`."""
    return ops.atan2(x1, x2)


def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`sqrt(x1 ** 2 + x2 ** 2)`, without needless overflow."""
    return ops.hypot(x1, x2)


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    return ops.copysign(x1, x2)


def nextafter(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The neighbour of `x` in the direction of `y`."""
    return ops.next_after(x, y)


def ldexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * 2 ** x2` for an integer `x2`, rounded once."""
    return ops.ldexp(x1, x2)


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    return ops.logaddexp(x1, x2)


def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log2(2 ** x1 + 2 ** x2)`, without overflow."""
    return ops.logaddexp2(x1, x2)


def heaviside(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""
    return ops.heaviside(x1, x2)


def gcd(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The greatest common divisor."""
    return ops.gcd(x1, x2)


def lcm(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The least common multiple."""
    return ops.lcm(x1, x2)


def equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x == y`."""
    return ops.equal(x, y)


def not_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x != y`, which is true for NaN."""
    return ops.not_equal(x, y)


def less(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x < y`."""
    return ops.lt(x, y)


def less_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x <= y`."""
    return ops.le(x, y)


def greater(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x > y`."""
    return ops.gt(x, y)


def greater_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x >= y`."""
    return ops.ge(x, y)


def bitwise_and(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x & y`."""
    return ops.bit_and(x, y)


def bitwise_or(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x | y`."""
    return ops.bit_or(x, y)


def bitwise_xor(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x ^ y`."""
    return ops.bit_xor(x, y)


def left_shift(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x << y`."""
    return ops.shift_left(x, y)


def right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >> x2`, filled with the sign of a signed integer."""
    return ops.shift_right(x1, x2)


def logical_and(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Where both elements are true or not zero."""
    return ops.bit_and(asarray(x, bool), asarray(y, bool))


def logical_or(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Where either element is true or not zero."""
    return ops.bit_or(asarray(x, bool), asarray(y, bool))


def logical_xor(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Where just one of the elements is true or not zero."""
    return ops.bit_xor(asarray(x, bool), asarray(y, bool))


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """`(x1 // x2, x1 % x2)`."""
    return ops.floor_div(x1, x2), ops.remainder(x1, x2)


def modf(x: ArrayLike, /) -> tuple[Array, Array]:
    """The fractional part and the integer part, both floats with the sign of `x`."""
    (x,) = many.inexact([x])
    return ops.fract(x), ops.trunc(x)


def frexp(x: ArrayLike, /) -> tuple[Array, Array]:
    """`(m, e)` with `x == m * 2 ** e` and the magnitude of `m` from 0.5 to below 1."""
    mantissa, exponent = many.frexp(x)
    return mantissa, exponent


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle in the complex plane, in radians or in degrees."""
    return ops.to_degrees(ops.angle(z)) if deg else ops.angle(z)


def round(a: ArrayLike, decimals: int = 0, out: None = None) -> Array:
    """The nearest multiples of `10 ** -decimals`, with ties to even."""
    refuse(out=out)
    return ops.round(a, decimals)


def clip(arr: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """The nearest values between `min` and `max`. At either bound the slope is still 1."""
    if min is not None and max is not None:
        return ops.clip(arr, min, max)
    if min is not None:
        return ops.select(ops.lt(arr, min) | ops.is_nan(min), min, arr)
    return asarray(arr) if max is None else ops.select(ops.gt(arr, max) | ops.is_nan(max), max, arr)


def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Array:
    """Replace NaN and the infinities, the latter by default with the nearest finite numbers."""
    return ops.nan_to_num(x, nan, posinf, neginf)


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Where `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    close = ops.is_close(a, b, rtol, atol)
    return close | (ops.is_nan(a) & ops.is_nan(b)) if equal_nan else close


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Whether `isclose` holds everywhere."""
    return isclose(a, b, rtol, atol, equal_nan).all()


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Whether the shapes and all elements are equal."""
    a1, a2 = asarray(a1), asarray(a2)
    if a1.shape != a2.shape:
        return asarray(False)
    same = ops.equal(a1, a2)
    return (same | (ops.is_nan(a1) & ops.is_nan(a2)) if equal_nan else same).all()


absolute = abs
arccos, arcsin, arctan, arctan2 = acos, asin, atan, atan2
arccosh, arcsinh, arctanh = acosh, asinh, atanh
around = round
bitwise_invert = bitwise_not = invert
bitwise_left_shift, bitwise_right_shift = left_shift, right_shift
conjugate = conj
degrees, radians = rad2deg, deg2rad
mod = remainder
pow = power
true_divide = divide
