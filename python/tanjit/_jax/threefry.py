"""Has JAX write its random cipher as one operation.

For the CPU it would write a loop over the rounds, which takes long to lower and cannot be fused.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax.extend.random import threefry2x32_p

import tanjit
from tanjit import _native

_NAME = "tanjit.threefry2x32"


def install() -> None:
    """From here on the cipher is a composite, whose decomposition serves any other compiler."""
    own = mlir._platform_specific_lowerings["cpu"][threefry2x32_p]

    def rule(context: Any, *words: Any) -> Sequence[Any]:
        outer, shape = context.module_context, context.avals_out[0].shape
        if outer.lowering_parameters.for_export or not all(isinstance(n, int) for n in shape):
            results: Sequence[Any] = own.rule(context, *words)
            return results
        text = _decomposition(tuple(tuple(ty.shape) for ty in context.avals_in), tuple(shape))
        name = mlir.merge_mlir_modules(
            outer.module, "threefry", ir.Module.parse(text), outer.symbol_table
        )
        attributes = {
            "name": ir.StringAttr.get(_NAME),
            "decomposition": ir.FlatSymbolRefAttr.get(name),
        }
        types = outer.symbol_table[name].type.results
        return list(
            ir.Operation.create("stablehlo.composite", types, list(words), attributes).results
        )

    mlir.register_lowering(threefry2x32_p, rule, platform="cpu", inline=own.inline)


@functools.lru_cache(maxsize=256)
def _decomposition(operands: tuple[tuple[int, ...], ...], result: tuple[int, ...]) -> str:
    """tanjit's own export of the cipher."""

    def tensor(shape: tuple[int, ...]) -> str:
        return f"tensor<{''.join(f'{extent}x' for extent in shape)}ui32>"

    parameters = ", ".join(f"%{k}: {tensor(shape)}" for k, shape in enumerate(operands))
    types, results = ", ".join(map(tensor, operands)), f"{tensor(result)}, {tensor(result)}"
    cipher = _native.StableHloFunction(
        f"""func.func @main({parameters}) -> ({results}) {{
          %r:2 = stablehlo.custom_call @{_NAME}(%0, %1, %2, %3) : ({types}) -> ({results})
          return %r#0, %r#1 : {results} }}"""
    )
    arguments = [tanjit.ShapeDtypeStruct(shape, np.uint32) for shape in operands]
    text: str = tanjit.jit(lambda *words: cipher(*words)).lower(*arguments).as_text()
    return text
