"""`to_jax`: tanjit functions inside JAX's programs."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tanjit
import tanjit.numpy as tnp
from tanjit import to_jax

jax = pytest.importorskip("jax")
X = np.array([0.5, -1.5, 2.0], np.float32)
TRAINING = Path(__file__).parents[1] / "examples" / "two_processes.py"


def recurrence(t, numpy):
    def f(x):
        def step(total, item):
            return total * numpy.sin(item) + item, None

        total = t.lax.scan(step, x[0], x)[0]
        return total + numpy.sum(x * x * t.lax.stop_gradient(x))

    return f


TRANSFORMS = {
    "nothing": lambda f: f,
    "jit": lambda f: jax.jit(lambda x: f(x) + f(2 * x)),
    "grad": lambda f: jax.jit(jax.grad(f)),
    "jacfwd": jax.jacfwd,
    "hessian": lambda f: jax.jit(jax.hessian(f)),
    "reverse twice": lambda f: jax.jit(jax.jacrev(jax.grad(f))),
    "vmap of grad": lambda f: lambda x: jax.vmap(jax.grad(f), 1)(np.outer(x, x[:2])),
    "grad of vmap": lambda f: jax.grad(lambda x: jax.vmap(f)(x[:, None] * x).sum()),
    "loop": lambda f: jax.grad(lambda x: jax.lax.fori_loop(0, 2, lambda _, y: x + y / f(y), X)[0]),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_agrees_with_the_same_function_in_jax(name):
    found = TRANSFORMS[name](to_jax(recurrence(tanjit, tnp)))(X)
    assert isinstance(found, jax.Array)
    np.testing.assert_allclose(found, TRANSFORMS[name](recurrence(jax, jax.numpy))(X), rtol=2e-5)


def test_trees_keywords_and_integers():
    table = tnp.arange(3.0)

    def f(tree, *, n):
        return {"scaled": tree["x"] * table * n, "best": tnp.argmax(tree["x"])}

    found = jax.jit(to_jax(f))({"x": X}, n=2)
    assert (found["scaled"].tolist(), found["best"].tolist()) == ([0, -3, 8], 2)
    assert (found["scaled"].dtype, found["best"].dtype) == (np.float32, np.int32)
    assert jax.grad(lambda x: to_jax(f)({"x": x}, n=2)["scaled"].sum())(X).tolist() == [0, 2, 4]


def test_a_reverse_rule_need_not_be_linear():
    clipped = tanjit.custom_vjp(lambda x: x)
    clipped.defvjp(lambda x: (x, None), lambda _, cotangent: (tnp.clip(cotangent, -1, 1),))
    assert jax.grad(to_jax(lambda x: tnp.sum(clipped(x) ** 2)))(X).tolist() == [1, -1, 1]


def test_a_callback_is_refused():
    with pytest.raises(NotImplementedError, match="`callback` runs on the host"):
        to_jax(lambda x: tanjit.debug.print("{}", x) or x)(X)


def start(*arguments, devices=1):
    flags = f"--xla_force_host_platform_device_count={devices}"
    settings = {**os.environ, "JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)


def last_lines(processes):
    try:
        outputs = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * len(processes)
    return [json.loads(output.splitlines()[-1]) for output in outputs]


SHARDED = """
import jax, numpy as np, tanjit
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

misfit = tanjit.to_jax(lambda w, x: ((x @ w) ** 2).sum())
w, x, slopes = np.float32([1, 2]), np.arange(8, dtype=np.float32).reshape(4, 2), []
for kind in AxisType.Auto, AxisType.Explicit:
    mesh = jax.make_mesh((2,), ("data",), axis_types=(kind,))
    parts = jax.device_put(x, NamedSharding(mesh, P("data")))
    with jax.set_mesh(mesh):
        summed = lambda w, x: jax.lax.psum(misfit(w, x), "data")
        by_hand = jax.shard_map(summed, in_specs=(P(), P("data")), out_specs=P())
        for f in misfit, by_hand:
            slope = jax.jit(jax.grad(f, (0, 1)))
            assert "all-reduce" in slope.lower(w, parts).compile().as_text()
            slopes.append([each.tolist() for each in slope(w, parts)])
print(slopes)
"""


def test_every_way_of_sharding():
    w, x = np.float32([1, 2]), np.arange(8, dtype=np.float32).reshape(4, 2)
    expected = [(2 * x.T @ x @ w).tolist(), (2 * np.outer(x @ w, w)).tolist()]
    assert last_lines([start("-c", SHARDED, devices=2)]) == [[expected] * 4]


def test_two_processes_learn_as_one_does():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    pair = [
        start(TRAINING, "--coordinator", address, "--processes", 2, "--rank", i) for i in (0, 1)
    ]
    first, second, alone = last_lines([*pair, start(TRAINING)])
    assert (first["rows here"], alone["rows here"]) == (32, 64)
    assert first == second
    np.testing.assert_allclose(first["losses"], alone["losses"], rtol=1e-4)
    assert np.mean(alone["losses"][-10:]) < alone["losses"][0] / 5
