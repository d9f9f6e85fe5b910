"""LAPACK's routines in a saved text, where no target is registered, against LAPACK itself."""

import numpy as np
import pytest

import tanjit

jax = pytest.importorskip("jax")
jnp, linalg = jax.numpy, jax.lax.linalg

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.complex64])


def normal(*shape, dtype):
    parts = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if dtype == np.complex64 else parts[0]).astype(dtype)


def saved(f, *args):
    return tanjit.stablehlo.load(jax.jit(f).lower(*args).as_text())(*args)


def assert_like_jit(f, *args):
    for a, b in zip(saved(f, *args), jax.tree.leaves(jax.jit(f)(*args)), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a, b, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 6, 6)])
def test_reductions(shape, dtype):
    a = normal(*shape, dtype=dtype)
    assert_like_jit(linalg.hessenberg, a)
    for lower in [True, False]:
        assert_like_jit(lambda a, lower=lower: linalg.tridiagonal(a, lower=lower), a)


@pytest.mark.parametrize("shape", [(1, 1), (2, 7, 4), (3, 5)])
def test_pivoted_qr(shape, dtype):
    assert_like_jit(lambda a: linalg.qr(a, pivoting=True), normal(*shape, dtype=dtype))


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 7, 7)])
def test_schur_form(shape, dtype):
    a = normal(*shape, dtype=dtype)
    t, z = map(np.asarray, saved(linalg.schur, a))
    np.testing.assert_allclose(z @ t @ z.conj().swapaxes(-1, -2), a, atol=1e-5)
    assert not np.tril(t, -1 if dtype == np.complex64 else -2).any()


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (3, 9, 2)])
def test_tridiagonal_systems_and_their_gradients(shape, dtype):
    bands, b = normal(3, *shape[:-1], dtype=dtype), normal(*shape, dtype=dtype)

    def solve(bands, b):
        below, above = bands[0].at[..., 0].set(0), bands[2].at[..., -1].set(0)
        return linalg.tridiagonal_solve(below + 3 * (below != 0), bands[1] + 3, above, b)

    assert_like_jit(solve, bands, b)
    assert_like_jit(jax.grad(lambda *x: abs(solve(*x)).sum(), (0, 1)), bands, b)
