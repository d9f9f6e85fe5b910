"""The settings that JAX programs make at their start."""

from typing import Any

from tanjit import _describe, _native

__all__ = ["jax_enable_x64", "update"]

jax_enable_x64 = True


def update(name: str, val: Any) -> None:
    """Changes a setting for this thread.

    `jax_debug_nans` and `jax_log_compiles` do what the scopes `tanjit.debug_nans` and
    `tanjit.log_compiles` do. `jax_enable_x64` is always on.
    """
    if name == "jax_debug_nans":
        _native.set_debug_nans(bool(val))
    elif name == "jax_log_compiles":
        _describe.compile_log(val).install()
    elif name != "jax_enable_x64":
        raise AttributeError(f"tanjit has no setting `{name}`")
    elif not val:
        raise ValueError("64-bit types are always on; give arrays the dtype `float32` instead")
