"""What a program refers to lives as long as the program, and no longer."""

import dataclasses
import gc
import weakref

import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import extend

X = tnp.ones(2)


@tanjit.tree.register_dataclass
@dataclasses.dataclass
class Tagged:
    x: object
    tag: object = dataclasses.field(metadata={"static": True})


def primitive_of(impl):
    primitive = extend.Primitive("apply")
    primitive.def_abstract(lambda x, **_: x)
    primitive.def_impl(impl)
    primitive.def_jvp(lambda xs, ts, **named: (primitive.bind(*xs, **named), 2 * ts[0]))
    return primitive


APPLY = primitive_of(lambda x, functions: functions[0](x))
SCALE = primitive_of(lambda x, model: model.double(x))


@tanjit.custom_jvp
def retagged(tagged):
    return Tagged(2 * tagged.x, tagged.tag)


retagged.defjvp(lambda xs, ts: (retagged(*xs), Tagged(2 * ts[0].x, ts[0].tag)))


class Model:
    """Each method doubles its argument, by a program that refers to the model."""

    def double(self, x):
        return 2 * x

    def effect(self, x):
        tanjit.debug.callback(self.double, x)
        return 2 * x

    def forward_rule(self, x):
        f = tanjit.custom_jvp(self.double)
        f.defjvp(lambda xs, ts: (self.double(*xs), self.double(*ts)))
        return f(x)

    def reverse_rule(self, x):
        f = tanjit.custom_vjp(self.double)
        f.defvjp(lambda x: (self.double(x), None), lambda _, g: (self.effect(g),))
        return f(x)

    def primitive(self, x):
        return primitive_of(self.double).bind(x)

    def parameter(self, x):
        return SCALE.bind(x, model=self)

    def nested_parameter(self, x):
        return APPLY.bind(x, functions=(self.double,))

    def static_data(self, x):
        return retagged(Tagged(x, self)).x

    def inner_jit(self, x):
        return tanjit.jit(self.effect)(x)


METHODS = [name for name in vars(Model) if not name.startswith("_") and name != "double"]


def in_loop(f):
    return lambda x: tanjit.lax.scan(lambda y, _: (f(y), None), x, length=1)[0]


def slope(f):
    return tanjit.grad(lambda x: f(x).sum())


def first_of(f):
    return lambda x: f(x)[0]


KEEPERS = {
    "eager": lambda f: f,
    "eager loop": in_loop,
    "eager slope": lambda f: slope(in_loop(f)),
    "jit": tanjit.jit,
    "slope of jit": lambda f: slope(tanjit.jit(f)),
    "compiled": lambda f: tanjit.jit(in_loop(f)).lower(X).compile(),
    "jit of compiled": lambda f: tanjit.jit(KEEPERS["compiled"](f)),
    "pullback": lambda f: first_of(tanjit.vjp(f, X)[1]),
    "returned pullback": lambda f: first_of(tanjit.jit(lambda x: tanjit.vjp(f, x)[1])(X)),
}


@pytest.mark.parametrize("keeper", KEEPERS)
@pytest.mark.parametrize("method", METHODS)
def test_a_model_that_keeps_its_program_is_freed(method, keeper):
    model = Model()
    model.f = KEEPERS[keeper](getattr(model, method))
    for _ in range(2):
        assert model.f(X).tolist() == [2, 2]
        gc.collect(0)
    model = weakref.ref(model)
    gc.collect()
    assert model() is None


@pytest.mark.parametrize("method", METHODS)
def test_a_program_keeps_what_it_needs(method):
    inner = [tanjit.jit(getattr(Model(), method))]
    inner[0](X)
    outer = tanjit.jit(lambda x: inner[0](x))
    lowered = outer.lower(X)
    inner.clear()
    gc.collect()
    assert slope(outer)(X).tolist() == [2, 2]
    del outer
    gc.collect()
    assert lowered.compile()(X).tolist() == [2, 2]


def test_static_arguments_and_data_are_freed_with_their_function():
    model = Model()
    model.f = tanjit.jit(lambda _, tagged: tagged, static_argnums=0)
    model.compiled = model.f.lower((model,), Tagged(X, model)).compile()
    model.f((model.f, model), Tagged(X, [model]))
    model.structure = tanjit.tree.structure(Tagged(X, model))
    model = weakref.ref(model)
    gc.collect()
    assert model() is None


def test_a_function_does_not_keep_the_self_of_a_method(caplog):
    class Scaler:
        @tanjit.jit(static_argnums=0)
        def scale(self, x):
            return self.factor * x

    with tanjit.log_compiles():
        for factor in range(3):
            scaler = Scaler()
            scaler.factor = factor
            assert scaler.scale(1.0) == scaler.scale(1.0) == factor
            scaler = weakref.ref(scaler)
            assert scaler() is None
    assert len(caplog.records) == 3


def test_a_finalizer_may_call_its_own_program():
    results = []

    class Closing(Model):
        def __del__(self):
            results.append(self.f(X).tolist())

    model = Closing()
    model.f = tanjit.jit(lambda x, model=model: model.parameter(model.effect(x)))
    model.f(X)
    del model
    gc.collect()
    assert results == [[4, 4]]


def test_eager_primitives_still_share_programs():
    checked, model = [], Model()
    primitive = primitive_of(lambda x, **_: x)
    primitive.def_abstract(lambda x, **_: checked.append(x) or x)
    for _ in range(2):
        checked.clear()
        primitive.bind(X, model=model, axes=tuple(range(2)))
    assert not checked


def test_an_eager_program_is_not_reused_after_its_callbacks_are_gone():
    primitive = primitive_of(lambda x: 2 * x)
    primitive.def_vjp(lambda xs, y, g: (2 * g,))
    primitive.def_jvp(lambda xs, ts: (2 * xs[0], tanjit.pure_callback(lambda t: 2 * t, X, *ts)))
    for _ in range(2):
        assert tanjit.jvp(primitive.bind, (X,), (X,))[1].tolist() == [2, 2]


@pytest.mark.parametrize("keeper", ["eager", "eager slope", "slope of jit", "compiled"])
def test_a_model_that_keeps_a_function_from_jax_is_freed(keeper):
    jax = pytest.importorskip("jax")

    class JaxModel(Model):
        def effect(self, x):
            jax.debug.callback(self.double, x)
            return 2 * x

    model = JaxModel()
    with jax.enable_x64():
        model.f = KEEPERS[keeper](tanjit.from_jax(model.effect))
        for _ in range(2):
            assert model.f(X).tolist() == [2, 2]
            gc.collect()
    model = weakref.ref(model)
    # JAX has caches of its own.
    jax.clear_caches()
    gc.collect()
    assert model() is None
