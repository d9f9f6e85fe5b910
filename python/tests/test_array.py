"""`Array`: its operators, indexing, conversions and printing, eagerly and traced."""

import copy
import math
import operator
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tanjit
import tanjit.numpy as tnp
from tanjit import errors

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, tanjit.jit], ids=["eager", "jit"])
CUBE = np.arange(24).reshape(2, 3, 4)


def same(got, want):
    assert isinstance(got, tanjit.Array)
    assert_array_equal(np.asarray(got), want, strict=True)


@both_ways
@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ],
)
def test_binary_operators_from_either_side(wrap, name):
    op, a, b = getattr(operator, name), np.int32([7, 2, 3]), np.int32([[2], [3]])
    results = wrap(lambda x: (op(x, b), op(b, x), op(x, 2), op(2, x)))(tnp.asarray(a))
    for got, want in zip(results, [op(a, b), op(b, a), op(a, 2), op(2, a)], strict=True):
        same(got, want)


def test_the_other_operators():
    a = np.float32([[1, -2], [3, 4]])
    x = tnp.asarray(a)
    for f in [abs, operator.neg, operator.pos, lambda x: x / 2, lambda x: a @ x, lambda x: x @ a]:
        same(f(x), f(a))
    same(~(x > 0), ~(a > 0))
    same(divmod(x, 3)[1], a % 3)
    same(divmod(7, x)[0], 7 // a)
    assert 3 in x and 5 not in x
    assert operator.eq(x, None) is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "text"


def test_python_numbers_are_weak_and_numpy_scalars_are_not():
    x = tnp.ones(2, "float32")
    assert (x * 2.0).dtype == np.float32 and (x * 1j).dtype == np.complex64
    assert (x * np.float64(2)).dtype == (np.float64(2) * x).dtype == np.float64
    assert isinstance(np.float64(2) * x, tanjit.Array)
    with pytest.raises(OverflowError):
        x + 10**30


@both_ways
@pytest.mark.parametrize(
    "key",
    [
        1,
        np.int8(-1),
        (),
        np.s_[:, ::-2],
        np.s_[1:, 1:, 2],
        np.s_[..., None, 1],
        np.s_[-(10**30) : 10**30],
        np.s_[:, [2, 0]],
        np.s_[[], 1],
        np.s_[np.array([1, 0]), :, np.array([3, 3])],
        np.s_[:, np.array([True, False, True])],
        np.s_[True],
        np.s_[0, :, False],
    ],
    ids=repr,
)
def test_indexing_is_numpy_s(wrap, key):
    same(wrap(lambda x: x[key])(tnp.asarray(CUBE)), CUBE[key])


@pytest.mark.parametrize("key", [2, np.int8(2), (0, 0, 0, 0), 1.0, "a", 10**30])
def test_a_wrong_index_is_an_index_error(key):
    with pytest.raises(IndexError):
        tnp.asarray(CUBE)[key]


@both_ways
@pytest.mark.parametrize(
    ("method", "want"),
    [
        ("set", [2, 8, 2]),
        ("add", [8, 8, 18]),
        ("subtract", [0, 8, 14]),
        ("multiply", [16, 8, 32]),
        ("divide", [1, 8, 8]),
        ("power", [256, 8, 256]),
        ("min", [2, 8, 2]),
        ("max", [4, 8, 16]),
    ],
)
def test_updates_apply_every_value(wrap, method, want):
    x = tnp.array([4.0, 8.0, 16.0])
    same(wrap(lambda x, i: getattr(x.at[i], method)(2))(x, np.array([0, 0, -1])), np.float64(want))
    same(x, np.float64([4, 8, 16]))


@pytest.mark.parametrize(
    ("x", "values", "want"),
    [
        (np.int32([5]), np.uint8(1), "4"),
        (np.uint8([5]), 1, "4"),
        (np.float32([5]), np.int8(-128), "133.0"),
        (np.float32([-0.0]), 0, "-0.0"),
    ],
)
def test_subtracting_values_of_another_dtype(x, values, want):
    assert repr(tnp.asarray(x).at[0].subtract(values).item()) == want


def test_a_plain_number_is_not_cut_to_fit_into_integers():
    x = tnp.array([1, 2], "int8")
    assert tanjit.lax.pad(x, 3, [(1, 0, 0)]).tolist() == [3, 1, 2]
    for unfit in (2.5, 300):
        with pytest.raises(TypeError):
            tanjit.lax.pad(x, unfit, [(1, 0, 0)])


@both_ways
def test_modes_choose_what_happens_out_of_range(wrap):
    def results(x, i):
        return (
            x.at[..., i].get(),
            x.at[:, i].get(mode="fill", fill_value=0),
            x.at[5, 0].get(mode="fill"),
            x.at[0, i].add(10),
            x.at[0, i].add(10, mode="clip"),
            x.at[-2].set(0, mode="drop"),
        )

    got = [x.tolist() for x in wrap(results)(tnp.array([[1, 2]], "int8"), np.array([-1, 2, -3]))]
    assert got == [[[2, 2, 1]], [[2, 0, 0]], -128, [[1, 12]], [[11, 22]], [[1, 2]]]


def test_assignment_points_to_at():
    with pytest.raises(TypeError, match=r"x\.at\[i\]\.set"):
        tnp.zeros(2)[0] = 1


@both_ways
def test_iteration_and_nested_lists(wrap):
    def rearranged(x):
        a, b = x
        return tnp.array([[b[0], 1], a, (len(x), np.float32(5))]), next(reversed(x))

    table, last = wrap(rearranged)(tnp.array([[1, 2], [3, 4]], "float32"))
    same(table, np.float32([[3, 1], [1, 2], [2, 5]]))
    same(last, np.float32([3, 4]))
    with pytest.raises(TypeError, match="0-d"):
        iter(tnp.array(1.0))


@pytest.mark.parametrize(
    "ragged", [[[1, 2], [3]], [1, [2]], [[1], 2], [np.ones(2), [1]], [[], [1]]]
)
def test_ragged_lists_are_refused(ragged):
    with pytest.raises(ValueError, match="one shape"):
        tnp.array(ragged)


def test_lists_take_the_dtype_asked_for():
    same(tnp.array([[], []]), np.zeros((2, 0)))
    same(tnp.array([True, 2]), np.int64([1, 2]))
    same(tnp.array([2**70], float), np.float64([2**70]))
    with pytest.raises(OverflowError):
        tnp.array([300], "uint8")
    with pytest.raises(TypeError, match="real number"):
        tnp.array([1j], float)


def test_any_buffer_is_an_array():
    same(tnp.asarray(memoryview(np.float32([1, 2]))), np.float32([1, 2]))
    with pytest.raises(TypeError, match="found a `NoneType`"):
        tnp.array([1, None])


def test_python_numbers_from_arrays():
    assert float(tnp.array(2)) == 2.0 and int(tnp.array(-2.7)) == -2
    assert complex(tnp.array(1 + 2j)) == 1 + 2j
    assert [10, 20][tnp.array(1)] == 20
    assert tnp.asarray(np.uint64(2**63)).item() == 2**63
    assert tnp.asarray(CUBE).item(5) == 5 and tnp.asarray(CUBE).tolist() == CUBE.tolist()
    with pytest.raises(ValueError, match="ambiguous"):
        bool(tnp.ones(2))
    with pytest.raises(TypeError):
        operator.index(tnp.array(1.0))


@pytest.mark.parametrize("escape", [float, math.sin, np.sin, np.asarray, lambda x: x.item()])
def test_a_derivative_cannot_be_dropped_silently(escape):
    with pytest.raises(errors.TracerArrayConversionError):
        tanjit.grad(lambda x: x * escape(x))(1.0)


def test_printing():
    x = tnp.array([[1.5, 2], [3, 4]], "float32")
    assert str(x) == str(np.asarray(x))
    assert repr(x) == "Array([[1.5, 2. ],\n       [3. , 4. ]], dtype=float32)"
    assert repr(tnp.asarray(2)) == "Array(2, dtype=int64, weak_type=True)"
    assert f"{x[0, 0]:.2f} {x[1]}" == "1.50 [3. 4.]"
    seen = []
    tanjit.jit(lambda x: seen.append(repr(x)))(x)
    assert seen == ["Traced<f32[2,2]>"]


@pytest.mark.parametrize("dtype", ["bool", "int4", "complex64", "bfloat16", "pxr24", "F(3, 3)"])
def test_pickling_keeps_the_type(dtype):
    x = tnp.array([[0, 1, 3]]).astype(dtype)
    for y in pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        assert (y.dtype, y.shape, y.tolist()) == (x.dtype, x.shape, x.tolist())
    assert pickle.loads(pickle.dumps(x.dtype)) == x.dtype
    assert pickle.loads(pickle.dumps(tnp.asarray(2.0))).weak_type


def test_a_pickle_of_the_first_release_loads():
    saved = b"ctanjit._native\nfrom_bytes\n(Vint16\n(I2\nlI00\nC\x04\x01\x00\xff\xfftR."
    same(pickle.loads(saved), np.int16([1, -1]))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float64"])
def test_view_reinterprets_the_last_axis(dtype):
    a = np.float32([[1, 2], [3, 4]])
    same(tnp.asarray(a).view(dtype), a.view(dtype))
    flags = np.array([True, False] * 4)
    same(tnp.asarray(flags).view(dtype), flags.view(dtype))
    same(tnp.asarray(flags).view(dtype).view(bool), flags)
