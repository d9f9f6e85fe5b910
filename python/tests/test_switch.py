"""The ways to make tanjit the backend of JAX. What it then does is tested in `backend`."""

import os
import subprocess
import sys

import pytest

ON_TANJIT = "import jax; print('tanjit' in jax.devices()[0].client.platform_version)\n"


def run(source, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "XLA_"))}
    command = [sys.executable, "-c", source]
    environment |= variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_without_a_switch_nothing_changes():
    done = run(ON_TANJIT + "import sys; print('tanjit' in sys.modules)")
    assert done.stdout.split() == ["False", "False"], done.stderr


@pytest.mark.parametrize(
    "before, variables",
    [
        ("", {"JAX_PLATFORMS": "tanjit"}),
        ("", {"TANJIT_JAX": "1"}),
        ("import jax; jax.config.update('jax_platforms', 'tanjit')", {}),
        ("import jax; jax.config.update('jax_platforms', 'cpu')", {"JAX_PLATFORMS": "tanjit"}),
        ("import tanjit; tanjit.enable_jax_backend(); tanjit.enable_jax_backend()", {}),
    ],
)
def test_each_switch(before, variables):
    flags = "--xla_force_host_platform_device_count=3"
    done = run(f"{before}\n{ON_TANJIT}print(jax.device_count())", XLA_FLAGS=flags, **variables)
    assert done.stdout.split() == ["True", "3"], done.stderr


@pytest.mark.parametrize(
    "source, variables, advice",
    [
        ("import jax, tanjit; jax.devices(); tanjit.enable_jax_backend()", {}, "before the first"),
        ("import jax; jax.__version_info__ = (0, 9)", {"TANJIT_JAX": "1"}, "JAX 0.10 or later"),
        (
            "from jax._src import compiler; compiler.compile_or_get_cached = lambda module: 0",
            {"TANJIT_JAX": "1"},
            "upgrade tanjit",
        ),
        (
            "from jax._src import distributed; distributed.global_state.client = object()",
            {"TANJIT_JAX": "1"},
            "`jax.distributed` use XLA",
        ),
    ],
)
def test_a_switch_that_cannot_work_is_an_error(source, variables, advice):
    done = run(f"{source}\n{ON_TANJIT}", **variables)
    assert done.returncode == 1 and advice in done.stderr and not done.stdout, done.stderr


REFUSED = """
import jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

def f(x, key):
    jax.debug.print("ran", ordered=x.shape == (2,))
    jax.debug.inspect_array_sharding(x, callback=lambda _: None)
    return x * 2, jax.random.bits(key)

sharded = NamedSharding(Mesh(np.array(jax.devices()[::-1]), "x"), PartitionSpec(None, "x"))
key = jax.random.key(1)
for x in np.ones(2), jax.device_put(np.arange(8.0).reshape(2, 4), sharded):
    y, bits = jax.jit(f)(x, key)
    assert (np.asarray(y + 1) == 2 * np.asarray(x) + 1).all() and bits == jax.random.bits(key)
    assert all("tanjit" in device.client.platform_version for device in y.devices())
"""


def test_a_refused_program_runs_on_xla_with_one_warning():
    done = run(REFUSED, JAX_PLATFORMS="tanjit", JAX_NUM_CPU_DEVICES="2")
    assert done.returncode == 0 and done.stdout.split() == ["ran", "ran"], done.stderr
    assert done.stderr.count("so XLA does") == 1 and "InspectSharding" in done.stderr


def test_the_fallback_takes_tiles_that_several_devices_hold():
    source = REFUSED.replace('[::-1]), "x")', '[::-1]).reshape(2, 2), ("x", "y"))')
    done = run(source, JAX_PLATFORMS="tanjit", JAX_NUM_CPU_DEVICES="4")
    assert done.returncode == 0 and done.stdout.split() == ["ran", "ran"], done.stderr


def test_the_fallback_can_be_forbidden():
    done = run(REFUSED, JAX_PLATFORMS="tanjit", JAX_NUM_CPU_DEVICES="2", TANJIT_JAX_FALLBACK="0")
    assert done.returncode == 1 and "TANJIT_JAX_FALLBACK=0" in done.stderr


LEFT_RUNNING = """
import threading, jax

started = threading.Event()

def step(x):
    jax.debug.callback(lambda _: started.set(), x)
    return x

endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, step, x))
ones = jax.numpy.ones(2)
threading.Thread(target=CALL, daemon=True).start()
assert started.wait(60)
"""


@pytest.mark.parametrize("call", ["endless, args=(1.0,)", "jax.pmap(endless), args=(ones,)"])
def test_python_exits_while_a_daemon_thread_runs_a_program(call):
    source = LEFT_RUNNING.replace("CALL", call)
    done = run(source, JAX_PLATFORMS="tanjit", JAX_NUM_CPU_DEVICES="2")
    assert done.returncode == 0, done.stderr
