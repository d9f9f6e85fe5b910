"""Custom calls that go straight to a registered target, against XLA."""

import ctypes
import gc
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tanjit
from tanjit import from_jax

jax = pytest.importorskip("jax")
sparse = pytest.importorskip("jax.experimental.sparse")
# This module may have imported JAX after tanjit.
pytest.importorskip("tanjit._jax.targets")
jnp, linalg = jax.numpy, jax.lax.linalg


def normal(*shape, dtype=np.float32):
    parts = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if dtype == np.complex64 else parts[0]).astype(dtype)


def assert_like_jit(f, *args):
    found, expected = jax.tree.leaves(from_jax(f)(*args)), jax.tree.leaves(jax.jit(f)(*args))
    for a, b in zip(found, expected, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a, b, rtol=2e-5, atol=1e-6)


def pivoted_qr(a):
    return linalg.qr(a, pivoting=True)[1:]


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize(
    "routine", [linalg.eig, linalg.schur, linalg.hessenberg, linalg.tridiagonal, pivoted_qr]
)
def test_lapack(routine, dtype):
    assert_like_jit(routine, normal(2, 5, 5, dtype=dtype))


def test_a_batch_that_lapack_shares_among_threads():
    assert_like_jit(linalg.hessenberg, normal(64, 48, 48))


def reduce_each(u, rates):
    def step(u, rate):
        u = linalg.hessenberg(jnp.diag(3 + rate) + u / 9)[0]
        return u, u.trace()

    return jax.lax.scan(step, u, rates)


def test_targets_in_a_scan_call_no_python():
    u, rates = normal(3, 3), abs(normal(50, 3))
    assert_like_jit(lambda u, rates: reduce_each(u, rates)[1], u, rates)

    def python_calls(steps):
        f, events = from_jax(reduce_each), []
        f(u, rates[:steps])
        sys.setprofile(lambda _frame, event, _argument: events.append(event))
        f(u, rates[:steps])
        sys.setprofile(None)
        return events.count("call")

    assert python_calls(50) == python_calls(5)


def test_an_overwritten_operand_may_be_shared_constant_or_read_again():
    def f(a, flag):
        def form(a):
            return linalg.hessenberg(a)[0]

        fixed = np.triu(normal(*a.shape))
        repeated = jax.lax.fori_loop(0, 3, lambda _, x: form(x) + form(a) + form(fixed) + x, a)
        return repeated, jax.lax.cond(flag, form, lambda a: a, a + a.T), a

    for size in [3, 50]:
        assert_like_jit(f, np.triu(abs(normal(size, size))), True)


def test_under_vmap_and_on_several_threads():
    us, rates = normal(8, 3, 3), abs(normal(200, 3))
    f = from_jax(lambda u, r: reduce_each(u, r)[1])
    expected = jax.vmap(lambda u: reduce_each(u, rates)[1])(us)
    np.testing.assert_allclose(tanjit.vmap(lambda u: f(u, rates))(us), expected, rtol=2e-5)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(lambda u: f(u, rates), us)), expected, rtol=2e-5)


@pytest.mark.parametrize("rows", [6, 3000])
def test_sparse_products(rows):
    dense = normal(rows, 40)
    a = sparse.BCSR.fromdense(np.where(dense > 0, dense, 0))
    assert_like_jit(lambda a, x: (a @ x, a @ x[:, 0]), a, abs(normal(40, 64)))


@pytest.mark.parametrize("nse", [0, 4])
def test_a_sparse_matrix_of_zeros(nse):
    a = sparse.BCSR.fromdense(jnp.zeros((5, 4)), nse=nse)
    assert_like_jit(lambda a, x: a @ x, a, normal(4))


def test_no_client_of_xla_is_needed():
    script = """
import jax.experimental.sparse
from jax._src import xla_bridge
from tanjit._jax.targets import lookup
assert lookup("lapack_sgeev_ffi") and lookup("cpu_csr_sparse_dense_ffi") and not lookup("none")
assert not xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_unknown_target_is_refused():
    with pytest.raises(NotImplementedError, match="`@unheard_of` is not supported"):
        from_jax(lambda x: jax.ffi.ffi_call("unheard_of", x)(x))(normal(3))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    compiler = shutil.which("c++") or pytest.skip("there is no C++ compiler")
    source, built = Path(__file__).with_name("ffi_targets.cc"), tmp_path_factory.mktemp("ffi") / "a"
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-I", jax.ffi.include_dir()]
    subprocess.run([compiler, *flags, source, "-o", built], check=True)
    library, capsule = ctypes.CDLL(str(built)), jax.ffi.pycapsule
    type_id = ctypes.c_void_p.in_dll(library, "factor_id")
    factor = {"type_id": capsule(type_id), "type_info": capsule(library.factor_info)}
    jax.ffi.register_ffi_type("test_factor", factor)
    stages = {"instantiate": capsule(library.make_factor), "execute": capsule(library.scale)}
    jax.ffi.register_ffi_target("test_scale", stages)
    jax.ffi.register_ffi_target("test_digest", capsule(library.digest))
    jax.ffi.register_ffi_target("test_halve", capsule(library.halve), api_version=0)
    return library


def scale(x, **layouts):
    return jax.ffi.ffi_call("test_scale", x, **layouts)(x, factor=np.float32(3))


@pytest.mark.usefixtures("library")
def test_state_tasks_and_layouts():
    x = abs(normal(2, 3, 4))
    assert_like_jit(scale, x)
    assert_like_jit(lambda x: scale(x, input_layouts=[(1, 2, 0)], output_layouts=(2, 0, 1)), x)
    with pytest.raises(RuntimeError, match="`@test_scale` failed: INVALID_ARGUMENT: negative"):
        from_jax(scale)(-x)


def test_a_state_is_deleted_with_its_function(library):
    text = jax.jit(scale).lower(normal(3)).as_text()
    function = tanjit._native.StableHloFunction(text, targets=tanjit._jax.targets.lookup)
    gc.collect()
    deleted = ctypes.c_int.in_dll(library, "deleted_factors")
    before = deleted.value
    del function
    assert deleted.value == before + 1


@pytest.mark.usefixtures("library")
def test_attributes_and_aliases():
    def digest(x, **attributes):
        return jax.ffi.ffi_call("test_digest", x, input_output_aliases={0: 0})(x, **attributes)

    array = np.arange(2000, dtype=np.int32)
    attributes = {"array": array, "bytes": b"\xff\x00a", "nested": {"x": 0.5}, "flag": True}
    assert_like_jit(lambda x: (digest(x, **attributes), x), normal(3))
    with pytest.raises(RuntimeError, match="Wrong number of attributes"):
        from_jax(digest)(normal(3))


@pytest.mark.usefixtures("library")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_untyped_target():
    halve = from_jax(lambda x: jax.ffi.ffi_call("test_halve", x, custom_call_api_version=2)(x))
    assert halve(3.0) == 1.5
    with pytest.raises(RuntimeError, match="`@test_halve` failed"):
        halve(-3.0)
