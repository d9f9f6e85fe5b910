"""Programs in StableHLO text as functions. `jit(f).lower(...).as_text()` goes the other way."""

from collections.abc import Callable

from tanjit import _jit, _native
from tanjit._native import Array

__all__ = ["load"]


def load(text: str) -> Callable[..., tuple[Array, ...]]:
    """The function `@main` of `text`, which takes arrays and returns a tuple of arrays.

    It is compiled on its first call, and composes with the transforms. Its derivative is that of
    the operations in the text, which has no trace of JAX's `stop_gradient` or custom rules:
    `from_jax` keeps those.

    >>> square = tanjit.stablehlo.load('''
    ...     func.func @main(%x: tensor<f64>) -> tensor<f64> {
    ...       %0 = stablehlo.multiply %x, %x : tensor<f64>
    ...       return %0 : tensor<f64>
    ...     }''')
    >>> float(tanjit.grad(lambda x: square(x)[0])(3.0))
    6.0
    """
    if not isinstance(text, str):
        raise TypeError(
            f"expected StableHLO text as a `str`, found a `{type(text).__name__}`. "
            "Pass `lowered.as_text()`, or the contents of the file"
        )
    imported = {_native.current_mode(): _native.StableHloFunction(text)}

    def main(*arrays: Array) -> tuple[Array, ...]:
        mode = _native.current_mode()
        if mode not in imported:
            imported[mode] = _native.StableHloFunction(text)
        return imported[mode](*arrays)

    return _jit.jit(main)
