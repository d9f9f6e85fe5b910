"""Debug prints, callbacks, `debug_nans` and `log_compiles`."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp


def at(function, offset):
    return re.escape(f"(at {__file__}:{function.__code__.co_firstlineno + offset})")


def test_print_in_jit_loops_vmap_and_grad(capsys):
    def f(x):
        def step(_, y):
            tanjit.debug.print("{name} {:.0f}", y, name="y is")
            return y * y

        return tanjit.lax.fori_loop(0, 2, step, x)

    slopes = tanjit.jit(tanjit.vmap(tanjit.grad(f)))
    for _ in range(2):
        assert slopes(np.array([2.0, 3.0])).tolist() == [32, 108]
        assert capsys.readouterr().out == "y is 2\ny is 3\ny is 4\ny is 9\n"


def test_callback_gets_trees_and_its_exception_gets_out():
    seen = []

    def check(tree):
        seen.append((tree["x"].tolist(), tree["label"]))
        if tree["x"] > 1:
            raise StopIteration(tree["x"] + 1)

    f = tanjit.jit(lambda x: tanjit.debug.callback(check, {"x": 2 * x, "label": "twice"}))
    f(0.5)
    with pytest.raises(StopIteration) as caught:
        f(2.0)
    assert (seen, caught.value.value) == ([(1, "twice"), (4, "twice")], 5)


def test_pure_callback():
    def f(x):
        like = {"sorted": x, "count": tanjit.ShapeDtypeStruct((), np.int32)}
        return tanjit.pure_callback(lambda x: {"sorted": np.sort(x), "count": len(x)}, like, x)

    found = tanjit.jit(tanjit.vmap(f))(np.array([[2.0, 1.0], [3.0, 4.0]]))
    assert (found["sorted"].tolist(), found["count"].tolist()) == ([[1, 2], [3, 4]], [2, 2])
    with pytest.raises(TypeError, match=r"callback.*f64\[2\].*f64\[1\]"):
        tanjit.jit(lambda x: tanjit.pure_callback(lambda x: x[:1], x, x))(np.ones(2))


def test_a_callback_gets_numbers_and_numpy_arrays_as_they_were_when_traced():
    seen, a = [], np.ones(2)
    f = tanjit.jit(lambda: tanjit.debug.callback(lambda *xs: seen.extend(xs), a, 2.0))
    f()
    a[:] = 5
    f()
    assert [x.tolist() for x in seen] == [[1, 1], 2] * 2


def test_mistakes_in_callbacks():
    with pytest.raises(ValueError, match=r"no `{}` for the arguments \[0, 'y'\]"):
        tanjit.debug.print("x is", 1.0, y=2.0)
    with pytest.raises(TypeError, match=r"expected i32\[\]"):
        tanjit.pure_callback(lambda: 2.7, np.int32(0))


def test_debug_nans_in_a_loop():
    def f(x):
        def step(y, _):
            return tnp.log(y), None

        return tanjit.lax.scan(step, x, length=4)[0] + 1

    compiled = tanjit.jit(f)
    with tanjit.debug_nans():
        with pytest.raises(FloatingPointError, match=r"`log\(~f64\[\]\)` made a NaN " + at(f, 2)):
            compiled(2.0)
        with tanjit.debug_nans(False):
            assert np.isnan(compiled(2.0))
    assert np.isnan(compiled(2.0))


def test_debug_nans_outside_jit():
    def f(x):
        return tnp.arccos(x)

    with tanjit.debug_nans(), pytest.raises(FloatingPointError, match="`acos.*" + at(f, 1)):
        f(2.0)


def test_debug_nans_in_the_backward_pass():
    def f(x):
        y = tnp.sqrt(x)
        return tnp.where(x > 0, y, 0.0)

    message = "in the derivative of this line " + at(f, 1)
    for slope in tanjit.grad(f), tanjit.jit(tanjit.grad(f)):
        with tanjit.debug_nans(), pytest.raises(FloatingPointError, match=message):
            slope(0.0)


def test_log_compiles(caplog):
    def step(model, x, mode="fast"):
        return model["w"][0] * x

    f, x = tanjit.jit(step, static_argnames="mode"), np.ones(2)
    with tanjit.log_compiles():
        f({"w": [x]}, x, "fast")
        f({"w": [x]}, x, "fast")
        f({"w": [x[:1].astype(np.float32)]}, x, "fast")
        f({"w": [x]}, 1.0, "fast")
        f({"w": [x]}, x, "slow")
    f({"w": [x]}, x, "unlogged")
    start = f"compiling `{step.__qualname__}` ({__file__}:{step.__code__.co_firstlineno}) "
    assert [line.removeprefix(start) for line in caplog.messages] == [
        "for the first time",
        "again: the argument `model['w'][0]` changed from float64[2] to float32[1]",
        "again: the argument `x` changed from float64[2] to weak float64[]",
        "again: the argument `mode` changed from 'fast' to 'slow'",
    ]


def test_the_settings_of_jax(caplog):
    try:
        tanjit.config.update("jax_debug_nans", True)
        tanjit.config.update("jax_log_compiles", True)
        with pytest.raises(FloatingPointError):
            tanjit.jit(tnp.log)(-1.0)
    finally:
        tanjit.config.update("jax_debug_nans", False)
        tanjit.config.update("jax_log_compiles", False)
    assert np.isnan(tanjit.jit(tnp.log)(-1.0))
    assert len(caplog.messages) == 1


def test_the_environment_variables():
    script = "import tanjit; tanjit.jit(lambda x: x / x)(0.0)"
    settings = {**os.environ, "TANJIT_DEBUG_NANS": "1", "TANJIT_LOG_COMPILES": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script], env=settings, capture_output=True, text=True, check=False
    )
    assert "tanjit: compiling `<lambda>` (<string>:1) for the first time" in run.stderr
    assert "FloatingPointError: `div(" in run.stderr


@pytest.mark.parametrize("backend", ["native", "interpreter"])
def test_a_kept_operand_does_not_change_with_the_numpy_argument(backend):
    kept = []
    keep = tanjit.extend.Primitive("keep")
    keep.def_abstract(lambda x: x)
    keep.def_impl(lambda x: kept.append(x) or x)

    def f(x):
        tanjit.debug.callback(kept.append, x)
        return keep.bind(x)

    compiled, argument = tanjit.jit(f, backend=backend), np.zeros(300)
    for step in range(3):
        argument[:] = step
        compiled(argument)
    assert [float(x[0]) for x in kept] == [0, 0, 1, 1, 2, 2]


def test_a_failing_callback_comes_before_an_invariant_loop_that_never_ends():
    def guard(_):
        raise ValueError("refused")

    def run(x):
        def step(total, _):
            tanjit.debug.callback(guard, x)
            return total + tanjit.lax.while_loop(lambda v: v > 0, lambda v: v + 1, x), None

        return tanjit.lax.scan(step, 0.0, None, length=3)[0]

    with pytest.raises(ValueError, match="refused"):
        tanjit.jit(run)(1.0)
