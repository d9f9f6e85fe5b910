"""Float formats, modes and the elementwise operations."""

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import _native, math


def test_any_float_format_rounds_after_each_operation():
    assert math.float_type(16, 7) == math.amdfp24 != math.pxr24
    assert math.float_type(23, 8) is np.dtype("float32")
    tiny = math.float_type(3, 3)
    x = tanjit.jit(lambda x: (x.astype(tiny) + 4) - 4)(np.array([1.3, 0.2]))
    assert x.dtype == tiny and x.dtype.itemsize == 1
    assert np.asarray(x).dtype == np.float32 and x.tolist() == [1, 0]
    with pytest.raises(ValueError):
        math.float_type(60, 8)


def test_a_mode_holds_for_its_scope_and_is_part_of_the_cache_key():
    f = tanjit.jit(lambda x: x * 0.0)
    with math.mode("fast"):
        assert float(f(np.inf)) == 0
        with pytest.raises(KeyError), math.mode(math.Mode.nnan | math.Mode.contract):
            assert math.current_mode() == 17
            raise KeyError
        assert math.current_mode() is math.Mode.fast
    assert np.isnan(float(f(np.inf)))


@pytest.mark.parametrize("flags", ["quick", 128, -1])
def test_an_unknown_mode(flags):
    with pytest.raises(ValueError), math.mode(flags):
        pass


def test_comparisons_with_nan():
    a = tnp.array([1, 2, 3, np.nan])
    assert math.compare(a, 2, "ule").tolist() == [True, True, False, True]
    assert math.compare(a, 2, "ne").tolist() == [True, False, True, False]
    with pytest.raises(ValueError, match="ule"):
        math.compare(a, 2, "less")


def test_every_operation_is_here_with_its_own_meaning():
    names = [name for group in _native.math_operations() for name in group]
    assert all(getattr(math, name, None) or getattr(math, f"{name}_") for name in names)
    assert math.div(np.array([[-7], [7]]), np.array([2, -2])).tolist() == [[-3, 3], [3, -3]]
    assert (float(math.round(2.5)), float(math.sqrt(4)), float(math.fma(2.0, 3, 1))) == (3, 2, 7)
