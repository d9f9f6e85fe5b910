"""Trains the digits network, written in tanjit, with each batch shared among JAX's processes.

Run it alone, or once for each rank:

    python two_processes.py --coordinator 127.0.0.1:9911 --processes 2 --rank 0 &
    python two_processes.py --coordinator 127.0.0.1:9911 --processes 2 --rank 1
"""

import argparse
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import tanjit
import tanjit.numpy as tnp

DATA = Path(__file__).parents[2] / "crates/tanjit/examples/digits/data"
BATCH, STEPS, RATE, MOMENTUM = 64, 100, 0.05, 0.9


def loss(layers: Any, images: tanjit.Array, labels: tanjit.Array) -> tanjit.Array:
    """The cross-entropy of a network with one hidden layer. It knows nothing of devices."""
    (first, first_bias), (second, second_bias) = layers
    scores = tanjit.nn.log_softmax(tnp.tanh(images @ first + first_bias) @ second + second_bias)
    return -tnp.take_along_axis(scores, labels[:, None], 1).mean()


def step(layers: Any, velocity: Any, images: jax.Array, labels: jax.Array) -> Any:
    value, slope = jax.value_and_grad(tanjit.to_jax(loss))(layers, images, labels)
    velocity = jax.tree.map(lambda v, g: MOMENTUM * v - RATE * g, velocity, slope)
    return jax.tree.map(lambda w, v: w + v, layers, velocity), velocity, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coordinator", help="HOST:PORT of rank 0")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--rank", type=int, default=0)
    options = parser.parse_args()
    if options.coordinator:
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        address = options.coordinator
        jax.distributed.initialize(
            address, options.processes, options.rank, coordinator_bind_address=address
        )
    by_rows = NamedSharding(Mesh(np.array(jax.devices()), ("data",)), PartitionSpec("data"))

    def shared(rows: Any) -> jax.Array:
        return jax.make_array_from_callback(rows.shape, by_rows, lambda own: rows[own])

    images = np.load(DATA / "images.npy").astype(np.float32) / 16
    labels = np.load(DATA / "labels.npy").astype(np.int32)
    random = np.random.default_rng(0)
    layers = [
        (random.uniform(-0.25, 0.25, (64, width)).astype(np.float32), np.zeros(width, np.float32))
        for width in (64, 10)
    ]
    compiled = jax.jit(step)
    velocity, losses = jax.tree.map(np.zeros_like, layers), []
    for _ in range(STEPS):
        chosen = random.choice(len(labels), BATCH, replace=False)
        batch = shared(images[chosen]), shared(labels[chosen])
        layers, velocity, value = compiled(layers, velocity, *batch)
        losses.append(float(value))
    rows = sum(len(shard.data) for shard in batch[0].addressable_shards)
    print(json.dumps({"rows here": rows, "losses": losses}))


if __name__ == "__main__":
    main()
