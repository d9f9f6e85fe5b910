"""Programs in StableHLO text as functions. `jit(f).lower(...).as_text()` goes the other way."""

import functools
from collections.abc import Callable

from tanjit import _jit, _native
from tanjit._native import Array

__all__ = ["load"]


def load(text: str, *, differentiate_as_printed: bool = False) -> Callable[..., tuple[Array, ...]]:
    """The function `@main` of `text`, which takes arrays and returns a tuple of arrays.

    It is compiled on its first call, and composes with the transforms. But a text has no trace of
    `stop_gradient` or of custom rules, which JAX's own functions use too, so its derivative is an
    error unless tanjit has exported it and lost no rule. Use `from_jax`, or save `jax.grad(f)`.

    Args:
        differentiate_as_printed: Take the derivative of the operations in the text. It need not be
            that of the function that the text came from.

    >>> square = tanjit.stablehlo.load('''
    ...     func.func @main(%x: tensor<f64>) -> tensor<f64> {
    ...       %0 = stablehlo.multiply %x, %x : tensor<f64>
    ...       return %0 : tensor<f64>
    ...     }''', differentiate_as_printed=True)
    >>> float(tanjit.grad(lambda x: square(x)[0])(3.0))
    6.0
    """
    if not isinstance(text, str):
        raise TypeError(
            f"expected StableHLO text as a `str`, found a `{type(text).__name__}`. "
            "Pass `lowered.as_text()`, or the contents of the file"
        )
    parse = functools.partial(_native.StableHloFunction, text, as_printed=differentiate_as_printed)
    imported = {_native.current_mode(): parse()}

    def main(*arrays: Array) -> tuple[Array, ...]:
        mode = _native.current_mode()
        if mode not in imported:
            imported[mode] = parse()
        return imported[mode](*arrays)

    return _jit.jit(main)
