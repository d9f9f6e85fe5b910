"""Ctrl-C is never lost, and leaves no scope open."""

import contextlib
import gc
import random
import signal
import threading

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import extend, math

X = tnp.ones(4)


@pytest.fixture
def interrupt():
    """Repeats an action until a timer raises `KeyboardInterrupt`, which must come out of it."""
    has_fired = [False]

    def fire(*_):
        has_fired[0] = True
        raise KeyboardInterrupt

    def repeat(action, delay):
        has_fired[0] = False
        signal.setitimer(signal.ITIMER_REAL, delay)
        while not has_fired[0]:
            action()

    def many_times(action, rounds=150):
        action()
        delays = random.Random(0)
        for _ in range(rounds):
            with pytest.raises(KeyboardInterrupt):
                repeat(action, 1e-5 + 3e-4 * delays.random())

    before = signal.signal(signal.SIGALRM, fire)
    # Python drops an exception that is raised in a callback of the collector, and JAX has one.
    gc.disable()
    yield many_times
    gc.enable()
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


class Config:
    def __hash__(self):
        return sum(range(100))

    def __eq__(self, other):
        return isinstance(other, Config)


def refused(action):
    def attempt():
        with contextlib.suppress(TypeError, ValueError):
            action()

    return attempt


scale = tanjit.jit(lambda x, _: x * 2, static_argnums=1)
ACTIONS = {
    "fft": lambda: tnp.fft.fft(X),
    "einsum": lambda: tnp.einsum("i,i", X, X),
    "pad": lambda: tnp.pad(X, 1, "edge"),
    "format": lambda: f"{X[0]:.1f} {tanjit.ShapeDtypeStruct((2,), 'f')}",
    "structure": lambda: repr(tanjit.tree.structure({"a": 1, "b": 2})),
    "static": lambda: scale(X, (Config(), 1.0)),
    "keys": lambda: tanjit.tree.flatten({Config(): 1}),
    "dtype": lambda: X.astype("nvtf32").dtype == np.dtype("f"),
    "mistake": refused(lambda: tanjit.lax.scan(lambda c, _: c, 0.0, length=1)),
    "no array": refused(lambda: tnp.sin(Config())),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_ctrl_c_is_not_lost(interrupt, name):
    interrupt(ACTIONS[name])


def test_an_interrupt_inside_repr_or_hash_is_not_replaced():
    class Interrupted(extend.AVal):
        def __repr__(self):
            raise KeyboardInterrupt

    class Key:
        def __hash__(self):
            raise KeyboardInterrupt

    primitive = extend.Primitive("p")
    for action in [
        lambda: extend.retype(X, Interrupted()),
        lambda: scale(X, Key()),
        lambda: primitive.bind(X, key=Key()),
    ]:
        with pytest.raises(KeyboardInterrupt):
            action()


def test_ctrl_c_leaves_no_scope_open(interrupt):
    decorated = math.mode("nnan")(math.current_mode)

    def scopes():
        with math.mode("fast"), tanjit.debug_nans(), tanjit.default_device("interpreter"):
            decorated()

    interrupt(scopes, rounds=1000)
    assert math.current_mode() == math.Mode.none
    assert np.isnan(tnp.log(-X)).all()
    assert "kernels" in tanjit.jit(tnp.sin).lower(X).explain()


def suspended_in(flags):
    def generator():
        with math.mode(flags):
            yield

    next(steps := generator())
    return steps


def test_scopes_may_end_in_any_order():
    first, second = suspended_in("fast"), suspended_in("nnan")
    first.close()
    assert math.current_mode() == math.Mode.nnan
    second.close()
    assert math.current_mode() == math.Mode.none


def test_a_scope_may_end_on_another_thread():
    thread = threading.Thread(target=suspended_in("fast").close)
    assert math.current_mode() == math.Mode.fast
    thread.start()
    thread.join()
    assert math.current_mode() == math.Mode.none
