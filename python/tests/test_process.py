"""The package among threads, signals and other processes."""

import ast
import contextlib
import gc
import multiprocessing
import os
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
