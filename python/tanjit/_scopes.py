"""Settings that hold on one thread, for a `with` block or a decorated function."""

from collections.abc import Iterator
from contextlib import contextmanager

from tanjit import _native

Place = _native.Device | _native.Sharding | str


@contextmanager
def default_device(device: Place | None, /) -> Iterator[None]:
    """A context or decorator in which this thread computes on `device`, wherever the arrays are.

    `None` lets programs follow their arguments again.
    """
    _native.enter_device(device)
    try:
        yield
    finally:
        _native.leave_device()


@contextmanager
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


@contextmanager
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
