"""Programs on several devices."""

import threading
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(32, dtype="f").reshape(4, 8)


def mesh(order=(0, 1, 2, 3)):
    return Mesh(np.array(jax.devices())[list(order)].reshape(2, 2), ("x", "y"))


COLLECTIVES = [
    lambda x: lax.psum(x, "i"),
    lambda x: lax.pmax(x, "i") - lax.pmin(x, "i"),
    lambda x: lax.all_gather(x, "i", axis=1),
    lambda x: lax.psum_scatter(x, "i", tiled=True),
    lambda x: lax.all_to_all(x.reshape(4, 2), "i", 0, 1, tiled=True),
    lambda x: lax.ppermute(x, "i", [(0, 2), (1, 3), (2, 1), (3, 0)]),
    lambda x: x + lax.axis_index("i"),
    lambda x: lax.while_loop(lambda x: lax.psum(x.sum(), "i") < 9000, lambda x: x * 2, x),
]


@pytest.mark.parametrize("f", COLLECTIVES)
def test_a_collective_means_what_it_does_along_a_batch(f):
    assert_array_equal(jax.pmap(f, "i")(X), jax.vmap(f, axis_name="i")(X))


def test_groups_and_devices_that_are_sent_nothing():
    total = jax.pmap(lambda x: lax.psum(x, "i", axis_index_groups=[[0, 3], [1, 2]]), "i")
    assert_array_equal(total(np.array([1, 2, 4, 8])), [9, 6, 6, 9])
    shift = jax.pmap(lambda x: lax.ppermute(x, "i", [(0, 1), (1, 2)]), "i")
    assert_array_equal(shift(np.array([1, 2, 4, 8])), [0, 1, 2, 0])


def test_groups_may_differ_in_size():
    total = jax.pmap(lambda x: lax.psum(x, "i", axis_index_groups=[[1, 3], [2], [0]]), "i")
    assert_array_equal(total(np.array([1, 2, 4, 8])), [1, 10, 4, 10])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_shard_map_on_two_axes(order):
    @partial(jax.shard_map, mesh=mesh(order), in_specs=P("y", "x"), out_specs=P(None, "x"))
    def halves_added(x):
        return lax.psum(x, "y")

    assert_array_equal(jax.jit(halves_added)(X), X[:2] + X[2:])


def test_a_shard_map_inside_another():
    inner = jax.shard_map(
        lambda x: x - lax.pmin(x, "y"),
        in_specs=P(None, "y"),
        out_specs=P(None, "y"),
        axis_names={"y"},
    )
    outer = jax.shard_map(inner, mesh=mesh(), in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
    assert_array_equal(jax.jit(outer)(X), X - np.tile(X[:, :4], 2))


def test_devices_without_collectives_run_at_once():
    everyone = threading.Barrier(4, timeout=30)

    def meet(x):
        everyone.wait()
        return x

    assert_array_equal(jax.pmap(lambda x: io_callback(meet, x, x))(X), X)


def test_each_device_has_its_own_effects_beside_a_collective():
    seen = []

    def f(x):
        jax.debug.callback(lambda: seen.append(1))
        return lax.psum(x, "i")

    jax.pmap(f, "i")(X).block_until_ready()
    assert seen == [1] * 4


def test_a_callback_is_not_called_in_a_branch_that_a_device_does_not_take():
    def root(x):
        assert x > 0
        return np.sqrt(x)

    def f(x):
        return lax.psum(lax.cond(x > 0, lambda: jax.pure_callback(root, x, x), lambda: x), "i")

    assert_array_equal(jax.pmap(f, "i")(np.float32([-1, 1, 4, 9])), [5] * 4)


def test_each_device_draws_its_own_numbers():
    draws = jax.pmap(lambda x: lax.rng_uniform(0.0, 1.0, (8,)) + 0 * lax.psum(x, "i"), "i")(X)
    assert len({row.tobytes() for row in np.asarray(draws)}) == 4


def test_a_callback_runs_off_the_mesh():
    def double(x):
        return jax.pure_callback(lambda x: jnp.add(x, x), jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    with jax.set_mesh(mesh()):
        y = jax.jit(jax.shard_map(double, in_specs=P("x"), out_specs=P("x"), check_vma=False))(X)
    assert_array_equal(y, 2 * X)


@pytest.mark.parametrize("spec", [P("x", "y"), P(("y", "x")), P(None, "x"), P()])
def test_sharded_arrays_keep_their_sharding(spec):
    sharding = NamedSharding(mesh(), spec)
    double = jax.jit(lambda x: x * 2, donate_argnums=0)
    y = double(double(jax.device_put(X, sharding)))
    assert y.sharding.is_equivalent_to(sharding, 2)
    for shard in y.addressable_shards:
        assert_array_equal(shard.data, 4 * X[shard.index])
    assert_array_equal(double(y) @ jnp.ones(8), 8 * X.sum(1))


def test_random_numbers_are_sharded_like_their_keys():
    keys, sharding = jax.random.split(jax.random.key(0), 8), NamedSharding(mesh(), P("x"))
    draw = jax.vmap(jax.random.uniform)
    y = draw(jax.device_put(keys, sharding))
    assert y.sharding.is_equivalent_to(sharding, 1)
    assert_array_equal(y, draw(keys))


def test_a_callback_on_shards_is_left_to_xla():
    x = jax.device_put(X, NamedSharding(mesh(), P("x")))
    with pytest.raises(NotImplementedError, match="partitioned"):
        jax.jit(lambda x: jax.debug.callback(print, x, partitioned=True))(x)


def test_a_kernel_runs_in_a_branch_beside_a_collective():
    def solve(x):
        return 1 / lax.linalg.hessenberg(jnp.diag(x))[0].diagonal()

    f = jax.pmap(lambda x: lax.psum(lax.cond(x[0] > 0, solve, jnp.zeros_like, x), "i"), "i")
    assert_allclose(f(X)[0], (1 / X[1:]).sum(0), rtol=1e-6)
