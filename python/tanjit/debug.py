"""Looking at the values inside compiled programs."""

import builtins
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tanjit import _callback

__all__ = ["callback", "print"]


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

    _callback.call_back(observe, None, args, kwargs, has_effect=True)


def print(fmt: str, /, *args: Any, ordered: bool = False, **kwargs: Any) -> None:
    """Prints `fmt.format(*args, **kwargs)` when `callback` would. It must use each argument.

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
    callback(lambda *both: builtins.print(_Formatter().vformat(fmt, *both)), args, kwargs)


class _Formatter(string.Formatter):
    def check_unused_args(
        self, used_args: set[int | str], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        if unused := [key for key in (*range(len(args)), *kwargs) if key not in used_args]:
            raise ValueError(f"debug.print: the format has no `{{}}` for the arguments {unused}")
