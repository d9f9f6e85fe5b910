"""A differentiable array compiler with JAX's interface.

Write functions over `tanjit.numpy`; `jit` compiles them to native code in milliseconds, and
`grad`, `jvp` and `vmap` transform them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tanjit import errors, tree
from tanjit._custom import checkpoint, custom_jvp, custom_vjp
from tanjit._derivatives import (
    grad,
    hessian,
    jacfwd,
    jacrev,
    jvp,
    linearize,
    value_and_grad,
    vjp,
)
from tanjit._jit import block_until_ready, device_get, eval_shape, jit
from tanjit._native import Array, ShapeDtypeStruct, __version__
from tanjit._vmap import vmap

if TYPE_CHECKING:
    from tanjit import tree_util

jacobian = jacrev
remat = checkpoint

# Modules that are imported on their first use, which keeps `import tanjit` quick.
_LAZY = [
    "tree_util",
]

__all__ = [
    "Array",
    "ShapeDtypeStruct",
    "__version__",
    "block_until_ready",
    "checkpoint",
    "custom_jvp",
    "custom_vjp",
    "device_get",
    "errors",
    "eval_shape",
    "grad",
    "hessian",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jit",
    "jvp",
    "linearize",
    "remat",
    "tree",
    "tree_util",
    "value_and_grad",
    "vjp",
    "vmap",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY:
            return import_module(f"tanjit.{name}")
        raise AttributeError(f"module 'tanjit' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
