"""JAX's arrays on the plugin."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tanjit

NARROW = """bfloat16 int2 int4 uint2 uint4 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3fn
float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz"""
DTYPES = [*map(np.dtype, "?bhilBHILefdFD"), *(getattr(ml_dtypes, name) for name in NARROW.split())]


def aligned(count):
    room = np.arange(count + 16, dtype="f")
    start = -room.ctypes.data % 64 // 4
    return room[start : start + count]


def test_the_devices_are_tanjits():
    assert [device.platform for device in jax.devices()] == ["cpu"] * 4
    assert "tanjit" in jax.devices()[0].client.platform_version


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_there_and_back(dtype):
    x = np.array([[0, 1, -1], [1, 0, 0]]).astype(dtype)
    with jax.enable_x64():
        y = jnp.flip(jax.device_put(x), 1)
        assert y.dtype == x.dtype
        assert_array_equal(np.asarray(y).astype(complex), x[:, ::-1].astype(complex))
        assert_array_equal(y.astype("complex64"), x[:, ::-1].astype("complex64"))


def test_any_strides_are_read():
    x = np.arange(120, dtype="i").reshape(4, 5, 6)
    for view in x.T, x[::-1, 1:, ::2], np.broadcast_to(x[0, 0], (3, 6)), x[:0], x[1, 2, 3, ...]:
        assert_array_equal(jax.device_put(view), view)


def test_numpy_and_dlpack_share_memory():
    x = jnp.arange(1000.0)
    assert np.asarray(x).ctypes.data == np.from_dlpack(x).ctypes.data == x.unsafe_buffer_pointer()
    lent = aligned(1000)
    assert jax.dlpack.from_dlpack(lent).unsafe_buffer_pointer() == lent.ctypes.data
    assert_array_equal(jax.dlpack.from_dlpack(lent.reshape(20, 50).T), lent.reshape(20, 50).T)


def test_lent_memory_is_never_written_and_is_given_back():
    lent = aligned(1000)
    owner, before = weakref.ref(lent), lent.copy()
    x = jax.device_put(lent)
    assert x.unsafe_buffer_pointer() == lent.ctypes.data
    assert_array_equal(jax.jit(lambda x: x + 1, donate_argnums=0)(x), before + 1)
    assert_array_equal(lent, before)
    del lent, x
    gc.collect()
    jnp.ones(1).block_until_ready()
    assert owner() is None


def test_a_donated_array_gives_its_memory():
    x = jnp.zeros(10_000)
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x.at[3].set(1), donate_argnums=0)(x)
    assert x.is_deleted() and y.unsafe_buffer_pointer() == address and y.sum() == 1


def test_a_view_outlives_donation_and_deletion():
    x = jnp.zeros(10_000)
    view = np.asarray(x)
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(x).sum() == 10_000
    x.delete()
    del x
    assert jnp.ones(10_000).sum() == 10_000 and not view.any()


def test_arrays_move_pickle_and_reach_tanjit():
    x = jax.device_put(jnp.arange(3), jax.devices()[2])
    assert (x + 1).devices() == {jax.devices()[2]}
    assert_array_equal(pickle.loads(pickle.dumps(x)), [0, 1, 2])
    assert tanjit.numpy.sum(x) == 3
    assert tanjit.from_jax(lambda x: x * 2)(x).tolist() == [0, 2, 4]


def test_threads_compile_and_run_at_once():
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: int(jnp.arange(n).sum()), range(50, 90))
    assert list(totals) == [n * (n - 1) // 2 for n in range(50, 90)]


@pytest.mark.parametrize(("offset", "copy"), [(0, True), (1, True), (1, None)])
def test_dlpack_copies_where_it_must(offset, copy):
    source = np.zeros(16 + offset, np.uint8)[offset:].view(np.float32)
    source[:] = 1, 2, 3, 4
    x = jnp.from_dlpack(source, copy=copy)
    source[:] = 0
    assert_array_equal(x, [1, 2, 3, 4])
    if offset:
        with pytest.raises(ValueError, match="requires a copy"):
            jnp.from_dlpack(source, copy=False)
