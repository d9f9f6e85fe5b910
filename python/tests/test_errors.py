"""Errors: their classes, their lines, and the state that they leave."""

import inspect
import traceback

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import errors, lax


def test_a_shape_mistake_is_raised_at_the_user_s_line(capfd):
    def model(x):
        return x + tnp.ones(3)

    with pytest.raises(ValueError, match=r"add\(f64\[2\], f64\[3\]\)") as caught:
        tanjit.jit(tanjit.grad(model))(np.ones(2))
    assert traceback.extract_tb(caught.tb)[-1].line == "return x + tnp.ones(3)"
    assert ".rs" not in str(caught.value) and capfd.readouterr().err == ""


def test_a_transform_names_the_line_that_it_cannot_handle():
    line = inspect.currentframe().f_lineno

    def f(x):
        return lax.while_loop(lambda y: y < 9, lambda y: y * x, x)

    with pytest.raises(Exception, match=f"test_errors.py:{line + 3}"):
        tanjit.grad(f)(2.0)


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt, StopIteration])
def test_the_user_s_exception_passes_through_every_transform(kind):
    original = kind()

    def fail(*_):
        raise original

    f = tanjit.jit(tanjit.vmap(tanjit.grad(lambda x: lax.fori_loop(0, 2, fail, x))))
    with pytest.raises(kind) as caught:
        f(np.ones(2))
    assert caught.value is original
    assert not (tnp.ones(2) + 1).is_traced


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda x: x if x > 0 else -x, errors.TracerBoolConversionError, "`if`.*`cond`.*static"),
        (range, errors.TracerIntegerConversionError, "static_argnums"),
        (lambda n: tnp.arange(4)[:n], errors.TracerIntegerConversionError, "slice"),
        (np.asarray, errors.TracerArrayConversionError, "NumPy"),
    ],
)
def test_a_tracer_explains_why_it_has_no_value(f, error, message):
    with pytest.raises(error, match=message):
        tanjit.jit(f)(1)


def test_a_tracer_that_was_kept():
    kept = []
    tanjit.jit(kept.append)(1.0)
    with pytest.raises(errors.UnexpectedTracerError, match="escaped from `jit`"):
        kept[0] + 1


def test_what_is_no_array():
    with pytest.raises(TypeError, match="found a `str`.*static"):
        tanjit.jit(lambda x: x)("text")


def test_too_much_memory():
    with pytest.raises(MemoryError):
        tnp.zeros((10**9, 10**9)) + 1
