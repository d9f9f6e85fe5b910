"""What `from_jax` returns: the passage from JAX's trees to a compiled tanjit function, and back."""

from __future__ import annotations

import dataclasses
import functools
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray

import tanjit
from tanjit._jax.flat import Mask, merged
from tanjit._jax.lowering import accept_tanjit_arrays, is_key, trace_context, trace_state_clean
from tanjit._jax.program import Program
from tanjit._jit import Chosen, reduce
from tanjit._native import Array

# How many tree structures and static arguments of one function stay compiled.
_CAPACITY = 256
# The classes of leaves that mean the same to both libraries.
_PLAIN = frozenset({Array, np.ndarray, float, complex, bool})

# What `from_jax` returns is often passed on to JAX.
accept_tanjit_arrays()


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Fixed:
    """A static argument. Its class counts, since `1 == 1.0`."""

    kind: type
    value: Hashable


@dataclasses.dataclass(eq=False)
class Layout:
    """All of a call but its arrays."""

    donated: Chosen
    structure: Any
    # JAX's type of each leaf whose array does not tell it, by position.
    special: tuple[tuple[int, Any], ...]
    # JAX's configuration, which tracing depends on.
    settings: Hashable

    @functools.cached_property
    def is_donated(self) -> Mask:
        """Which leaves are donated."""
        args, kwargs = (part.children() for part in self.structure.children())
        names = self.structure.children()[1].node_data()[1]
        marks = [_has(self.donated, i, len(args)) for i in range(len(args))]
        marks += [name in self.donated[1] for name in names]
        parts = zip(marks, args + kwargs, strict=True)
        return tuple(mark for mark, part in parts for _ in range(part.num_leaves))

    def arguments(self, leaves: Iterable[Any]) -> tuple[list[Any], dict[str, Any]]:
        def plain(argument: Any) -> Any:
            return argument.value if isinstance(argument, _Fixed) else argument

        args, kwargs = self.structure.unflatten(leaves)
        return [plain(x) for x in args], {name: plain(x) for name, x in kwargs.items()}


@dataclasses.dataclass(eq=False)
class _Results:
    """What turns the arrays that a call gives into JAX's tree."""

    structure: Any
    special: list[tuple[int, Any]]
    arrays: Sequence[Array]

    def rebuild(self, arrays: Sequence[Array]) -> Any:
        leaves: list[Any] = list(arrays)
        for position, ty in self.special:
            if ty.dtype == jax.dtypes.float0:
                leaves[position] = np.zeros(ty.shape, ty.dtype)
            elif not tanjit._native.is_tracing():
                data = np.array(leaves[position])
                leaves[position] = jax.random.wrap_key_data(data, impl=ty.dtype._impl)
        return self.structure.unflatten(leaves)


tanjit.tree.register_pytree_node(
    _Results,
    lambda results: (results.arrays, dataclasses.replace(results, arrays=())),
    _Results.rebuild,
)


class Stage:
    """The tanjit function that `jit` traces.

    It takes a layout, the donated arrays, and then all arrays with `None` for each of those.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(
        self, layout: Layout, donated: list[Array] | None, *kept: Array | None
    ) -> _Results:
        function, structure, arrays = self.function, None, merged(kept, donated or ())

        def flat(*leaves: Any) -> Any:
            nonlocal structure
            args, kwargs = layout.arguments(leaves)
            results, structure = jax.tree.flatten(function(*args, **kwargs))
            return results

        # Without `jax_enable_x64`, JAX takes a 64-bit argument as its 32-bit counterpart.
        narrowed = [x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) for x in arrays]
        arguments = [
            ShapedArray(x.shape, y.dtype, x.weak_type)
            for x, y in zip(arrays, narrowed, strict=True)
        ]
        for position, ty in layout.special:
            arguments[position] = ty
        program = Program(flat, arguments)
        outputs = program.bind(narrowed)
        special = [(i, ty) for i, ty in enumerate(program.results) if _is_special(ty.dtype)]
        return _Results(structure, special, outputs)

    def _wrapped_call(
        self, layout: Layout, donated: list[Array] | None, *kept: Array | None
    ) -> Any:
        """For `log_compiles`: the function, its arguments, and how to walk them."""
        return self.function, *layout.arguments(merged(kept, donated or ())), jax.tree_util


class FromJax:
    """A JAX function that tanjit compiles and runs."""

    def __init__(self, function: Callable[..., Any], static: Chosen, donated: Chosen) -> None:
        functools.update_wrapper(self, function, updated=())
        self._static, self._donated = static, donated
        self._in_jax = jax.jit(function, static_argnums=static[0], static_argnames=static[1])
        self._compiled = tanjit.jit(Stage(function), static_argnums=0, donate_argnums=1)
        # JAX's structures hash without their keys and static data, so equal ones become one object.
        self._layout = functools.lru_cache(_CAPACITY)(functools.partial(Layout, donated))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not trace_state_clean():
            return self._in_jax(*args, **kwargs)
        return self._compiled(*self._flatten(args, kwargs))

    def __get__(self, instance: Any, _owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        return reduce(self, (self.__wrapped__, self._static, self._donated), FromJax)  # type: ignore[attr-defined]

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Traces the function for such arguments, and runs nothing."""
        return Lowered(self, self._compiled.lower(*self._flatten(args, kwargs)), args, kwargs)

    def _flatten(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """The arguments of the `Stage`."""
        if any(static := self._static):
            args = [_fixed(x) if _has(static, i, len(args)) else x for i, x in enumerate(args)]
            kwargs = {key: _fixed(x) if key in static[1] else x for key, x in kwargs.items()}
        leaves, structure = jax.tree_util.tree_flatten((args, kwargs))
        special = () if _PLAIN.issuperset(map(type, leaves)) else _make_plain(leaves)
        layout = self._layout(structure, special, trace_context())
        if not any(self._donated):
            return [layout, None, *leaves]
        kept = (None if given else x for x, given in zip(leaves, layout.is_donated, strict=True))
        return [layout, list(compress(leaves, layout.is_donated)), *kept]


class Lowered:
    """A function from JAX that has been traced for arguments of certain types."""

    def __init__(
        self, function: FromJax, lowered: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        self._function, self._lowered = function, lowered
        static = function._static
        self._args = [x if _has(static, i, len(args)) else _OPEN for i, x in enumerate(args)]
        self._kwargs = {key: x for key, x in kwargs.items() if key in static[1]}
        self._layout = function._flatten(args, kwargs)[0]

    def as_text(self, dialect: str | None = None) -> str:
        """The program as StableHLO text, as tanjit has understood it."""
        return str(self._lowered.as_text(dialect))

    def explain(self, stage: str = "kernels") -> str:
        """What the compiler makes of the program at a stage, as for `tanjit.jit`."""
        return str(self._lowered.explain(stage))

    def compile(self) -> Callable[..., Any]:
        """Compiles the program. The result is called without the static arguments."""
        compiled = self._lowered.compile()

        def call(*args: Any, **kwargs: Any) -> Any:
            rest = list(reversed(args))
            whole = [rest.pop() if x is _OPEN and rest else x for x in self._args] + rest
            layout, *arrays = self._function._flatten(tuple(whole), {**self._kwargs, **kwargs})
            expected, found = self._layout.structure, layout.structure
            if (expected, self._layout.special) != (found, layout.special):
                raise TypeError(f"the function was compiled for {expected}, found {found}")
            return compiled(*arrays)

        return call


_OPEN = object()


def _has(chosen: Chosen, position: int, count: int) -> bool:
    return position in chosen[0] or position - count in chosen[0]


def _fixed(value: Any) -> _Fixed:
    try:
        hash(value)
    except TypeError:
        found = type(value).__name__
        raise ValueError(f"a static argument must be hashable, found a `{found}`") from None
    return _Fixed(type(value), value)


def _is_special(dtype: Any) -> bool:
    return is_key(dtype) or bool(dtype == jax.dtypes.float0)


def _make_plain(leaves: list[Any]) -> tuple[tuple[int, Any], ...]:
    """Replaces JAX's arrays by NumPy's, and returns the types that are lost that way."""
    special = []
    for position, leaf in enumerate(leaves):
        if type(leaf) is int:
            if not jax.config.jax_enable_x64 and not -(2**31) <= leaf < 2**31:
                raise OverflowError(f"{leaf} does not fit into an int32; set `jax_enable_x64`")
        elif isinstance(leaf, (jax.Array, jax.ShapeDtypeStruct)):
            is_weak = getattr(leaf, "weak_type", False)
            holds_keys = not isinstance(leaf.dtype, np.dtype)
            if is_weak or holds_keys:
                special.append((position, ShapedArray(leaf.shape, leaf.dtype, is_weak)))
            if isinstance(leaf, jax.Array):
                leaves[position] = np.asarray(jax.random.key_data(leaf) if holds_keys else leaf)
            elif holds_keys:
                leaves[position] = jax.eval_shape(jax.random.key_data, leaf)
    return tuple(special)
