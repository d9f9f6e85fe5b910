#!/usr/bin/env python3
"""Prints the table of docs/floating-point.md: each math function's worst error and its speed.

Runs `tanjit-ulp`, to which it passes its arguments (`--exhaustive`, `--afn`, names of functions).
Then it measures the worst f64 results again at 40 digits, and times JAX on the same core.
Needs jax and mpmath.
"""

from __future__ import annotations

import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.scipy import special
from mpmath import mp

Row = dict[str, Any]
ELEMENTS = 1 << 16
BINARY = {"pow", "hypot", "atan2"}

# JAX's and mpmath's functions, where they do not go by the same name in `jax.lax` and `mp`.
IN_JAX: dict[str, Callable[..., Any]] = {
    "exp10": lambda x: 10.0**x,
    "log2": jnp.log2,
    "log10": jnp.log10,
    "hypot": jnp.hypot,
    "gamma": special.gamma,
    "logistic_slope": jax.vmap(jax.grad(lax.logistic)),
    "tanh_slope": jax.vmap(jax.grad(lax.tanh)),
}
IN_MPMATH: dict[str, Callable[..., Any]] = {
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "logistic": mp.sigmoid,
    "logistic_slope": lambda x: mp.sech(x / 2) ** 2 / 4,
    "tanh_slope": lambda x: mp.sech(x) ** 2,
    "log2": lambda x: mp.log(x, 2),
    "pow": mp.power,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "erf_inv": mp.erfinv,
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
}


def refined_error(row: Row) -> float:
    """A distance from the correctly rounded f64 is a whole number: this finds the fraction."""
    if row["dtype"] == "f32" or row["error"] > row["bound"]:
        return float(row["error"])
    name = row["name"]
    function = IN_MPMATH.get(name) or getattr(mp, name)
    worst = 0.0
    with mp.workdps(40):
        for *operands, found in row["suspects"]:
            operands = operands[: 2 if name in BINARY else 1]
            # mpmath has no signed zero, and is slow far out, where results are constant.
            if all(operands) and found != 0 and not (name == "erfc" and abs(operands[0]) > 30):
                exact = function(*map(mp.mpf, operands))
                unit = math.ulp(
                    max(float(mp.fadd(abs(exact), 0, prec=53, rounding="d")), row["floor"])
                )
                worst = max(worst, float(abs(found - exact) / unit))
    return worst


def jax_time(row: Row) -> float:
    """JAX's nanoseconds for each element, without the cost of a call."""
    name = row["name"]
    function = jax.jit(IN_JAX.get(name) or getattr(lax, name))
    random = np.random.default_rng(0)
    low, high = row["usual"]

    def best(length: int) -> float:
        dtype = {"f32": np.float32, "f64": np.float64}[row["dtype"]]
        shape = (2 if name in BINARY else 1, length)
        operands = [jnp.asarray(x) for x in random.uniform(low, high, shape).astype(dtype)]
        laps = []
        for _ in range(200):
            start = time.perf_counter()
            function(*operands).block_until_ready()
            laps.append(time.perf_counter() - start)
        return min(laps)

    return (best(ELEMENTS) - best(64)) * 1e9 / ELEMENTS


def cells(row: Row) -> list[str]:
    std = "" if row["std_ns"] is None else f"{row['std_ns']:.2f}"
    error = math.ceil(row["error"] * 100) / 100
    star = "*" if row["exhaustive"] else ""
    return [f"{error:.2f}{star}", f"{row['ns']:.2f}", std, f"{row['jax_ns']:.2f}"]


def main() -> int:
    cargo = ["cargo", "run", "--quiet", "--release", "--package", "tanjit-ulp", "--", "--json"]
    root = Path(__file__).parent.parent
    run = subprocess.run([*cargo, *sys.argv[1:]], cwd=root, stdout=subprocess.PIPE, check=False)
    rows = [json.loads(line) for line in run.stdout.splitlines() if line.startswith(b"{")]
    if not rows:
        sys.stdout.buffer.write(run.stdout)
        return run.returncode

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    configure: Callable[[str, bool], None] = jax.config.update
    configure("jax_enable_x64", True)
    configure("jax_cpu_enable_async_dispatch", False)
    for row in rows:
        row["error"], row["jax_ns"] = refined_error(row), jax_time(row)

    print("| function | bound | f32 ULP | ns | `std` | JAX | f64 ULP | ns | `std` | JAX |")
    print("| --- |" + " ---: |" * 9)
    for single, double in zip(rows[::2], rows[1::2], strict=True):
        columns = [f"`{single['name']}`", str(single["bound"]), *cells(single), *cells(double)]
        print(f"| {' | '.join(columns)} |")
    ratios = {f"{row['dtype']} `{row['name']}`": row["jax_ns"] / row["ns"] for row in rows}
    mean, least = statistics.geometric_mean(ratios.values()), min(ratios, key=lambda k: ratios[k])
    print(f"\nThe speed is {mean:.1f} times that of JAX {jax.__version__} in the geometric mean.")
    print(f"The lowest ratio is {ratios[least]:.2f}, for {least}.")
    return int(any(row["error"] > row["bound"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
