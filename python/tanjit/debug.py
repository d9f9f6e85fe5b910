"""Looking inside compiled programs: at their values, at the source of a NaN, at recompilation."""

import builtins
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tanjit import _native
from tanjit._callback import call_back

__all__ = ["callback", "debug_nans", "log_compiles", "print"]


def callback(
    callback: Callable[..., Any], /, *args: Any, ordered: bool = False, **kwargs: Any
) -> None:
    """Calls `callback(*args, **kwargs)` with concrete arrays each time that the program gets here.

    That is on every step of a loop and for every element under `vmap`, always in the order of the
    program, whatever `ordered` says. Derivatives do not repeat the call. An exception ends the
    program and reaches its caller.
    """

    def observe(*args: Any, **kwargs: Any) -> None:
        callback(*args, **kwargs)

    call_back(observe, None, args, kwargs, has_effect=True)


def print(fmt: str, /, *args: Any, ordered: bool = False, **kwargs: Any) -> None:
    """Prints `fmt.format(*args, **kwargs)` whenever `callback` would be called.

    >>> def step(total, x):
    ...     tanjit.debug.print("{} + {x:.1f}", total, x=x)
    ...     return total + x, None
    >>> _ = tanjit.lax.scan(step, 0.0, tanjit.numpy.array([1.0, 2.0]))
    0.0 + 1.0
    1.0 + 2.0
    """
    if not isinstance(fmt, str):
        raise TypeError(
            f"debug.print: expected a format such as '{{}}', found a `{type(fmt).__name__}`"
        )
    callback(lambda args, kwargs: builtins.print(fmt.format(*args, **kwargs)), args, kwargs)


@contextlib.contextmanager
def debug_nans(enabled: bool = True, /) -> Iterator[None]:
    """A scope in which a result that holds a NaN raises `FloatingPointError`.

    The message names the operation that made the NaN, and its line. Outside any such scope,
    the environment variable `TANJIT_DEBUG_NANS` decides.
    """
    outer = _native.replace_debug_nans(bool(enabled))
    try:
        yield
    finally:
        _native.replace_debug_nans(outer)


@contextlib.contextmanager
def log_compiles(enabled: bool = True, /) -> Iterator[None]:
    """A scope in which each compilation by `jit` is logged, with the argument that changed.

    The lines are warnings of the logger `tanjit`. Outside any such scope, `TANJIT_LOG_COMPILES=1`
    sends them to standard error.
    """
    from tanjit._describe import compile_log

    outer = compile_log(enabled).install()
    try:
        yield
    finally:
        outer.install()
