"""`from_jax` against `jax.jit`."""

import gc
import pickle
import re
import weakref

import numpy as np
import pytest

import tanjit
from tanjit import from_jax

jax = pytest.importorskip("jax")
jnp = jax.numpy
X = np.array([0.5, -1.5, 2.0], np.float32)


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def assert_same(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a, b, rtol=2e-5, atol=1e-6)


def assert_like_jit(f, *args, **kwargs):
    assert_same(from_jax(f)(*args, **kwargs), jax.jit(f)(*args, **kwargs))


@jax.tree_util.register_pytree_node_class
class Scaled:
    def __init__(self, x, power):
        self.x, self.power = x, power

    def tree_flatten(self):
        return (self.x,), self.power

    @classmethod
    def tree_unflatten(cls, power, children):
        return cls(*children, power)


def test_trees_keywords_and_unused_arguments():
    def f(unused, tree, *, scale):
        return {
            "sum": tree["a"].x ** tree["a"].power + tree["b"][0],
            "rest": (None, Scaled(scale, 1)),
        }

    assert_like_jit(f, np.ones(7), {"a": Scaled(jnp.asarray(X), 2), "b": [X, X]}, scale=2.0)
    assert from_jax(lambda x: None)(X) is None


def test_traces_once_for_each_signature():
    traces = []

    def f(s, n):
        traces.append(n)
        return s.x**s.power * n

    compiled = from_jax(f, static_argnames="n")
    for _ in range(2):
        for x, power, n in [(X, 2, 1), (X, 3, 1), (X[:2], 2, 1), (X, 2, 2), (X, 2, 2.0)]:
            assert_same(compiled(Scaled(x, power), n), x**power * np.float32(n))
    assert len(traces) == 5
    assert_same(compiled(Scaled(X, 1), n=3), 3 * X)
    with pytest.raises(ValueError, match="hashable"):
        compiled(Scaled(X, 1), [3])


@pytest.mark.parametrize("enable_x64", [False, True])
def test_dtypes_follow_the_setting_of_jax(enable_x64, request):
    def f(wide, number, weak, count, half):
        return wide * 2, number * half, weak * half, count + 1, jnp.arange(3), number

    compiled = from_jax(f)
    for _ in range(2):
        arguments = np.arange(3.0), 2.5, jnp.asarray(2.0), 7, X.astype(np.float16)
        assert_same(compiled(*arguments), jax.jit(f)(*arguments))
        if enable_x64:
            request.getfixturevalue("x64")


def test_an_int_that_does_not_fit_is_refused():
    with pytest.raises(OverflowError):
        from_jax(lambda n: n + 1)(2**40)


@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_random_keys_go_in_and_out(make):
    def step(key):
        key, own = jax.random.split(key)
        return key, jax.random.normal(own, (5,)), jax.random.randint(own, (2, 3), 0, 99)

    ours = theirs = make(3)
    for _ in range(2):
        (ours, *found), (theirs, *expected) = from_jax(step)(ours), step(theirs)
        assert_same(found, expected)
        assert ours.dtype == theirs.dtype


@pytest.mark.parametrize("dtype", ["float32", "complex64", "bfloat16", "bool"])
def test_a_large_captured_array_is_not_in_the_text(dtype, monkeypatch):
    table = (np.random.default_rng(0).normal(size=50_000).round(1) * 2).astype(jnp.dtype(dtype))
    inner = jax.jit(lambda i: jnp.asarray(table)[i])
    lengths, original = [], tanjit._native.StableHloFunction

    def spy(text, *rest):
        lengths.append(len(text))
        return original(text, *rest)

    monkeypatch.setattr(tanjit._native, "StableHloFunction", spy)
    compiled = from_jax(lambda i: jax.lax.map(inner, i).astype("complex64"))
    where = np.array([3, 49_999, 17])
    expected = table[where].astype("complex64")
    assert_same(compiled(where), expected)
    assert max(lengths) < 10_000
    table[:] = 0
    assert_same(compiled(where), expected)


def test_prints_run_in_order(capsys):
    def f(x):
        def step(total, item):
            jax.debug.print("{} then {:.1f}", total, item, ordered=True)
            return total + item, None

        return jax.lax.scan(step, 0.0, x)[0]

    assert float(from_jax(f)(X)) == 1.0
    printed = capsys.readouterr().out
    assert printed == "0.0 then 0.5\n0.5 then -1.5\n-1.0 then 2.0\n"
    assert_same(tanjit.value_and_grad(from_jax(f))(X)[1], np.ones(3, np.float32))
    assert capsys.readouterr().out == printed


def test_callbacks_give_results():
    from jax.experimental import io_callback

    log = []

    def count(x):
        log.append(float(x))
        return np.int32(len(log))

    def f(x):
        counter = jax.ShapeDtypeStruct((), np.int32)
        numbers = jax.lax.map(lambda item: io_callback(count, counter, item, ordered=True), x)
        return jax.pure_callback(np.sort, x, x), numbers

    assert_same(from_jax(f)(X), (np.sort(X), np.array([1, 2, 3], np.int32)))
    assert log == X.tolist()


def test_the_exception_of_a_callback_reaches_the_caller():
    failure = KeyError("too large")

    def fail(x):
        raise failure

    def f(x):
        def step(x):
            return jax.lax.cond(x > 100, lambda: jax.pure_callback(fail, x, x), lambda: x * x)

        return jax.lax.fori_loop(0, 3, lambda _, x: step(x), x)

    compiled = from_jax(f)
    with pytest.raises(KeyError) as caught:
        compiled(11.0)
    assert caught.value is failure
    assert float(compiled(2.0)) == 256.0


def test_a_ref_from_outside_is_refused():
    total = jax.new_ref(jnp.zeros(3))
    with pytest.raises(NotImplementedError, match="`Ref` from outside"):
        from_jax(lambda x: jax.ref.set(total, ..., x))(X)


def test_routines_that_only_jax_has():
    def f(a):
        diagonal = 4 + a[0]
        solved = jax.lax.linalg.tridiagonal_solve(a[1].at[0].set(0), diagonal, a[2].at[2].set(0), a)
        u, s, vt = jax.lax.linalg.svd(a, algorithm=jax.lax.linalg.SvdAlgorithm.QR)
        return jnp.sort(abs(jnp.linalg.eigvals(a))), solved, s, u * s @ vt

    assert_like_jit(f, np.random.default_rng(1).normal(size=(3, 3)).astype(np.float32))


@jax.custom_jvp
def rounded(x):
    return jnp.round(x)


rounded.defjvp(lambda primals, tangents: (rounded(*primals), 3 * tangents[0]))


@jax.custom_vjp
def clipped(x):
    return x


clipped.defvjp(lambda x: (x, None), lambda _, cotangent: (jnp.clip(cotangent, -1, 1),))


def with_forward_rules(x):
    total = jax.lax.scan(lambda total, item: (total * jnp.sin(item) + item, None), 1.0, x)[0]
    return total + jnp.sum(x * x * jax.lax.stop_gradient(x) + x * rounded(x))


def mapped(t, f):
    return lambda x: t.vmap(f)(x[None] * np.float32([[1], [2]])).sum()


TRANSFORMS = {
    "grad": lambda t, f: t.grad(f),
    "jit": lambda t, f: t.jit(t.value_and_grad(f)),
    "jacfwd": lambda t, f: t.jacfwd(f),
    "linearize": lambda t, f: lambda x: t.linearize(f, x)[1](x),
    "hessian": lambda t, f: t.hessian(f),
    "reverse twice": lambda t, f: t.jacrev(t.grad(f)),
    "grad of vmap": lambda t, f: t.grad(mapped(t, f)),
    "vmap of grad": lambda t, f: mapped(t, t.grad(f)),
    "checkpoint": lambda t, f: t.grad(t.checkpoint(f)),
    "loop": lambda t, f: t.grad(
        lambda x: t.lax.fori_loop(0, 2, lambda _, y: x + y / f(y), 1 + 0 * x)[0]
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_derivatives_keep_the_rules_of_jax(name):
    transform = TRANSFORMS[name]
    found = transform(tanjit, from_jax(with_forward_rules))(X)
    assert_same(found, transform(jax, with_forward_rules)(X))


def test_a_reverse_rule_need_not_be_linear():
    def f(x):
        return jnp.sum(clipped(x) ** 2)

    assert_same(tanjit.grad(from_jax(f))(X), np.float32([1, -1, 1]))


def test_an_unused_result_adds_no_nan():
    f = from_jax(lambda x, n: (x * n, jnp.sqrt(x), n + 1))
    assert float(tanjit.grad(lambda x: f(x, 3)[0])(np.float32(0))) == 3.0


def test_results_that_do_not_vary():
    def f(x, key):
        key, own = jax.random.split(key)
        noise = jax.random.normal(own, x.shape)
        return jnp.sum(noise * x * x), noise, key, jax.grad(lambda n: 1.0 * n, allow_int=True)(1)

    def slope(t, f):
        return t.grad(lambda x: (y := f(x, jax.random.key(0)))[0] + y[1][0])(X)

    assert_same(slope(tanjit, from_jax(f)), slope(jax, f))


def test_a_captured_tracer_is_refused():
    with pytest.raises(TypeError, match="argument"):
        tanjit.grad(lambda w: from_jax(lambda x: jnp.sum(x * w))(X))(X)


def test_vmap_leaves_shared_results_alone():
    f = from_jax(lambda x, y: (x + y, 2 * y))
    assert_same(tanjit.vmap(f, (0, None), (0, None))(X, X), (X[:, None] + X, 2 * X))


def test_works_with_the_rest_of_jax():
    f = from_jax(lambda x: jnp.sum(x**3))
    assert_same(jax.jit(jax.grad(f))(X), 3 * X**2)
    doubled = from_jax(lambda x: 2 * x)(X)
    assert_same(jnp.sin(doubled), np.sin(2 * X))
    assert_same(jax.jit(jnp.cos)(doubled), np.cos(2 * X))
    assert_same(jnp.asarray(X) + doubled, 3 * X)
    assert_same(from_jax(lambda x: doubled / 2 * x + jnp.sin(doubled))(X), X * X + np.sin(2 * X))


def test_lower_and_compile():
    lowered = from_jax(lambda n, x: x**n, static_argnums=0).lower(
        2, jax.ShapeDtypeStruct((3,), "float32")
    )
    assert "stablehlo.multiply" in lowered.as_text()
    compiled = lowered.compile()
    assert_same(compiled(X), X**2)
    with pytest.raises(TypeError, match="compiled for"):
        compiled([X])


def test_donated_arrays_are_deleted_and_their_memory_reused():
    def f(x, state, *, rate):
        return {"w": state["w"] - rate * x.sum(), "n": state["n"] + 1}

    step, x = from_jax(f, donate_argnames="state"), tanjit.numpy.asarray(X)
    state = {"w": tanjit.numpy.zeros(1000, "float32") + 4, "n": 0}
    before = np.asarray(state["w"]).ctypes.data
    compiled = step.lower(x, state, rate=1.0).compile()
    for call in step, compiled, lambda x, state, rate: step(x, state=state, rate=rate):
        old, state = state["w"], {**call(x, state, rate=1.0), "n": 0}
        assert old.is_deleted() and not x.is_deleted()
    assert np.asarray(state["w"]).ctypes.data == before and state["w"].tolist() == [1] * 1000


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int4", "bool", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_results_are_the_arrays_of_jax(dtype, shape):
    def f(x):
        return (x + 1).astype(dtype), 2.0, jnp.full(shape, 3)

    x = np.zeros(shape, "float32")
    for found, expected in zip(from_jax(f)(x), jax.jit(f)(x), strict=True):
        assert type(found) is type(expected) and found.tolist() == expected.tolist()
        assert (jax.typeof(found), found.sharding) == (jax.typeof(expected), expected.sharding)
        assert not found.committed


def test_weak_and_committed_arguments_give_such_results():
    double, half = from_jax(lambda x: 2 * x), jnp.ones(1, "float16")
    assert (double(double(1.0)) * half).dtype == np.float16
    assert (double(double(X)) * half).dtype == np.float32
    assert double(double(jax.device_put(X, jax.devices("cpu")[0]))).committed
    x = jnp.asarray(X)
    with jax.transfer_guard("disallow"):
        assert not double(double(x)).committed


def test_results_pass_between_the_libraries_without_a_copy():
    x = tanjit.numpy.arange(100, dtype="float32")
    result = from_jax(lambda x: x)(x)
    assert np.asarray(tanjit.numpy.asarray(result)).ctypes.data == result.unsafe_buffer_pointer()
    assert_same(tanjit.grad(lambda w: (result * w + w * result).sum())(x), 2 * x)
    assert type(tanjit.device_get(result)) is np.ndarray
    result.delete()
    with pytest.raises(RuntimeError, match="deleted"):
        tanjit.numpy.sin(result)


def test_jit_reuses_the_memory_of_a_donated_result():
    result = from_jax(lambda: jnp.zeros(1000))()
    before = result.unsafe_buffer_pointer()
    ones = tanjit.jit(lambda x: x + 1, donate_argnums=0)(result)
    assert result.is_deleted() and np.asarray(ones).ctypes.data == before
    assert ones.tolist() == [1] * 1000


VIEWS = {
    "numpy": np.asarray,
    "memoryview": memoryview,
    "tanjit": tanjit.numpy.asarray,
    "dlpack": jnp.from_dlpack,
    "a computation of JAX": jax.jit(lambda x: jax.lax.fori_loop(0, 20_000, lambda _, y: y * x, x)),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_donation_leaves_memory_alone_that_is_still_seen(name):
    step = from_jax(lambda x: x + 1, donate_argnums=0)
    ones = step(np.zeros(1000, "float32"))
    view = VIEWS[name](ones)
    assert step(ones).tolist() == [2] * 1000 and ones.is_deleted()
    assert np.asarray(view).tolist() == [1] * 1000


def test_jax_does_not_write_to_the_memory_of_a_result():
    result = from_jax(lambda: jnp.zeros(1000))()
    x, ref = tanjit.numpy.asarray(result), jax.new_ref(result)
    ref[...] += 1
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(result).tolist() == [1] * 1000
    assert ref[...].tolist() == [1] * 1000 and x.tolist() == [0] * 1000


def test_only_results_are_lost_to_a_donation_and_only_if_it_runs():
    add = from_jax(lambda x, y: x + y, donate_argnums=0)
    of_jax = jnp.asarray(X)
    result = add(of_jax, X)
    for call in add, add.lower(X, X).compile():
        with pytest.raises(TypeError):
            call(result, X[:2])
    assert_same(tanjit.jit(lambda: add(result, X))(), 3 * X)
    assert_same(add(result, result), 4 * X)
    assert result.is_deleted() and not of_jax.is_deleted()


def test_obeys_the_debugging_switches_of_jax():
    log, negative, nan = from_jax(lambda x: jnp.log(x)), -jnp.ones(2), np.float32([np.nan])
    assert np.isnan(log(negative)).all()
    with jax.debug_nans():
        assert np.isinf(log(0.0))
        for x, message in (negative, "`log.* made a NaN"), (nan, "a NaN"):
            with pytest.raises(FloatingPointError, match=message):
                log(x)
    with jax.debug_infs(), pytest.raises(FloatingPointError, match="infinity"):
        log(0.0)

    absolute = from_jax(lambda x, n: x if x[n] > 0 else -x, static_argnames="n")
    loop = from_jax(lambda x: jax.lax.while_loop(lambda x: x < 9, lambda x: 2 * x, x))
    with jax.disable_jit():
        found = absolute(tanjit.numpy.asarray(X), n=1)
        assert tanjit.jit(loop)(1.0) == 16
    assert isinstance(found, jax.Array) and found.tolist() == (-X).tolist()


def test_a_tracer_error_names_the_function_and_its_argument():
    def misfit(n, model):
        return n if model["rate"] > 0 else -n

    message = rf"(?s)function misfit at {re.escape(__file__)}.*argument model\['rate'\]"
    with pytest.raises(jax.errors.TracerBoolConversionError, match=message):
        from_jax(misfit, static_argnums=0)(1, {"rate": 1.0})

    def leak(x):
        kept.append(x + 1)

    kept = []
    from_jax(leak)(X)
    with pytest.raises(jax.errors.UnexpectedTracerError, match="leaked was leak at"):
        jnp.sin(kept[0])


def test_a_static_argument_is_freed():
    model = Scaled(None, 1)
    model.f = from_jax(lambda model, x: model.power * x, static_argnums=0)
    assert_same(model.f(model, X), X)
    model = weakref.ref(model)
    gc.collect()
    assert model() is None


def test_rng_draws_anew_in_each_step_of_a_derivative():
    draw = from_jax(lambda: jax.lax.rng_uniform(np.float32(0), np.float32(1), (2,)))
    slope = tanjit.grad(lambda xs: tanjit.lax.map(lambda x: x * draw(), xs).sum())
    rows = [tuple(row) for _ in range(2) for row in slope(np.ones((3, 2), "float32")).tolist()]
    assert len(set(rows)) == 6


def test_equinox_trains_on_the_results():
    eqx = pytest.importorskip("equinox")
    model = eqx.nn.MLP(3, "scalar", 4, 1, key=jax.random.key(0))
    weights, rest = eqx.partition(model, eqx.is_array)
    slope = eqx.filter_grad(lambda model: model(X) ** 2)

    def step(weights):
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, slope(eqx.combine(weights, rest)))

    compiled = from_jax(step, donate_argnums=0)
    found, expected = compiled(compiled(weights)), step(step(weights))
    assert_same(eqx.filter(found, eqx.is_array), expected)
    assert_same(slope(eqx.combine(found, rest)), slope(eqx.combine(expected, rest)))


@from_jax
def halve(x):
    return x / 2


def test_is_a_well_behaved_function():
    class Model:
        @from_jax(static_argnums=0)
        def double(self, x):
            """Twice."""
            return 2 * x

    assert_same(Model().double(X), 2 * X)
    assert Model.double.__doc__ == "Twice."
    assert_same(pickle.loads(pickle.dumps(from_jax(with_forward_rules)))(X), with_forward_rules(X))
    assert pickle.loads(pickle.dumps(halve)) is halve

    f = from_jax(lambda x: x + 1)
    f(X)
    alive = weakref.ref(f)
    del f
    gc.collect()
    assert alive() is None


def test_debug_nans_names_the_line_of_jax_code():
    def f(x):
        y = x - 1
        return jnp.sum(jnp.log(y))

    compiled = tanjit.jit(from_jax(f))
    assert np.isnan(compiled(X))
    place = re.escape(f"{__file__}:{f.__code__.co_firstlineno + 2}")
    with tanjit.debug_nans(), pytest.raises(FloatingPointError, match=f"`log.*{place}"):
        compiled(X)


def test_log_compiles_names_the_argument(caplog):
    f = from_jax(lambda model, x: model["scale"].x * x)
    f({"scale": Scaled(X, 1)}, X)
    with tanjit.log_compiles():
        f({"scale": Scaled(X, 1)}, X[:1])
    (line,) = caplog.messages
    assert line.endswith("again: the argument `x` changed from float32[3] to float32[1]")


def test_diffrax_solves_differentiates_and_raises():
    diffrax = pytest.importorskip("diffrax")

    def final(rate, end):
        term = diffrax.ODETerm(lambda t, y, rate: -rate * y)
        return diffrax.diffeqsolve(
            term, diffrax.Heun(), 0.0, end, 0.01, 1.0, rate, max_steps=128
        ).ys[0]

    solve = tanjit.jit(tanjit.value_and_grad(from_jax(final)))
    np.testing.assert_allclose(solve(np.float32(2), 1.0), [np.exp(-2), -np.exp(-2)], rtol=1e-3)
    with pytest.raises(RuntimeError, match="maximum number of solver steps"):
        solve(np.float32(2), 5.0)


def test_collectives_work_on_one_device():
    def body(x):
        return jax.lax.psum(x, "i") + jax.lax.all_gather(x, "i", tiled=True)

    mesh, cut = jax.sharding.Mesh(jax.devices()[:1], ("i",)), jax.sharding.PartitionSpec("i")
    f, x = jax.shard_map(body, mesh=mesh, in_specs=cut, out_specs=cut), np.float32([0, 1, 2])
    assert tanjit.from_jax(f)(x).tolist() == [0, 2, 4]
    assert tanjit.stablehlo.load(jax.jit(f).lower(x).as_text())(x)[0].tolist() == [0, 2, 4]
