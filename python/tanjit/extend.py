"""New kinds of values, and new primitives.

A class of values becomes traceable with `register_trace_type`, which says what `AVal` stands for an
instance inside a transform. A `Primitive` is an operation on such values or on arrays, and
`register_add` and its siblings give the operators of their tracers a meaning.

>>> from tanjit import extend
>>> class Text:
...     def __init__(self, s):
...         self.s = s
>>> class TextAVal(extend.AVal): ...
>>> extend.register_trace_type(Text, lambda value: TextAVal())
>>> concat = extend.Primitive("concat")
>>> _ = concat.def_abstract(lambda a, b: TextAVal())
>>> _ = concat.def_impl(lambda a, b: Text(a.s + b.s))
>>> _ = extend.register_add(TextAVal, lambda left, right: concat.bind(left, right))
>>> tanjit.jit(lambda name: Text("Dear ") + name)(Text("Ada")).s
'Dear Ada'
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

from tanjit import _native
from tanjit._native import ShapeDtypeStruct as ShapedArray
from tanjit._native import Value, aval_of, retype
from tanjit._primitive import Primitive

__all__ = [
    "AVal",
    "Primitive",
    "ShapedArray",
    "Value",
    "aval_of",
    "register_add",
    "register_div",
    "register_eq",
    "register_ge",
    "register_gt",
    "register_le",
    "register_lt",
    "register_matmul",
    "register_mul",
    "register_ne",
    "register_neg",
    "register_pow",
    "register_sub",
    "register_trace_type",
    "retype",
    "stack",
]

_Rule = TypeVar("_Rule", bound=Callable[..., Any])


class AVal:
    """What a trace knows about a value without having it.

    Two are equal when their classes and fields are, and `jit` traces again for one that is new. So
    an instance must not change. `jit`, `vmap` and the loops need no method to be overridden.
    """

    def representation(self) -> ShapedArray | None:
        """The array that holds a value of this type, if one does; `retype` converts between them.

        Such a type costs nothing at run time. Other values are Python objects.
        """
        return None

    def tangent(self) -> "AVal | ShapedArray | None":
        """The type of a perturbation, or `None` if values of this type have no derivative."""
        return None

    def cotangent(self) -> "AVal | ShapedArray | None":
        """The type of what flows back in reverse mode."""
        return self.tangent()

    def zero(self) -> Any:
        """The zero of a tangent or cotangent type. One with a representation has it already."""
        return NotImplemented

    def accumulate(self, earlier: Any, later: Any) -> Any:
        """Joins two cotangents of this type. By default it is the rule of `+`."""
        return NotImplemented

    def batch_rank(self) -> int | None:
        """How many axes of the representation can be mapped over; later ones belong to one element.

        `vmap` needs it to count an axis from the end.
        """
        return None

    def batched(self, size: int, axis: int) -> Any:
        """For a type with a representation: that of `size` such values along `axis`."""
        return NotImplemented

    def unbatched(self, axis: int) -> Any:
        """The inverse of `batched`: the size, and the type of one element."""
        return NotImplemented

    def _fields(self) -> dict[str, Any]:
        slots = (vars(cls).get("__slots__", ()) for cls in type(self).__mro__)
        names = (n for group in slots for n in ([group] if isinstance(group, str) else group))
        return {**vars(self), **{n: getattr(self, n) for n in names if hasattr(self, n)}}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._fields() == self._fields()

    def __hash__(self) -> int:
        return hash((type(self), *(_hash(value) for _, value in sorted(self._fields().items()))))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._fields().items())
        return f"{type(self).__name__}({fields})"


def _hash(field: Any) -> int:
    try:
        return hash(field)
    except TypeError:
        return 0


def register_trace_type(cls: type, abstraction: Callable[[Any], AVal], /) -> None:
    """Lets instances of `cls` and its subclasses be arguments, constants and results of transforms.

    `abstraction(instance)` gives the `AVal`, which must have no representation.
    """
    _native.register_trace_type(cls, abstraction)


def stack(elements: Iterable[Any]) -> Any:
    """A batch of concrete values of one type, for `vmap` and `scan`. Iterating gives them back."""
    return _native.stack_objects(list(elements))


class _Registration:
    """Makes `rule` the meaning of an operator for tracers whose `AVal` has exactly this class.

    The rule gets the operands in source order, whichever of them has that class, and may return
    `NotImplemented` to leave the operation to the other's rule. It is returned; with the class
    alone, this is a decorator.
    """

    def __init__(self, operator: str) -> None:
        self._operator = operator
        self.__name__ = f"register_{operator}"

    @overload
    def __call__(self, aval_type: type[AVal], rule: _Rule, /) -> _Rule: ...
    @overload
    def __call__(self, aval_type: type[AVal], /) -> Callable[[_Rule], _Rule]: ...
    def __call__(self, aval_type: type[AVal], rule: Any = None, /) -> Any:
        if not (isinstance(aval_type, type) and issubclass(aval_type, AVal)):
            raise TypeError(f"{self.__name__}: expected a subclass of `AVal`, found {aval_type!r}")

        def register(rule: _Rule) -> _Rule:
            if not callable(rule):
                raise TypeError(f"{self.__name__}: expected a function, found {rule!r}")
            _native.register_operator(self._operator, aval_type, rule)
            return rule

        return register if rule is None else register(rule)


register_neg = _Registration("neg")
register_add = _Registration("add")
register_sub = _Registration("sub")
register_mul = _Registration("mul")
register_div = _Registration("div")
register_pow = _Registration("pow")
register_matmul = _Registration("matmul")
register_eq = _Registration("eq")
register_ne = _Registration("ne")
register_lt = _Registration("lt")
register_le = _Registration("le")
register_gt = _Registration("gt")
register_ge = _Registration("ge")
