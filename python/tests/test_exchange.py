"""Arrays on their way to and from other libraries."""

import gc
import io
import os
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tanjit
import tanjit.numpy as tnp
from tanjit.dlpack import from_dlpack

DTYPES = [
    "bool",
    "int8",
    "uint16",
    "int32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
TABLE = np.arange(12).reshape(3, 4)


def address(array):
    return array.__array_interface__["data"][0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_round_trips(dtype, shape):
    a = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    for x in tnp.asarray(a), from_dlpack(a):
        assert x.dtype is a.dtype
        assert_array_equal(np.asarray(x), a, strict=True)
        assert_array_equal(np.from_dlpack(x), a, strict=True)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "int4"])
def test_the_dtypes_of_ml_dtypes(name):
    a = np.array([-3, 0, 2]).astype(getattr(ml_dtypes, name))
    x = tnp.asarray(a)
    assert x.dtype == a.dtype and x.astype("int32").tolist() == [-3, 0, 2]
    assert_array_equal(np.asarray(x + x), a + a, strict=True)


@pytest.mark.parametrize(
    "a",
    [
        TABLE.T,
        TABLE[::-1, 1::2],
        np.broadcast_to(TABLE[0], (2, 4)),
        TABLE.astype(">i4"),
        np.frombuffer(bytes(range(17)), "int64", offset=1),
        np.uint8([0, 1, 2]).view(bool),
    ],
)
def test_any_layout_is_read(a):
    for x in tnp.asarray(a), tanjit.jit(lambda x: x)(a):
        assert (x * 1).tolist() == (a * 1).tolist()


@pytest.mark.parametrize("a", [np.array(["a"]), np.array([None]), np.ma.masked_equal([1, 2], 1)])
def test_arrays_without_a_meaning_here_are_refused(a):
    with pytest.raises(TypeError):
        tnp.asarray(a)


def test_numpy_reads_the_memory_in_place_and_cannot_write_it():
    x = tnp.asarray(TABLE)
    views = np.asarray(x), np.from_dlpack(x), np.frombuffer(memoryview(x), "int64")
    assert len({address(view) for view in views}) == 1
    assert not any(view.flags.writeable for view in views)
    assert np.array(x).flags.writeable and np.from_dlpack(x, copy=True).flags.writeable
    with pytest.raises(TypeError):
        io.BytesIO(bytes(8)).readinto(x)


def test_a_view_outlives_a_donation():
    x = tnp.zeros(1000) + 1
    view = np.asarray(x)
    tanjit.jit(lambda x: x + 1, donate_argnums=0)(x)
    assert x.is_deleted() and view.sum() == 1000


@pytest.mark.parametrize(
    "take",
    [
        tnp.asarray,
        tanjit.jit(lambda a: a),
        lambda a: tanjit.jit(lambda a: a).lower(a).compile()(a),
        lambda a: tanjit.jit(lambda a, b: (a, b))(a, tanjit.extend.stack([1.0]))[0],
    ],
)
def test_changing_a_numpy_array_later_changes_nothing(take):
    a = np.ones(5000)
    x = take(a)
    a[:] = 0
    assert float(x.sum()) == 5000


def test_a_numpy_array_is_captured_once_unless_it_changes():
    a = np.ones(3)

    def f(x):
        x = x * a + a
        a[:] = 5
        return x + a

    assert tanjit.jit(f)(np.ones(3)).tolist() == [7, 7, 7]
    graph = str(tanjit.jit(lambda x: x * a + a).lower(a))
    assert graph.splitlines()[0].count("f64[3]") == 2


def test_dlpack_shares_memory_and_gives_it_back():
    a = np.arange(4.0)
    x, alive = from_dlpack(a), weakref.ref(a)
    assert address(np.asarray(x)) == address(a) != address(np.asarray(from_dlpack(a, copy=True)))
    del a
    assert alive() is not None and float(x.sum()) == 6
    del x
    gc.collect()
    assert alive() is None


def test_dlpack_copies_what_is_not_in_row_major_order():
    assert from_dlpack(TABLE.T[::-1]).tolist() == TABLE.T[::-1].tolist()
    with pytest.raises(BufferError):
        from_dlpack(TABLE.T, copy=False)


@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "bfloat16", "float8_e5m2", "complex64"])
def test_dlpack_with_other_libraries(library, dtype):
    x = tnp.array([[0, 1, 2], [4, 8, 0]]).astype(dtype)
    theirs = pytest.importorskip(library).from_dlpack(x)
    assert str(theirs.dtype).endswith(dtype) and theirs.tolist() == x.tolist()
    for view in theirs, theirs.T, theirs[1, ::2]:
        back = from_dlpack(view)
        assert (back.dtype, back.tolist()) == (x.dtype, view.tolist())


def test_dlpack_before_version_1():
    class Old:
        def __dlpack__(self):
            return tnp.array([1.5, 2], "bfloat16").__dlpack__()

    assert repr(from_dlpack(Old())) == "Array([1.5, 2], dtype=bfloat16)"
    with pytest.raises(BufferError, match="pxr24"):
        tnp.ones(2, tanjit.math.pxr24).__dlpack__()


@pytest.mark.parametrize("a", [np.zeros(17, "u1")[1:].view("f8"), np.uint8([0, 1, 2]).view(bool)])
def test_dlpack_copies_what_kernels_cannot_read_only_if_it_may(a):
    assert from_dlpack(a).tolist() == a.tolist() == from_dlpack(a[::-1]).tolist()[::-1]
    with pytest.raises(BufferError, match="copy=False"):
        from_dlpack(a, copy=False)


def test_dlpack_passes_copy_and_device_on():
    class Elsewhere:
        """A tensor that reaches the host only as a copy, and only when asked to."""

        def __dlpack__(self, *, max_version, dl_device=None, copy=None):
            if dl_device != (1, 0) or copy is False:
                raise BufferError("it is elsewhere")
            return TABLE.__dlpack__(max_version=max_version, copy=True)

    (host,) = tanjit.devices("native")
    assert from_dlpack(Elsewhere(), device=host).tolist() == TABLE.tolist()
    for options in {}, {"device": host, "copy": False}:
        with pytest.raises(BufferError, match="elsewhere"):
            from_dlpack(Elsewhere(), **options)
    assert address(np.asarray(from_dlpack(TABLE, device="cpu", copy=False))) == address(TABLE)
    assert from_dlpack(np.zeros((0, 2)), copy=False).shape == (0, 2)
    with pytest.raises(TypeError, match="`__dlpack__`, found a `list`"):
        from_dlpack([1])


def test_copy_is_obeyed():
    a = np.arange(4.0)
    x = from_dlpack(a)
    for same in tnp.asarray(x, copy=False), tnp.array(x, float, copy=False):
        assert address(same.__array__(float, copy=False)) == address(a)
    for copy in tnp.asarray(x, copy=True), tnp.array(x), x.copy():
        assert address(np.asarray(copy)) != address(a)
    for copying in (
        lambda: tnp.array(a, copy=False),
        lambda: tnp.asarray(x, "float32", copy=False),
        lambda: x.__array__("float32", copy=False),
        lambda: x.astype(tanjit.math.pxr24).__array__(copy=False),
    ):
        with pytest.raises(ValueError, match="copy=False"):
            copying()


@pytest.mark.skipif("TANJIT_TEST_PLUGIN" not in os.environ, reason="needs a PJRT plugin")
def test_crossing_to_or_from_a_device_is_a_copy():
    device = tanjit.devices(f"pjrt:{os.environ['TANJIT_TEST_PLUGIN']}")[0]
    x = from_dlpack(TABLE, device=device)
    assert x.device == device == tnp.asarray(x, device=device, copy=False).device
    assert np.asarray(x).tolist() == np.from_dlpack(x).tolist() == TABLE.tolist()
    for copying in (
        lambda: from_dlpack(TABLE, device=device, copy=False),
        lambda: from_dlpack(x, copy=False),
        lambda: tnp.asarray(from_dlpack(TABLE), device=device, copy=False),
        lambda: np.asarray(x, copy=False),
    ):
        with pytest.raises((BufferError, ValueError), match="copy=False"):
            copying()


def test_a_reshape_without_a_copy_shares_memory_or_is_refused() -> None:
    x = tnp.asarray(TABLE)
    flat = tnp.reshape(x, -1, copy=False)
    assert address(np.asarray(flat)) == address(np.asarray(x))
    assert flat.tolist() == TABLE.ravel().tolist()
    assert tanjit.jit(lambda x: tnp.reshape(x, -1, copy=False))(x).tolist() == flat.tolist()
    for a, order in [(TABLE, "C"), (x, "F")]:
        with pytest.raises(ValueError, match="copy=False"):
            tnp.reshape(a, -1, order, copy=False)
