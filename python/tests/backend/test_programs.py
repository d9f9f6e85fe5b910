"""Programs on one device, and their calls out."""

import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.experimental import checkify, io_callback
from numpy.testing import assert_allclose, assert_array_equal

import tanjit


def test_subnormals_show_that_xla_did_not_run():
    assert jnp.float32(1e-30) * jnp.float32(1e-10) > 0


def test_a_program_may_have_no_results_or_no_arguments(capsys):
    assert jax.jit(lambda x: None)(1.0) is None
    jax.jit(lambda: jax.debug.print("said"))()
    jax.effects_barrier()
    assert capsys.readouterr().out == "said\n"


def test_tanjits_scopes_do_not_reach_jax():
    with tanjit.math.mode("fast"):
        assert jnp.isnan(jax.jit(lambda x: x - x)(jnp.nan))
    assert tanjit.jit(lambda x: x + int(jnp.arange(4).sum()))(1) == 7


def test_random_numbers_are_jaxs_and_their_text_runs_anywhere():
    draw = jax.jit(lambda key: jax.random.bits(key, (3,)))
    key = jax.random.PRNGKey(7)
    assert_array_equal(draw(key), tanjit.random.bits(tanjit.random.key(7), (3,), "uint32"))
    decomposed = draw.lower(key).as_text().replace("tanjit.threefry2x32", "other.cipher")
    assert "custom_call" not in decomposed
    assert_array_equal(tanjit.stablehlo.load(decomposed)(key)[0], draw(key))
    assert "tanjit" not in jax.export.export(draw)(key).mlir_module()


def test_ordered_effects_keep_their_order_across_calls():
    seen = []

    @jax.jit
    def count(start):
        note = lambda i, _: io_callback(seen.append, None, start + i, ordered=True)
        jax.lax.fori_loop(0, 3, note, None)

    count(0), count(3)
    jax.effects_barrier()
    assert seen == list(range(6))


def test_a_callback_may_run_jax():
    f = jax.jit(lambda x: jax.pure_callback(lambda x: jnp.cumsum(x), x, x) * 2)
    assert_array_equal(f(jnp.ones(3)), [2, 4, 6])


def test_a_long_program_runs_under_a_callback_or_a_trace_of_tanjits():
    def work(x):
        total = (jnp.ones((200, 200)) @ jnp.ones((200, 200)))[0, 0]
        return x + float(jax.pure_callback(np.negative, total, total))

    assert jax.jit(lambda x: jax.pure_callback(work, x, x))(np.float32(1)) == -199
    assert_array_equal(jax.pmap(lambda x: io_callback(work, x, x))(np.ones(4, "f")), [-199] * 4)
    assert tanjit.jit(work)(1.0) == -199
    assert tanjit.tree.map(work, [1.0]) == [-199]


def test_a_memory_profile_can_be_taken():
    f = jax.jit(lambda x: x + 1)
    assert f(1) == 2 and jax.profiler.device_memory_profile()


def test_the_error_of_a_callback_is_quoted():
    def refuse(x):
        raise KeyError("not this one")

    with pytest.raises(jax.errors.JaxRuntimeError, match="(?s)in refuse.*KeyError: 'not this one'"):
        jax.jit(lambda x: jax.pure_callback(refuse, x, x))(1.0).block_until_ready()


def test_checkify():
    error, _ = jax.jit(checkify.checkify(jnp.log, checkify.nan_checks))(-1.0)
    assert "nan" in error.get()


def test_a_routine_of_lapack_is_called():
    a = np.random.default_rng(0).normal(size=(5, 5)).astype("f")
    assert_allclose(jax.scipy.linalg.hessenberg(a), scipy.linalg.hessenberg(a), atol=1e-5)


@pytest.mark.parametrize("exception", [KeyboardInterrupt, TimeoutError])
def test_a_signal_stops_a_program(exception):
    def handler(*_):
        raise exception

    def endless(x):
        return jax.lax.while_loop(lambda x: x > 0, lambda x: x + 1, x)

    previous = signal.signal(signal.SIGALRM, handler)
    try:
        for f, x in (jax.jit(endless), np.float32(1)), (jax.pmap(endless), np.ones(4, "f")):
            f(-x)
            with pytest.raises(exception):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                f(x).block_until_ready()
            assert_array_equal(f(-x), -x)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_scalar_is_its_own_dynamic_slice():
    assert jax.lax.dynamic_slice(jnp.int32(3), [], []) == 3


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("routine", ["eig", "schur"])
@pytest.mark.parametrize("shape", [(0, 0), (0, 2, 2)])
def test_lapack_is_not_called_on_nothing(routine, dtype, shape):
    results = getattr(jax.lax.linalg, routine)(jnp.zeros(shape, dtype))
    assert [x.size for x in results] == [0] * len(results)
