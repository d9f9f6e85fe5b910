"""The package among threads, signals and other processes."""

import ast
import contextlib
import ctypes.util
import gc
import multiprocessing
import os
import platform
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import _native

PACKAGE = Path(tanjit.__file__).parent


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, check=False
    )


# A loop that swaps Python objects runs on the host, where no Python code looks for signals.
@pytest.mark.parametrize(("wrap", "carried"), [("", "0"), ("tanjit.jit", "0"), ("", "Thing()")])
def test_another_thread_runs_during_an_endless_loop_and_ctrl_c_ends_it(wrap, carried):
    # The signal comes from a Python thread, which can send it only if the loop has let go of the
    # GIL: nothing else does once the switch interval is an hour.
    done = python(
        "-c",
        f"""
import os, signal, sys, threading, time
import tanjit
signal.signal(signal.SIGINT, signal.default_int_handler)
class Thing: ...
aval = tanjit.extend.AVal()
tanjit.extend.register_trace_type(Thing, lambda _: aval)
step = lambda s: ((s[0] + 1) % 5, s[2], s[1])
run = {wrap}(lambda x, n: tanjit.lax.while_loop(lambda s: s[0] < n, step, (x, {carried}, {carried})))
run(0, 3)
sys.setswitchinterval(3600)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    run(0, 9)
except KeyboardInterrupt:
    print("stopped", run(0, 3)[0])
""",
    )
    assert (done.stdout, done.stderr) == ("stopped 3\n", "")


@tanjit.jit
def total(x):
    return tnp.sum(x * x)


def total_of(k):
    return float(total(np.full(1 << 20, float(k))))


def test_threads_trace_and_call_at_once():
    all_inside = threading.Barrier(4)

    def work(k):
        def scaled(x):
            all_inside.wait(60)
            return k * x

        return float(tanjit.jit(scaled)(1.0)) + total_of(k)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [k + (k * k << 20) for k in range(4)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_keeps_working():
    assert total_of(1) == 1 << 20
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(total_of, [2, 3]).get(120) == [4 << 20, 9 << 20]


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_a_child_that_is_forked_beside_busy_threads_has_workers():
    done = python(
        "-W",
        "ignore",
        "-c",
        """
import os, signal, threading
os.environ["TANJIT_THREADS"] = "2"
import numpy as np, tanjit, tanjit.numpy as tnp
x, sine = np.ones(1 << 20), tanjit.jit(tnp.sin)
def kernels():
    while True:
        sine(x)
def interpreted():
    with tanjit.default_device("interpreter"):
        while True:
            tanjit.lax.fori_loop(0, 50, lambda i, y: tnp.tanh(y).sum() + y, x[:2])
for work in kernels, interpreted:
    threading.Thread(target=work, daemon=True).start()
for k in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        is_right = sine(x)[0] == tnp.sin(tnp.ones(k + 1))[0]
        os._exit(0 if is_right and len(os.listdir("/proc/self/task")) > 1 else 1)
    print(os.waitpid(child, 0)[1], end="")
""",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "0" * 10, "")


def test_daemon_threads_may_be_inside_tanjit_at_exit():
    done = python(
        "-c",
        """
import threading, time, tanjit
inside = threading.Barrier(5)
def stay(x):
    inside.wait()
    while True:
        time.sleep(0.001)
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
slow = Slow()
for work in [
    tanjit.jit(stay),
    tanjit.grad(stay),
    tanjit.jit(lambda x: tanjit.debug.callback(stay, x)),
    lambda x: tanjit.tree.flatten(x, stay),
]:
    threading.Thread(target=work, args=(1.0,), daemon=True).start()
inside.wait()
""",
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the constant is that of x86")
def test_the_callers_rounding_mode_reaches_only_its_callbacks():
    upward, libm, seen = 0x800, ctypes.CDLL(ctypes.util.find_library("m")), []
    x = np.linspace(1, 2, 50, dtype="float32")

    def third(x):
        tanjit.debug.callback(lambda one: seen.append(float(one) + 1e-30 > 1), x[0])
        return x / 3 + 0.7

    libm.fesetround(upward)
    try:
        found = [third(tnp.asarray(x)), tanjit.jit(third)(x)]
        seen.append(float(x[0]) + 1e-30 > 1)
    finally:
        libm.fesetround(0)
    np.testing.assert_array_equal(found, [x / 3 + np.float32(0.7)] * 2)
    assert seen == [True] * 3


def test_arrays_can_be_read_while_the_interpreter_shuts_down():
    done = python(
        "-c",
        """
import os, tanjit
class Last:
    def __del__(self, x=tanjit.numpy.arange(65, 68, dtype="uint8"), write=os.write):
        write(1, x)
last = Last()
""",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "ABC", "")


def test_calls_leave_no_object_behind():
    def fail(_):
        raise KeyError

    x, a = tnp.ones(4), np.ones(4)
    scale = tanjit.jit(lambda tree, label, k: {"y": tree["x"] * k}, static_argnums=1)
    failing = tanjit.jit(lambda x: tanjit.pure_callback(fail, x, x))

    def blocks_after(rounds):
        for _ in range(rounds):
            scale({"x": a.copy()}, "label", k=2.0)
            tanjit.dlpack.from_dlpack(np.asarray(x + a))
            np.from_dlpack(x)
            with contextlib.suppress(KeyError):
                failing(x)
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(100)
    assert blocks_after(1000) - before < 500


def test_importing_loads_nothing_optional_and_reaches_every_name():
    done = python(
        "-c",
        """
import sys, tanjit
print({"jax", "scipy", "ml_dtypes"} & set(sys.modules))
for name in tanjit.__all__:
    getattr(tanjit, name)
""",
    )
    assert (done.stdout, done.stderr) == ("set()\n", "")


def test_it_works_without_ml_dtypes():
    done = python(
        "-c",
        """
import sys
sys.modules["ml_dtypes"] = None
import numpy, tanjit
x = tanjit.numpy.array([1.5, 257]).astype(tanjit.numpy.bfloat16)
print(x.dtype, x.dtype == tanjit.numpy.bfloat16, repr(numpy.asarray(x)))
""",
    )
    assert done.stdout == "bfloat16 True array([  1.5, 256. ], dtype=float32)\n", done.stderr


def test_the_command():
    assert python("-m", "tanjit", "--version").stdout == f"tanjit {tanjit.__version__}\n"
    assert python("-m", "tanjit", "run", "missing.mlir").returncode == 2


def test_the_stubs_have_every_name():
    def declared(body):
        named = [node.name for node in body if hasattr(node, "name")]
        targets = [node.target for node in body if isinstance(node, ast.AnnAssign)]
        targets += [node.targets[0] for node in body if isinstance(node, ast.Assign)]
        return {*named, *(target.id for target in targets)}

    def public(owner):
        return {name for name in vars(owner) if not name.startswith("_")}

    stubs = ast.parse((PACKAGE / "_native.pyi").read_text()).body
    assert public(_native) - declared(stubs) == set()
    for node in stubs:
        if isinstance(node, ast.ClassDef) and hasattr(_native, node.name):
            assert public(getattr(_native, node.name)) - declared(node.body) == set(), node.name
