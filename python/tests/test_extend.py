"""Values and primitives that are defined in Python."""

import dataclasses
import operator

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import extend, lax


@dataclasses.dataclass
class Text:
    s: str


class TextAVal(extend.AVal):
    def tangent(self):
        return self

    def zero(self):
        return Text("")


def on_texts(name, compute):
    primitive = extend.Primitive(name)
    primitive.def_abstract(lambda *_, **__: TextAVal())
    primitive.def_impl(lambda *xs, **named: Text(compute(*xs, **named)))
    return primitive


extend.register_trace_type(Text, lambda _: TextAVal())
concat = on_texts("concat", lambda a, b: a.s + b.s)
repeat = on_texts("repeat", lambda a, n: a.s * int(n))
mark = on_texts("mark", lambda a, *, label: f"{label}({a.s})")
equal = extend.Primitive("equal")
equal.def_abstract(lambda a, b: extend.ShapedArray((), bool))
equal.def_impl(operator.eq)
extend.register_add(TextAVal, concat.bind)
extend.register_eq(TextAVal, equal.bind)


@concat.def_vjp
def _(primals, result, remark):
    return mark.bind(remark, label="left"), mark.bind(remark, label="right")


@extend.register_mul(TextAVal)
def times(a, b):
    return repeat.bind(b, a) if isinstance(a, tanjit.Array) else repeat.bind(a, b)


def test_operators_get_their_operands_in_source_order():
    f = tanjit.jit(lambda t, n: [Text("<") + t + Text(">"), 2 * t, t * n, n * t, np.array(2) * t])
    assert [t.s for t in f(Text("a"), 3)] == ["<a>", "aa", "aaa", "aaa", "aa"]
    assert f(Text("b"), 1)[0] == Text("<b>")
    assert concat.bind(Text("a"), Text("b")) == Text("ab")


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "matmul", "eq", "pow", "lt"])
def test_each_registration_drives_its_operator(name):
    op = getattr(operator, {"div": "truediv"}.get(name, name))
    kind, aval = type("Kind", (), {}), type("KindAVal", (extend.AVal,), {})
    extend.register_trace_type(kind, lambda _: aval())
    with pytest.raises(TypeError, match=f"register_{name}"):
        tanjit.jit(lambda x: op(x, x))(kind())

    def rule(left, right):
        return isinstance(left, extend.Value)

    register = getattr(extend, f"register_{name}")
    assert register(aval, rule) is rule
    assert tanjit.jit(lambda x: op(x, 1))(kind())
    assert not tanjit.jit(lambda x: op(tnp.ones(2), x))(kind())
    with pytest.raises(ValueError, match="already"):
        register(aval, rule)


def test_objects_pass_through_loops_branches_and_vmap():
    def grown(t):
        t = lax.fori_loop(0, 2, lambda _, t: t + t, t)
        return lax.cond(t == Text("aaaa"), lambda: t + Text("!"), lambda: t)

    assert tanjit.jit(grown)(Text("a")) == Text("aaaa!")
    batch = tanjit.vmap(lambda t: t + t)(extend.stack([Text("a"), Text("b")]))
    assert list(batch) == [Text("aa"), Text("bb")]


def test_cotangents_of_objects_are_joined_in_order():
    _, pull = tanjit.vjp(lambda t, unused: t + t, Text("a"), Text("b"))
    assert pull(Text("x")) == (Text("left(x)right(x)"), Text(""))


def test_abstract_values_are_equal_by_class_and_fields():
    class Sized(extend.AVal):
        def __init__(self, size):
            self.size = size

    assert Sized([1]) == Sized([1]) != Sized([2]) and TextAVal() != extend.AVal()
    assert len({Sized(1), Sized(1), Sized(2), TextAVal()}) == 3


def cube_primitive():
    cube = extend.Primitive("cube")
    cube.def_abstract(lambda x: x)
    cube.def_impl(lambda x: np.asarray(x) ** 3)
    return cube


@pytest.mark.parametrize("rules", ["jvp", "vjp", "jvp vjp"])
def test_either_derivative_rule_serves_both_modes(rules):
    cube = cube_primitive()
    if "jvp" in rules:
        cube.def_jvp(lambda xs, ts: (cube.bind(*xs), 3 * xs[0] ** 2 * ts[0]))
    if "vjp" in rules:
        cube.def_vjp(lambda xs, y, g: (3 * xs[0] ** 2 * g,))
    assert tanjit.jit(tanjit.vmap(tanjit.grad(cube.bind)))(np.array([1.0, 2.0])).tolist() == [3, 12]
    assert float(tanjit.jvp(cube.bind, (2.0,), (1.0,))[1]) == 12
    assert float(tanjit.hessian(cube.bind)(2.0)) == 12


def test_with_both_rules_each_mode_uses_its_own():
    cube = cube_primitive()
    cube.def_jvp(lambda xs, ts: (cube.bind(*xs), 10 * ts[0]))
    cube.def_vjp(lambda xs, y, g: (20 * g,))
    assert float(tanjit.jvp(cube.bind, (2.0,), (1.0,))[1]) == 10
    assert float(tanjit.grad(cube.bind)(2.0)) == 20


def test_a_linear_primitive_is_transposed():
    roll = extend.Primitive("roll")
    roll.def_abstract(lambda x, *, by: x)
    roll.def_impl(lambda x, *, by: np.roll(np.asarray(x), by))
    roll.def_jvp(lambda xs, ts, *, by: (roll.bind(*xs, by=by), roll.bind(*ts, by=by)))
    roll.def_transpose(lambda g, x, *, by: (roll.bind(g, by=-by),))
    assert tanjit.grad(lambda x: roll.bind(x, by=1)[0])(np.ones(3)).tolist() == [0, 0, 1]


def test_a_batch_rule_replaces_the_loop():
    calls, split = [], extend.Primitive("split", multiple_results=True)
    split.def_abstract(lambda x: [x, x])
    split.def_impl(lambda x: calls.append(x.shape) or np.modf(x))
    split.def_batch(lambda xs, axes: (split.bind(*xs), axes * 2))
    parts = tanjit.vmap(split.bind)(np.array([1.5, 2.25]))
    assert [part.tolist() for part in parts] == [[0.5, 0.25], [1, 2]] and calls == [(2,)]


def test_a_stablehlo_rule_is_compiled_exported_and_differentiated():
    product = extend.Primitive("product")
    product.def_abstract(lambda a, b: a)
    product.def_stablehlo(lambda a, b: "stablehlo.multiply")
    square, x = tanjit.jit(lambda x: product.bind(x, x)), np.float32(3)
    assert "stablehlo.multiply" in square.lower(x).as_text()
    assert (float(square(x)), float(tanjit.grad(square)(x))) == (9, 6)


def test_a_type_that_is_held_in_an_array_costs_nothing():
    @dataclasses.dataclass(frozen=True)
    class Metres(extend.AVal):
        array: extend.ShapedArray

        def representation(self):
            return self.array

    @extend.register_add(Metres)
    def add(a, b):
        if extend.aval_of(a) != extend.aval_of(b):
            return NotImplemented
        return extend.retype(sum(extend.retype(x, a.aval.array) for x in (a, b)), a.aval)

    plain = extend.ShapedArray((2,), float)
    length, double = extend.retype(np.ones(2), Metres(plain)), tanjit.jit(lambda x: x + x)
    assert extend.retype(double(length), plain).tolist() == [2, 2]
    assert "host" not in double.lower(length).explain()
    with pytest.raises(TypeError, match="no rule"):
        length + 1


def test_mistakes_in_rules():
    cube = cube_primitive()
    with pytest.raises(TypeError, match="`cube` has no derivative"):
        tanjit.grad(cube.bind)(2.0)
    cube.def_impl(lambda x: np.ones(3))
    with pytest.raises(TypeError, match=r"evaluating `cube`.*found f64\[3\]"):
        cube.bind(2.0)
    cube.def_impl(lambda x: {}["missing"])
    with pytest.raises(KeyError, match="missing"):
        tanjit.jit(cube.bind)(2.0)
    with pytest.raises(TypeError, match="def_abstract"):
        extend.Primitive("empty").bind()
