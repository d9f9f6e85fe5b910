"""`jit`, and the functions that ask about a computation without transforming it."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from tanjit import _native, tree
from tanjit._arguments import as_tuple, check_callable
from tanjit._scopes import Place

# Some parameters by position and by name: as the user gives them, and with each list complete.
_Given = tuple[int | Iterable[int] | None, str | Iterable[str] | None]
Chosen = tuple[Sequence[int], Sequence[str]]


@overload
def jit(
    fun: Callable[..., Any],
    /,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    backend: Place | None = None,
    device: Place | None = None,
    keep_unused: bool = False,
    inline: bool = False,
) -> _native.Jit: ...
@overload
def jit(
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    backend: Place | None = None,
    device: Place | None = None,
    keep_unused: bool = False,
    inline: bool = False,
) -> Callable[[Callable[..., Any]], _native.Jit]: ...
def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    backend: Place | None = None,
    device: Place | None = None,
    keep_unused: bool = False,
    inline: bool = False,
) -> Any:
    """Compiles `fun`, whose arguments and results are trees of arrays and numbers.

    `fun` runs only to be traced: once for each combination of tree structures, shapes, dtypes and
    static arguments. What it reads from outside is fixed at that time. Without `fun`, this returns
    a decorator.

    Args:
        static_argnums, static_argnames: Parameters whose hashable values reach `fun` as they are.
            Each new value compiles again.
        donate_argnums, donate_argnames: Parameters whose arrays are deleted by a call, so that the
            results can take over their memory.
        backend, device: Where to run: a name such as `"pjrt:cuda"`, or one of `devices(...)`.
            By default a call runs where its arguments are.
        keep_unused, inline: Accepted for JAX's sake. Unused arguments are always kept, and a
            compiled function is always inlined into a trace.

    >>> power = tanjit.jit(lambda x, n: x**n, static_argnames="n")
    >>> float(power(3.0, n=2))
    9.0
    """

    def compiled(fun: Callable[..., Any]) -> _native.Jit:
        static, donated = static_and_donated(
            "jit", fun, (static_argnums, static_argnames), (donate_argnums, donate_argnames)
        )
        if backend is not None and device is not None:
            raise ValueError("jit: give a backend or a device, not both")
        return _wrap(fun, static, donated, device if backend is None else backend)

    return compiled if fun is None else compiled(fun)


def _wrap(
    fun: Callable[..., Any], static: Chosen, donated: Chosen, place: Place | None
) -> _native.Jit:
    wrapper = _native.Jit(fun, static, donated, place)
    functools.update_wrapper(wrapper, fun, updated=())
    return wrapper


def static_and_donated(
    transform: str, fun: Callable[..., Any], static: _Given, donate: _Given
) -> tuple[Chosen, Chosen]:
    """The parameters of `fun` that the two pairs of options choose."""
    check_callable(transform, fun)
    fixed = _choose(fun, f"{transform}: static", *static)
    donated = _choose(fun, f"{transform}: donate", *donate)
    if both := {*fixed[0], *fixed[1]} & {*donated[0], *donated[1]}:
        raise ValueError(f"{transform}: the parameter {both.pop()!r} is both static and donated")
    return fixed, donated


def _choose(
    fun: Callable[..., Any],
    option: str,
    argnums: int | Iterable[int] | None,
    argnames: str | Iterable[str] | None,
) -> Chosen:
    """The positions and the names of the parameters that are given by either."""
    positions = as_tuple(() if argnums is None else argnums)
    names = (argnames,) if isinstance(argnames, str) else tuple(argnames or ())
    if not positions and not names:
        return (), ()
    try:
        parameters = inspect.signature(fun).parameters.values()
    except ValueError:
        return positions, names
    kinds = {p.kind for p in parameters}
    ordered = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    count = len(ordered)
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        if wrong := [i for i in positions if not -count <= i < count]:
            raise ValueError(f"{option}_argnums has {wrong[0]}, but there are {count} parameters")
        positions = tuple(i % count for i in positions)
    if inspect.Parameter.VAR_KEYWORD not in kinds and (unknown := set(names) - set(named)):
        raise ValueError(f"{option}_argnames has {unknown.pop()!r}, which is not in {named}")
    both = [(i, p.name) for i, p in enumerate(ordered) if i in positions or p.name in names]
    return [*positions, *(i for i, _ in both)], [*names, *(n for _, n in both if n in named)]


def reduce(function: Any, parts: tuple[Any, ...], make: Callable[..., Any] = _wrap) -> Any:
    """How a compiled function pickles: by name if it is a decorated one, or else by its parts."""
    found: Any = sys.modules.get(function.__module__)
    name = getattr(function, "__qualname__", "")
    for attribute in name.split("."):
        found = getattr(found, attribute, None)
    return name if found is function else (make, parts)


def eval_shape(fun: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of `fun` with a `ShapeDtypeStruct` for each array. Nothing is computed.

    Anything with a `shape` and a `dtype` may stand for an argument.
    """
    leaves, structure = tree.flatten((args, kwargs))

    def on_leaves(*leaves: Any) -> Any:
        args, kwargs = structure.unflatten(leaves)
        return fun(*args, **kwargs)

    return _native.eval_shape(on_leaves, leaves)


def block_until_ready(x: Any) -> Any:
    """Waits until every array in the tree `x` has been computed, and returns `x`."""
    for leaf in tree.leaves(x):
        if hasattr(leaf, "block_until_ready"):
            leaf.block_until_ready()
    return x


def device_get(x: Any) -> Any:
    """The tree `x` with a NumPy array for each array."""
    return tree.map(lambda leaf: np.asarray(leaf) if hasattr(leaf, "__dlpack__") else leaf, x)
