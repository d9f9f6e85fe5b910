"""Records PyTorch's values and gradients in fixtures.txt, beside this file.

Run it with any Python that has PyTorch. A row's label is the one that a primitive's case gives to
`like_pytorch`, or that the test lists; a label may have several rows.
"""

from collections.abc import Callable, Iterator
from math import inf, nan
from pathlib import Path

import torch
from torch import Tensor, linalg, special
from torch.nn import functional

Row = tuple[str, Callable[..., Tensor], list[Tensor]]
DTYPES = {torch.float64: "f64", torch.complex128: "c128", torch.bool: "bool", torch.int64: "i64"}


def real(*values: float) -> Tensor:
    """A vector of f64."""
    return torch.tensor(values, dtype=torch.float64)


def grid(*shape: int) -> Tensor:
    """Distinct, unordered values of either sign."""
    count = torch.Size(shape).numel()
    return (torch.arange(1, count + 1, dtype=torch.float64) * 2.4).sin().reshape(shape) * 2


def turned(x: Tensor) -> Tensor:
    """Complex values in every quadrant, off the axes."""
    return torch.complex(x, (x * 7 + 1).cos())


ANYWHERE = real(-3.5, -0.7, 0.0, 0.3, 1.0, 6.25)
POSITIVE = real(1e-3, 0.3, 1.0, 2.5, 40.0)
UNIT = real(-0.9, -0.25, 0.0, 0.5, 0.99)
STEPS = real(-2.5, -1.0, -0.5, 0.0, 0.5, 1.5, 2.0, 2.7)
NO_POLES = real(-7.3, -2.5, -0.4, 0.1, 1.0, 2.0, 3.7, 21.0)
PLANE = turned(grid(6))

HOLOMORPHIC: dict[str, tuple[Callable[..., Tensor], Tensor]] = {
    "sqrt": (torch.sqrt, POSITIVE),
    "rsqrt": (torch.rsqrt, POSITIVE),
    "exp": (torch.exp, ANYWHERE),
    "exp2": (torch.exp2, ANYWHERE),
    "expm1": (torch.expm1, ANYWHERE),
    "log": (torch.log, POSITIVE),
    "log2": (torch.log2, POSITIVE),
    "log10": (torch.log10, POSITIVE),
    "log1p": (torch.log1p, UNIT),
    "logistic": (torch.sigmoid, ANYWHERE),
    "sin": (torch.sin, ANYWHERE),
    "cos": (torch.cos, ANYWHERE),
    "tan": (torch.tan, ANYWHERE),
    "asin": (torch.asin, UNIT),
    "acos": (torch.acos, UNIT),
    "atan": (torch.atan, ANYWHERE),
    "sinh": (torch.sinh, ANYWHERE),
    "cosh": (torch.cosh, ANYWHERE),
    "tanh": (torch.tanh, ANYWHERE),
    "asinh": (torch.asinh, ANYWHERE),
    "acosh": (torch.acosh, POSITIVE + 1),
    "atanh": (torch.atanh, UNIT),
}


def unary() -> Iterator[Row]:
    """Functions of one element."""
    for label, (function, points) in HOLOMORPHIC.items():
        yield label, function, [points]
        yield label, function, [PLANE]
    for points in (ANYWHERE, torch.cat([PLANE, torch.zeros(1)])):
        yield "abs", torch.abs, [points]
        yield "sign", torch.sgn, [points]
    yield "floor", torch.floor, [STEPS]
    yield "ceil", torch.ceil, [STEPS]
    yield "trunc", torch.trunc, [STEPS]
    yield "round_even", torch.round, [STEPS]
    yield "erf", torch.erf, [ANYWHERE]
    yield "erfc", torch.erfc, [ANYWHERE]
    yield "erf_inv", torch.erfinv, [UNIT]
    yield "lgamma", torch.lgamma, [NO_POLES]
    yield "digamma", torch.digamma, [NO_POLES]
    yield "cube", lambda x: x**3, [ANYWHERE]
    yield "cube", lambda x: x**3, [PLANE]


def binary() -> Iterator[Row]:
    """Functions of several elements."""
    a, b = grid(2, 6)
    for label, function in {"mul": torch.mul, "div": torch.div, "pow": torch.pow}.items():
        yield label, function, [a.abs(), b]
        yield label, function, [turned(a), turned(b)]
    yield "pow", torch.pow, [real(0, 0, 0, 0, 1, 2), real(0, 1, 2, 2.5, 3, 0)]
    yield "rem", torch.fmod, [a * 5, b]
    yield "floor_mod", torch.remainder, [a * 5, b]
    yield "atan2", torch.atan2, [a, b]
    yield "hypot", torch.hypot, [a, b]
    yield "copysign", torch.copysign, [real(-2, -2, 0, 3, 3), real(-1, 1, -1, -0.0, 0)]
    tied = [real(1, 2, 3, 0, inf, nan, 1), real(2, 2, 1, 0, inf, 1, nan)]
    yield "max", torch.maximum, tied
    yield "min", torch.minimum, tied
    yield "fmax", torch.fmax, tied
    yield "fmin", torch.fmin, tied
    bounded = [real(0, 0, 0, 2, 0, 0), real(-1, 0.5, 2, 1.5, 0, 1), real(1, 1, 1, 1, 1, 1)]
    yield "clamp", lambda low, x, high: x.clamp(low, high), bounded
    yield "fma", lambda a, b, c: torch.addcmul(c, a, b), list(grid(3, 4))
    yield "zeta", lambda q: special.zeta(3, q), [real(1, 0.2, 9, 300, -0.4, -20.3)]


def reductions() -> Iterator[Row]:
    """Reductions over the last axis of a matrix, and products of matrices."""
    tied = real(1, 3, 3, 2, 2, 2, -1, 0, -1).reshape(3, 3)
    zeros = real(2, 0, 5, 0, 0, 3).reshape(2, 3)
    for points in (grid(2, 4), tied):
        yield "reduce_max", lambda x: x.amax(1), [points]
        yield "reduce_min", lambda x: x.amin(1), [points]
    for points in (grid(2, 5), zeros, turned(grid(2, 3))):
        yield "reduce_prod", lambda x: x.prod(1), [points]
    yield "matmul", torch.matmul, [grid(2, 3), grid(3, 4)]
    yield "matmul", torch.matmul, [turned(grid(2, 3)), turned(grid(3, 2))]


def recomposed(a: Tensor) -> Tensor:
    """A function of a Hermitian matrix that the phases of its eigenvectors do not change."""
    values, vectors = linalg.eigh(a)
    return (vectors * values.sin()) @ vectors.mH


def polar(a: Tensor) -> Tensor:
    """Likewise for singular vectors."""
    u, _, vh = linalg.svd(a, full_matrices=False)
    return u @ vh


def matrices() -> Iterator[Row]:
    """Decompositions and solutions, real and complex."""
    reals = grid(3, 3).sin() ** 3 + torch.eye(3).flip(0)
    for a, b in ((reals, grid(3, 2)), (turned(reals), turned(grid(3, 2)))):
        definite = a @ a.mH + torch.eye(3)
        # Only the Hermitian part of the gradient has a meaning, and PyTorch leaves a rest.
        yield "cholesky", lambda a: linalg.cholesky((a + a.mH) / 2), [definite]
        yield "eigvalsh", linalg.eigvalsh, [definite]
        yield "eigh", recomposed, [definite]
        yield "det", linalg.det, [a]
        yield "logdet", lambda a: linalg.slogdet(a)[1], [a]
        yield "solve", linalg.solve, [a, b]
        yield "triangular", lambda a, b: linalg.solve_triangular(a, b, upper=False), [definite, b]
        yield "lu", lambda a: linalg.lu(a)[1] + linalg.lu(a)[2], [a]
        yield "qr", lambda a: linalg.qr(a)[0] + linalg.qr(a)[1], [a]
        yield "svdvals", linalg.svdvals, [a[:, :2]]
        yield "svd", polar, [a[:, :2]]


def windows() -> Iterator[Row]:
    """Running and sliding operations, with zeros and ties."""
    for points in (grid(7), real(3, 5, 0, 2, 0, 7), real(2, 1, 2, 0, 4, 4)):
        yield "cumprod", lambda x: x.cumprod(0), [points]
        yield "cummax", lambda x: x.cummax(0)[0], [points]
    for points in (grid(1, 2, 4, 6), grid(1, 2, 4, 6).round()):
        yield "max_pool", lambda x: functional.max_pool2d(x, 2), [points]
    images, kernel = grid(2, 2, 5, 4), grid(3, 2, 3, 2)
    yield "conv", lambda x, k: functional.conv2d(x, k, stride=(2, 1), padding=1), [images, kernel]


def line(role: str, array: Tensor) -> str:
    """`role dtype [shape] values`, a complex value as its two parts."""
    array = array.detach().resolve_conj().clone()
    parts = torch.view_as_real(array) if array.is_complex() else array.double()
    shape = ",".join(map(str, array.shape))
    return " ".join([role, DTYPES[array.dtype], f"[{shape}]", *map(repr, parts.flatten().tolist())])


def record(label: str, function: Callable[..., Tensor], points: list[Tensor]) -> str:
    """One fixture: inputs, output, a cotangent and the gradient of each inexact input."""
    inputs = [x.clone().requires_grad_(x.is_floating_point() or x.is_complex()) for x in points]
    output = function(*inputs)
    cotangent = grid(*output.shape)
    cotangent = turned(cotangent) if output.is_complex() else cotangent
    output.backward(cotangent)
    lines = [label, *(line("input", x) for x in inputs)]
    lines += [line("output", output), line("cotangent", cotangent)]
    lines += [line(f"gradient{k}", x.grad) for k, x in enumerate(inputs) if x.grad is not None]
    return "\n".join(lines)


def main() -> None:
    """Write the file."""
    rows = [row for family in (unary, binary, reductions, matrices, windows) for row in family()]
    header = f"Written by generate.py with PyTorch {torch.__version__}."
    text = "\n\n".join([header, *(record(*row) for row in rows)])
    Path(__file__).with_name("fixtures.txt").write_text(text + "\n")


if __name__ == "__main__":
    main()
