"""Derivatives, `vmap` and control flow with JAX's signatures."""

import dataclasses
import functools

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import extend, lax

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, tanjit.jit], ids=["eager", "jit"])


def plain(tree):
    return tanjit.tree.map(lambda x: x.tolist(), tree)


def test_argnums_and_aux():
    def f(p, label, y, *, k):
        return k * p["a"] * y * y, {"length": len(label)}

    assert plain(tanjit.grad(f, has_aux=True)({"a": 2.0}, "ab", 3.0, k=1)) == (
        {"a": 9},
        {"length": 2},
    )
    both = tanjit.value_and_grad(f, (-1, 0), has_aux=True)({"a": 2.0}, "", 3.0, k=2)
    assert plain(both) == ((36, {"length": 0}), (24, {"a": 18}))


def test_complex_and_integer_arguments():
    assert complex(tanjit.grad(lambda z: z * z, holomorphic=True)(1 + 2j)) == 2 + 4j
    assert plain(tanjit.grad(lambda p: p[0] * p[1], allow_int=True)((2, 3.0))) == (0, 2)
    for jacobian in tanjit.jacfwd, tanjit.jacrev:
        assert complex(jacobian(lambda z: z * z, holomorphic=True)(1 + 2j)) == 2 + 4j


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tanjit.grad(lambda x: x * 1.0)(1), "argnums"),
        (lambda: tanjit.grad(lambda x: x)(np.ones(2)), "scalar"),
        (lambda: tanjit.grad(lambda x: (x, x))(1.0), "has_aux=True"),
        (lambda: tanjit.grad(lambda x: x, has_aux=True)(1.0), "pair"),
        (lambda: tanjit.grad(lambda x: x * 1j)(1.0), "holomorphic=True"),
        (lambda: tanjit.grad(lambda x: x, holomorphic=True)(1.0), "^grad: expected a complex"),
        (lambda: tanjit.grad(lambda x: x)(x=1.0), "by position"),
        (lambda: tanjit.grad(1.0), "expected a function"),
        (lambda: tanjit.jvp(tnp.sin, 1.0, 1.0), "tuples"),
        (lambda: tanjit.jvp(lambda x: x, ({"a": 1.0},), ({"b": 1.0},)), r"'a': \*.*'b': \*"),
    ],
)
def test_mistakes_name_the_way_out(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_python_branches_under_grad():
    slope = tanjit.grad(lambda x: x * x if x > 0 else -x)
    assert (float(slope(3.0)), float(slope(-3.0))) == (6, -1)


def test_linear_maps():
    def f(x, y):
        return x * y, [x]

    x = np.float32(3)
    assert plain(tanjit.jvp(f, [x, x + 1], (1.0, 0.0), has_aux=True)) == (12, 4, [3])
    value, push, aux = tanjit.linearize(f, x, x + 1, has_aux=True)
    assert plain((value, push(0.0, 2.0), aux)) == (12, 6, [3])
    value, pull, aux = tanjit.vjp(f, x, x + 1, has_aux=True)
    assert plain((value, pull(2.0), aux)) == (12, (8, 6), [3])
    assert plain(tanjit.vmap(pull)(np.float32([1, 2]))) == ([4, 8], [3, 6])


@pytest.mark.parametrize(
    "with_aux",
    [
        lambda f, x: tanjit.jvp(f, (x,), (1.0,), has_aux=True),
        lambda f, x: tanjit.linearize(f, x, has_aux=True),
        lambda f, x: tanjit.vjp(f, x, has_aux=True),
        lambda f, x: tanjit.grad(f, has_aux=True)(x),
        lambda f, x: tanjit.hessian(f, has_aux=True)(x),
    ],
)
def test_an_outer_derivative_passes_through_aux(with_aux):
    assert float(tanjit.grad(lambda x: with_aux(lambda y: (y, y * y), x)[-1])(3.0)) == 6


@pytest.mark.parametrize("transform", [tanjit.vjp, tanjit.linearize])
def test_a_linear_map_is_a_tree_of_what_it_saved(transform):
    traces = []
    make = tanjit.jit(lambda x: transform(lambda x: x * x, x)[1])
    use = tanjit.jit(lambda linear: traces.append(None) or linear(10.0))
    assert [float(*tanjit.tree.leaves(use(make(x)))) for x in (3.0, 4.0)] == [60, 80]
    assert len(traces) == 1


@pytest.mark.parametrize("jacobian", [tanjit.jacfwd, tanjit.jacrev])
def test_a_jacobian_has_the_argument_s_tree_in_the_value_s(jacobian):
    def f(k, p):
        return {"u": k * p["v"], "s": p["v"].sum()}, k + 1

    blocks, aux = jacobian(f, (0, 1), has_aux=True)(2.0, {"v": np.array([3.0, 4.0])})
    assert plain(blocks) == {"u": ([3, 4], {"v": [[2, 0], [0, 2]]}), "s": (0, {"v": [1, 1]})}
    assert float(aux) == 3


def test_hessian():
    blocks, aux = tanjit.hessian(lambda x, y: (x * x * y, x), (0, 1), has_aux=True)(3.0, 5.0)
    assert plain((blocks, aux)) == (((10, 6), (6, 0)), 3)


@both_ways
def test_vmap_follows_trees_of_axes(wrap):
    def f(p, n, *, shift):
        return {"y": p["w"] * p["b"] + shift, "n": tnp.ones(n)}

    mapped = tanjit.vmap(f, [{"w": 1, "b": None}, None], {"y": -1, "n": None})
    result = wrap(lambda w: mapped({"w": w, "b": 2}, 1, shift=np.array([0, 100])))
    assert plain(result(np.array([[1, 2], [3, 4]]))) == {"y": [[2, 104], [6, 108]], "n": [1]}


def test_vmap_sizes():
    assert tanjit.vmap(lambda: 1, axis_size=2)().tolist() == [1, 1]
    with pytest.raises(ValueError, match="differ in size"):
        tanjit.vmap(tnp.add)(np.ones(2), np.ones(3))
    with pytest.raises(ValueError, match="in_axes"):
        tanjit.vmap(tnp.add, (0,))(np.ones(2), np.ones(2))
    with pytest.raises(TypeError, match="integers or `None` in in_axes"):
        tanjit.vmap(tnp.add, (True, False))(np.ones((2, 2)), np.ones(2))


@both_ways
def test_custom_jvp(wrap):
    @functools.partial(tanjit.custom_jvp, nondiff_argnums=(0,))
    def scale(g, x, k=2.0):
        return g(x) * k

    @scale.defjvp
    def _(g, primals, tangents):
        return scale(g, *primals), 10 * tangents[0] + 100 * tangents[1]

    assert float(wrap(lambda x: scale(tnp.abs, x))(-1.0)) == 2
    slopes = wrap(tanjit.vmap(tanjit.grad(lambda x: scale(tnp.abs, x=x) + scale(tnp.abs, 1.0, x))))
    assert slopes(np.ones(2)).tolist() == [110, 110]


def test_defjvps():
    product = tanjit.custom_jvp(lambda x, y: x * y)
    product.defjvps(lambda t, value, x, y: t * value, None)
    assert plain(tanjit.grad(product, (0, 1))(2.0, 3.0)) == (6, 0)
    product.defjvps(lambda t, value, x, y: t * y)
    with pytest.raises(TypeError, match="each of 2 arguments, found 1"):
        tanjit.grad(product, (0, 1))(2.0, 3.0)


@both_ways
def test_custom_vjp(wrap):
    @functools.partial(tanjit.custom_vjp, nondiff_argnums=(1,))
    def clip_slope(x, limit, ignored):
        return x

    clip_slope.defvjp(
        lambda x, limit, ignored: (x, "any residual"),
        lambda limit, saved, g: (tnp.clip(g, -limit, limit), None),
    )
    slopes = wrap(tanjit.grad(lambda x, p: 5 * clip_slope(x, 2, p), (0, 1)))
    assert plain(slopes(1.0, {"a": np.ones(2)})) == (2, {"a": [0, 0]})


def test_a_missing_or_wrong_custom_rule():
    f = tanjit.custom_vjp(lambda x: x)
    with pytest.raises(AttributeError, match="defvjp"):
        tanjit.grad(f)(1.0)
    f.defvjp(lambda x: (x, None), lambda _, g: g)
    with pytest.raises(TypeError, match="tuple"):
        tanjit.grad(f)(1.0)


def test_checkpoint():
    f = tanjit.checkpoint(lambda x, n, *, k: k * x**n if n > 1 else x, static_argnums=1)
    slope = tanjit.jit(tanjit.grad(lambda x: f(x, 3, k=x)))
    assert float(slope(2.0)) == 32


@both_ways
def test_scan(wrap):
    def sums(xs):
        def step(total, x):
            return total + x["a"], (total, None)

        def count(n, _):
            return n + 1, n

        return (
            lax.scan(step, 0, xs),
            lax.scan(step, 0, xs, length=3, reverse=True),
            lax.scan(count, 0, length=2),
            lax.scan(count, 0, None, 2, True),
            lax.map(lambda x: -x["a"], xs),
        )

    assert plain(wrap(sums)({"a": np.array([1, 2, 3])})) == (
        (6, ([0, 1, 3], None)),
        (6, ([5, 3, 0], None)),
        (2, [0, 1]),
        (2, [1, 0]),
        [-1, -2, -3],
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lax.scan(lambda c, x: c, 0, np.ones(2)), "pair"),
        (lambda: lax.scan(lambda c, x: (c, x), 0, np.ones(2), length=3), "3 rows"),
        (lambda: lax.scan(lambda c, x: ([c], x), 0, np.ones(2)), "changes its carry"),
        (lambda: lax.scan(lambda c, x: (c, x), 0), "`length`"),
        (lambda: lax.cond(True, lambda: 1, lambda: (1, 2)), "branches differ"),
    ],
)
def test_mistakes_in_control_flow(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@both_ways
def test_loops_and_branches(wrap):
    def results(n):
        return (
            lax.while_loop(lambda s: s["x"] < 100, lambda s: {"x": s["x"] * n}, {"x": 1}),
            lax.fori_loop(0, n, lambda i, total: total + i, 0),
            lax.cond(n, lambda a, b: a - b, tnp.add, 5, n),
            lax.cond(n > 5, tnp.abs, tnp.negative, operand=n),
            lax.switch(n, [tnp.negative, lambda x: x.sum() * 10], 2),
        )

    assert plain(wrap(results)(3)) == ({"x": 243}, 3, 2, -3, 20)


def test_reverse_mode_through_a_counted_loop():
    cube = tanjit.grad(
        lambda x: lax.fori_loop(0, 3, lambda _, y: y * x, 1.0) + lax.stop_gradient(x)
    )
    assert float(cube(2.0)) == 12


def test_a_tree_as_one_vector():
    tree = {"a": np.float32([[1, 2]]), "b": (np.int32(3),)}
    vector, unravel = tanjit.flatten_util.ravel_pytree(tree)
    back = unravel(2 * vector)
    assert vector.tolist() == [1, 2, 3] and plain(back) == {"a": [[2, 4]], "b": (6,)}
    assert back["b"][0].dtype == np.int32
    vector, unravel = tanjit.flatten_util.ravel_pytree([np.float32(1), 0.1])
    assert plain(unravel(vector)) == [1, 0.1]


@both_ways
def test_a_python_number_as_a_parameter_keeps_a_model_in_float32(wrap):
    def loss(p):
        return tnp.sum((p["scale"] * np.float32([1, 2])) ** 2)

    def step(p):
        return tanjit.tree.map(lambda p, g: p - 0.05 * g, p, tanjit.grad(loss)(p))

    start = {"scale": 1.0, "unused": 0.0}
    for end in wrap(step)(wrap(step)(start)), lax.fori_loop(0, 2, lambda _, p: step(p), start):
        assert end["scale"].weak_type and end["unused"].weak_type
        assert (loss(end).dtype, float(loss(end))) == (np.float32, 0.3125)
    assert tanjit.vjp(loss, start)[1](1.0)[0]["scale"].weak_type
    assert tanjit.hessian(loss)(start)["scale"]["unused"].weak_type


def test_vmap_counts_only_the_axes_that_a_domain_lets_it_map():
    @dataclasses.dataclass(frozen=True)
    class Intervals(extend.AVal):
        shape: tuple

        def representation(self):
            return extend.ShapedArray((*self.shape, 2), float)

        def batch_rank(self):
            return len(self.shape)

        def batched(self, size, axis):
            return Intervals((*self.shape[:axis], size, *self.shape[axis:]))

        def unbatched(self, axis):
            return self.shape[axis], Intervals(self.shape[:axis] + self.shape[axis + 1 :])

    def width(x):
        low, high = extend.retype(x, x.aval.representation())
        return high - low

    x = extend.retype(np.array([[1.0, 2], [10, 30]]), Intervals((2,)))
    assert tanjit.vmap(width, -1)(x).tolist() == [1, 20]
    with pytest.raises(ValueError, match="axis 1"):
        tanjit.vmap(width, 1)(x)
