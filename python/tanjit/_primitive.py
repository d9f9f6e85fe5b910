"""`extend.Primitive`: an operation whose rules are Python functions."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tanjit import _native

_Rule = TypeVar("_Rule", bound=Callable[..., Any])
_Lists = Sequence[Sequence[Any]]
_Parameters = dict[str, Any]


class Primitive:
    """An operation that transforms see as one step, and treat by its rules.

    It needs `def_abstract`, and `def_impl` or `def_stablehlo`. Each rule also gets the keywords of
    `bind`, and each `def_` method returns its rule, so that it can be a decorator.

    Args:
        multiple_results: `bind` and the rules deal in sequences of results, not in one result.
        has_effect: Running it can be observed, so it is never dropped, merged or reordered.
    """

    def __init__(self, name: str, *, multiple_results: bool = False, has_effect: bool = False):
        self.name = name
        self.multiple_results = multiple_results
        self.has_effect = has_effect
        self._rules = _Rules(self, {})

    def __repr__(self) -> str:
        return f"Primitive({self.name!r})"

    def bind(self, /, *operands: Any, **parameters: Any) -> Any:
        """Applies the operation, or records it inside a transform. Parameters must be hashable."""
        rules, named = self._rules, sorted(parameters.items())
        defined = sorted(rules.functions)
        results = _native.bind_primitive(
            self.name, rules, defined, self.has_effect, operands, named
        )
        return rules.result(results)

    def _define(self, kind: str, rule: _Rule) -> _Rule:
        if not callable(rule):
            raise TypeError(f"def_{kind}: expected a function, found {rule!r}")
        self._rules = _Rules(self, {**self._rules.functions, kind: rule})
        return rule

    def def_abstract(self, rule: _Rule, /) -> _Rule:
        """`rule(*avals)` gives the abstract value of the result. An array's is a `ShapedArray`."""
        return self._define("abstract", rule)

    def def_impl(self, rule: _Rule, /) -> _Rule:
        """`rule(*values)` computes the result, between the compiled parts of a program."""
        return self._define("impl", rule)

    def def_jvp(self, rule: _Rule, /) -> _Rule:
        """`rule(primals, tangents)` gives `(result, tangent)`.

        The tangent of an operand that cannot have one is `None`. Without `def_vjp`, reverse mode
        transposes what this rule does to the tangents.
        """
        return self._define("jvp", rule)

    def def_vjp(self, rule: _Rule, /) -> _Rule:
        """`rule(primals, result, cotangent)` gives a cotangent, or `None`, for each operand."""
        return self._define("vjp", rule)

    def def_transpose(self, rule: _Rule, /) -> _Rule:
        """For a linear operation, `rule(cotangent, *operands)` gives each operand's cotangent.

        An operand in which it is linear has no value yet, so its abstract value stands for it.
        """
        return self._define("transpose", rule)

    def def_batch(self, rule: _Rule, /) -> _Rule:
        """`rule(operands, axes)` gives `(result, axis)` under `vmap`; `None` is a shared operand.

        Without this rule the operation runs in a loop.
        """
        return self._define("batch", rule)

    def def_stablehlo(self, rule: _Rule, /) -> _Rule:
        """`rule(*avals)` gives StableHLO: the name of one operation, or a module with a `@main`.

        The primitive is then compiled and exported as that, and needs no other rule but the type's.
        """
        return self._define("stablehlo", rule)


class _Rules:
    """The rules of a primitive at one time, as the extension calls them: from lists to lists."""

    def __init__(self, primitive: Primitive, functions: dict[str, Callable[..., Any]]) -> None:
        self.primitive, self.functions = primitive, functions

    def result(self, results: Sequence[Any]) -> Any:
        return list(results) if self.primitive.multiple_results else results[0]

    def results(self, result: Any) -> list[Any]:
        return list(result) if self.primitive.multiple_results else [result]

    def sized(self, kind: str, answer: Any, count: int, what: str) -> Sequence[Any]:
        if not isinstance(answer, tuple | list) or len(answer) != count:
            name = self.primitive.name
            raise TypeError(f"the {kind} rule of `{name}` must return {what}, found {answer!r}")
        return answer

    def abstract(self, lists: _Lists, parameters: _Parameters) -> list[Any]:
        return self.results(self.functions["abstract"](*lists[0], **parameters))

    def impl(self, lists: _Lists, parameters: _Parameters) -> list[Any]:
        return self.results(self.functions["impl"](*lists[0], **parameters))

    def jvp(self, lists: _Lists, parameters: _Parameters) -> list[Any]:
        answer = self.functions["jvp"](*map(tuple, lists), **parameters)
        return [self.results(part) for part in self.sized("jvp", answer, 2, "(result, tangent)")]

    def vjp(self, lists: _Lists, parameters: _Parameters) -> Sequence[Any]:
        primals, results, cotangents = lists
        rule = self.functions["vjp"]
        answer = rule(tuple(primals), self.result(results), self.result(cotangents), **parameters)
        return self.sized("vjp", answer, len(primals), "a tuple with a cotangent for each operand")

    def transpose(self, lists: _Lists, parameters: _Parameters) -> Sequence[Any]:
        operands, cotangents = lists
        answer = self.functions["transpose"](self.result(cotangents), *operands, **parameters)
        what = "a tuple with a cotangent for each operand"
        return self.sized("transpose", answer, len(operands), what)

    def batch(self, lists: _Lists, parameters: _Parameters) -> list[Any]:
        answer = self.functions["batch"](*map(tuple, lists), **parameters)
        results, axes = map(self.results, self.sized("batch", answer, 2, "(result, axis)"))
        return list(zip(results, axes, strict=True))

    def stablehlo(self, lists: _Lists, parameters: _Parameters) -> str:
        text: str = self.functions["stablehlo"](*lists[0], **parameters)
        if not re.fullmatch(r"\w+\.\w+", text):
            return text
        return _module_of(text, lists[0], self.abstract(lists, parameters))


def _module_of(operation: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> str:
    """A module whose `@main` is one operation without attributes."""
    ins, outs = ([_tensor_type(aval) for aval in avals] for avals in (inputs, outputs))
    xs, ys = ([f"%{x}{i}" for i in range(len(types))] for x, types in [("x", ins), ("y", outs)])
    parameters = ", ".join(f"{x}: {ty}" for x, ty in zip(xs, ins, strict=True))
    operands, results, before, after = map(", ".join, (xs, ys, ins, outs))
    return f"""func.func @main({parameters}) -> ({after}) {{
      {results} = "{operation}"({operands}) : ({before}) -> ({after})
      return {results} : {after}
    }}"""


def _tensor_type(aval: Any) -> str:
    """How StableHLO writes the type of an array."""
    if not isinstance(aval, _native.ShapeDtypeStruct):
        raise TypeError(f"StableHLO has only arrays, found {aval}")
    special = {"bool": "i1", "complex64": "complex<f32>", "complex128": "complex<f64>"}
    short = aval.dtype.name.replace("int", "i").replace("float", "f")
    width, _, layout = short.partition("_")
    element = special.get(aval.dtype.name, width + layout.upper())
    return f"tensor<{''.join(f'{extent}x' for extent in aval.shape)}{element}>"
