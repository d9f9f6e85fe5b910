"""`jit`: when it traces, its options, and its stages."""

import collections
import dataclasses
import decimal
import functools
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp


def counting(f, **options):
    """`f` compiled, and a list that grows each time that it is traced."""
    traces = []

    @functools.wraps(f)
    def counted(*args, **kwargs):
        traces.append(None)
        return f(*args, **kwargs)

    return tanjit.jit(counted, **options), traces


def test_it_traces_once_for_each_signature():
    f, traces = counting(lambda x, y=0: tanjit.tree.leaves(x)[0] + y)
    for _ in range(2):
        f(np.ones(2)), f(tnp.zeros(2)), f(np.ones(3)), f(np.ones(2, "float32"))
        f(1.0), f(2.0), f([1.0]), f((1.0,)), f({"a": 1.0}), f({"b": 1.0}), f(1.0, y=2.0)
    assert len(traces) == 9


def test_keywords_are_traced_in_any_order():
    f, traces = counting(lambda *, a, b: a - b)
    assert (int(f(a=5, b=2)), int(f(b=5, a=2)), len(traces)) == (3, -3, 1)


@pytest.mark.parametrize(
    "options", [{"static_argnums": 1}, {"static_argnums": [-1]}, {"static_argnames": "n"}]
)
def test_a_static_parameter_is_static_by_position_and_by_name(options):
    f = tanjit.jit(lambda x, n: tnp.full(n, x), **options)
    assert f(1, 2).tolist() == f(1, n=2).tolist() == [1, 1]
    with pytest.raises(ValueError, match="hashable"):
        f(1, [2])


def test_static_values_that_python_calls_equal_may_differ():
    f = tanjit.jit(lambda k: tnp.asarray(k), static_argnums=0)
    assert [repr(f(k).item()) for k in (1, True, 1.0, 0.0, -0.0)] == [
        "1",
        "True",
        "1.0",
        "0.0",
        "-0.0",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"static_argnums": 1},
        {"donate_argnames": "y"},
        {"static_argnums": 0, "donate_argnames": "x"},
    ],
)
def test_wrong_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match="jit: "):
        tanjit.jit(lambda x: x, **options)


def test_a_donated_array_is_deleted_and_its_memory_reused():
    step = tanjit.jit(lambda state, x: {"w": state["w"] + x}, donate_argnums=0)
    w, x = tnp.zeros(1000) + 1, tnp.ones(1000)
    before = np.asarray(w).ctypes.data
    after = step({"w": w}, x)["w"]
    assert np.asarray(after).ctypes.data == before and float(after.sum()) == 2000
    assert not x.is_deleted()
    with pytest.raises(RuntimeError, match="donated"):
        w + 1


def test_a_mistake_does_not_cost_the_donated_array():
    f, w = tanjit.jit(lambda w, x: w + x, donate_argnums=0), tnp.ones(3)
    for call in f, f.lower(w, w).compile():
        with pytest.raises(TypeError):
            call(w, tnp.ones(2))
    assert not w.is_deleted()
    assert f(w, w).tolist() == [2, 2, 2]


def test_lowering_and_compiling():
    f = tanjit.jit(lambda n, x, *, k, by: {"y": x**n * k * by}, static_argnames=["n", "k"])
    lowered = f.lower(2, tanjit.ShapeDtypeStruct((3,), "float32"), k=5, by=1.0)
    assert "stablehlo.multiply" in lowered.as_text() and "tensor<3xf32>" in lowered.as_text()
    compiled = lowered.compile()
    assert compiled(np.float32([1, 2, 3]), by=2.0)["y"].tolist() == [10, 40, 90]
    assert "fn @main" in compiled.as_text() and "digraph" in lowered.explain("dot")
    with pytest.raises(TypeError, match=r"expected f32\[3\], found f32\[2\]"):
        compiled(np.float32([1, 2]), by=2.0)
    with pytest.raises(TypeError, match="compiled for"):
        compiled([np.float32([1, 2, 3])], by=2.0)


def test_eval_shape_allocates_nothing():
    huge = tanjit.ShapeDtypeStruct((10**6, 10**6), np.float32)
    result = tanjit.eval_shape(lambda a, *, b: {"c": a @ b}, huge, b=np.ones(10**6, "float32"))
    assert result == {"c": tanjit.ShapeDtypeStruct((10**6,), np.float32)}
    weak = tanjit.eval_shape(lambda x: x, 1.0)
    assert weak.weak_type and pickle.loads(pickle.dumps(weak)) == weak


@tanjit.jit(static_argnames="n")
def power(x, n=2):
    """Raises to a power."""
    return x**n


def test_it_stands_in_for_the_function():
    assert (power.__name__, power.__doc__) == ("power", "Raises to a power.")
    assert list(inspect.signature(power).parameters) == ["x", "n"]
    assert pickle.loads(pickle.dumps(power)) is power
    assert int(pickle.loads(pickle.dumps(tanjit.jit(pow, static_argnums=1)))(2, 3)) == 8


def test_it_is_a_method_in_a_class():
    class Scaler:
        k = 3

        @tanjit.jit(static_argnums=0)
        def scale(self, x):
            return self.k * x

    assert int(Scaler().scale(2)) == 6


def test_a_cycle_through_a_compiled_function_is_collected():
    class Model:
        def __init__(self):
            self.predict = tanjit.jit(self.forward)

        def forward(self, x):
            return x + 1

    model = Model()
    model.predict(1.0)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_captured_tracer_is_not_cached():
    def outer(k):
        return tanjit.jit(lambda x: k * x)(2.0)

    assert [float(tanjit.jit(tanjit.value_and_grad(outer))(k)[0]) for k in (1.0, 4.0)] == [2, 8]


@dataclasses.dataclass(frozen=True)
class Setting:
    value: object


@dataclasses.dataclass(frozen=True, slots=True)
class SlimSetting:
    value: object


Pair = collections.namedtuple("Pair", "first second")

LOOKALIKES = [
    (1, True),
    (1, 1.0),
    (0.0, -0.0),
    (0j, -0j),
    (np.float32(0), np.float32(-0.0)),
    (np.float32(1), np.float64(1)),
    (decimal.Decimal(0), decimal.Decimal("-0")),
    ((1, 2), Pair(1, 2)),
]
WRAPPERS = [
    lambda x: x,
    lambda x: ((x, "a"),),
    lambda x: frozenset({(x,), "a"}),
    lambda x: Pair(x, None),
    lambda x: Setting((SlimSetting(x),)),
    lambda x: tanjit.tree.structure({x: 0}),
]


@tanjit.tree.register_dataclass
@dataclasses.dataclass
class Tagged:
    tag: object = dataclasses.field(metadata={"static": True})


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("pair", LOOKALIKES, ids=repr)
def test_equal_static_values_that_can_be_told_apart_share_no_program(pair, wrap):
    seen = []
    argument = tanjit.jit(lambda value: seen.append(repr(value)), static_argnums=0)
    data = tanjit.jit(lambda tree: seen.append(repr(tree.tag[0]["key"])))
    key = tanjit.jit(lambda tree: seen.append(repr(*tree)))
    for call in [
        argument,
        lambda value: data(Tagged([{"key": value}])),
        lambda value: key({value: 0}),
    ]:
        seen.clear()
        for value in pair * 2:
            call(wrap(value))
        assert seen == [repr(wrap(value)) for value in pair]

    primitive = tanjit.extend.Primitive("look")
    primitive.def_abstract(lambda x, value: x)
    primitive.def_impl(lambda x, value: seen.append(repr(value)) or x)
    for value in map(wrap, pair * 2):
        primitive.bind(1.0, value=value)
        assert seen[-1] == repr(value)


def test_tree_functions_accept_keys_that_are_merely_equal():
    assert tanjit.tree.map(max, {1: 2}, {np.int64(1): 3}) == {1: 3}
    assert tanjit.tree.structure(Tagged(1)) == tanjit.tree.structure(Tagged(1.0))


def test_static_arguments_of_from_jax_are_told_apart_too():
    jnp = pytest.importorskip("jax.numpy")
    first = tanjit.from_jax(lambda values: jnp.asarray(values[0]), static_argnums=0)
    found = [repr(first((value,)).item()) for value in (1, True, 0.0, -0.0)]
    assert found == ["1", "True", "0.0", "-0.0"]
