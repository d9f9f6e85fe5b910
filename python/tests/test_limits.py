"""What is beyond a limit raises an exception, and the interpreter goes on."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import tanjit
from tanjit import lax
from tanjit import numpy as tnp


def test_a_tree_or_a_list_that_contains_itself(tmp_path):
    endless = []
    endless.append(endless)
    for use in tanjit.jit(lambda x: x), lambda x: tanjit.files.save(tmp_path / "a.npz", x):
        with pytest.raises(RecursionError):
            use({"a": endless})
    with pytest.raises(ValueError):
        tnp.asarray(endless)


def test_the_deepest_tree():
    tree = 1
    for _ in range(1000):
        tree = [tree]
    assert tanjit.tree.leaves(tree) == [1]
    with pytest.raises(RecursionError, match="more than 1000 levels"):
        tanjit.tree.leaves([tree])


@pytest.mark.parametrize("stack", [1 << 19, 1 << 25])
def test_a_recursion_that_does_not_end(stack):
    @tanjit.jit
    def countdown(x):
        return lax.cond(x > 0, lambda: countdown(x - 1), lambda: x)

    def run():
        try:
            countdown(3)
        except RecursionError as error:
            caught.append(error)

    caught, before = [], threading.stack_size(stack)
    thread = threading.Thread(target=run)
    thread.start()
    threading.stack_size(before)
    thread.join()
    assert caught


def test_a_program_that_doubles_with_each_level():
    def twice(f):
        return tanjit.jit(lambda x: lax.cond(x > 0, f, lambda y: f(-y), x))

    f = tnp.sin
    for _ in range(25):
        f = twice(f)
    with pytest.raises(NotImplementedError, match="over 2000000 operations"):
        f(np.float64(1))


def test_shapes_that_no_array_has():
    with pytest.raises(ValueError, match="at most 64 axes"):
        tnp.zeros((1,) * 65)
    for shape in (2**40, 2**40), (2**40, 2**40, 0), (2**45,):
        with pytest.raises(MemoryError):
            tnp.zeros(shape, "float32")
    with pytest.raises(MemoryError):
        tnp.array([range(2**40)] * 2**10)


SHORT_OF_MEMORY = """
import resource, tanjit, tanjit.numpy as tnp
def sines(x):
    for _ in range(20_000):
        x = tnp.sin(x)
    return x
x, kept = tnp.ones(4), []
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (48 << 20), -1))
for work in (lambda: tnp.ones(10**8), lambda: tanjit.jit(sines)(x),
             lambda: [kept.append(tnp.ones(5000)) for _ in range(10**6)]):
    try:
        work()
    except MemoryError:
        kept.clear()
        print("refused")
print((x + 1).sum())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_that_is_short():
    command = [sys.executable, "-c", SHORT_OF_MEMORY]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.stdout.split() == ["refused"] * 3 + ["8.0"], ran.stderr
