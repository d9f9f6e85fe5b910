"""Time one training step of a perceptron in tanjit and in JAX, on the first device of each.

Usage: time_training_step.py cuda|cpu. Both get the same source, with products at full precision,
and each has a process of its own so that they do not share the device's memory.
"""

import importlib
import itertools
import json
import statistics
import subprocess
import sys
import time
from typing import Any

WIDTHS = (784, 1024, 1024, 10)
BATCH = 512
ROUNDS = 7
STEPS = 20


def measure(name: str, platform: str) -> dict[str, float]:
    """The seconds of the first step and of a later one, and the last loss."""
    numpy: Any = importlib.import_module("numpy")
    library: Any = importlib.import_module(name)
    if name == "jax":
        library.config.update("jax_default_matmul_precision", "highest")
    device = library.devices(platform if name == "jax" else f"pjrt:{platform}")[0]

    def loss(layers: Any, x: Any, y: Any) -> Any:
        for weights, bias in layers[:-1]:
            x = library.numpy.tanh(x @ weights + bias)
        weights, bias = layers[-1]
        return -(library.nn.log_softmax(x @ weights + bias) * y).sum() / BATCH

    def descend(layers: Any, x: Any, y: Any) -> Any:
        value, slope = library.value_and_grad(loss)(layers, x, y)
        return library.tree.map(lambda part, change: part - 0.01 * change, layers, slope), value

    draw = numpy.random.default_rng(0)
    layers = [
        (draw.standard_normal((m, n), "float32") / m**0.5, numpy.zeros(n, "float32"))
        for m, n in itertools.pairwise(WIDTHS)
    ]
    x = draw.standard_normal((BATCH, WIDTHS[0]), "float32")
    y = numpy.eye(WIDTHS[-1], dtype="float32")[draw.integers(WIDTHS[-1], size=BATCH)]
    layers, x, y = library.device_put((layers, x, y), device)

    step = library.jit(descend, donate_argnums=0)
    times = []
    for count in [1] + [STEPS] * ROUNDS:
        start = time.perf_counter()
        for _ in range(count):
            layers, value = step(layers, x, y)
        library.block_until_ready(layers)
        times.append((time.perf_counter() - start) / count)
    return {"first": times[0], "later": statistics.median(times[1:]), "loss": float(value)}


def main() -> None:
    if len(sys.argv) == 3:
        print(json.dumps(measure(sys.argv[2], sys.argv[1])))
        return
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    losses = []
    for name in ("tanjit", "jax"):
        found = json.loads(subprocess.check_output([sys.executable, *sys.argv, name]))
        first, later = 1e3 * found["first"], 1e3 * found["later"]
        print(f"{name:6}  first step {first:.0f} ms, then {later:.3f} ms; loss {found['loss']:.6f}")
        losses.append(found["loss"])
    if not abs(losses[0] - losses[1]) <= 1e-3 * abs(losses[1]):
        sys.exit("the losses differ")


if __name__ == "__main__":
    main()
