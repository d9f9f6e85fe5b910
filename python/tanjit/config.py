"""The settings that JAX programs make at their start."""

from typing import Any

jax_enable_x64 = True


def update(name: str, value: Any) -> None:
    """Accepts `update("jax_enable_x64", True)`, which is always so.

    Other settings are scopes, such as `tanjit.debug_nans`, or environment variables.
    """
    if name != "jax_enable_x64":
        raise AttributeError(f"tanjit has no setting `{name}`")
    if not value:
        raise ValueError("64-bit types are always on; give arrays the dtype `float32` instead")
