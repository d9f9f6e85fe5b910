"""Finds the kernels that libraries have registered with JAX as targets of custom calls.

jaxlib lists its targets, but neither their `instantiate` stages nor the deleters of their states.
Those are noted as they are registered, from the first import of this module on.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from jaxlib import xla_client

_client: Any = xla_client
# The handlers of the targets that were registered with one for each stage.
_stages: dict[str, dict[str, Any]] = {}
# The capsules of the id and the info of each type of state.
_types: list[tuple[Any, Any]] = []


def lookup(name: str) -> Any:
    """The target `name` for the CPU: an untyped one's capsule, or a capsule for each stage of an
    FFI target together with the types of state. `None` if there is no such target."""
    found = _client.custom_call_targets("Host").get(name)
    if name.startswith(("lapack_", "blas_")) and found is not None:
        # The kernels find LAPACK in SciPy only now, and saved text has not asked for that.
        import_module("jaxlib.cpu._lapack").initialize()
    return (_stages.get(name, found), _types) if isinstance(found, dict) else found


def _note_target(name: str | bytes, handlers: Any, *_: Any) -> None:
    if isinstance(handlers, dict):
        _stages[name.decode() if isinstance(name, bytes) else name] = dict(handlers)


def _note_type(_: str, capsules: Any) -> None:
    if isinstance(capsules, dict) and "type_info" in capsules:
        _types.append((capsules["type_id"], capsules["type_info"]))


def _watch(table: str, install: str, register: str, note: Callable[..., None]) -> None:
    """Has `note` see what XLA is handed for the CPU, and hands it what has been waiting.

    JAX holds registrations back until XLA's client is made, which may be never.
    """
    handlers = getattr(_client, table, None)
    if handlers is None or not hasattr(_client._xla, register):
        return
    inner = handlers.get("Host") or getattr(_client._xla, register)

    def handler(*arguments: Any) -> None:
        inner(*arguments)
        note(*arguments)

    if "Host" in handlers:
        handlers["Host"] = handler
    else:
        getattr(_client, install)("cpu", handler)


# Types come first, since XLA refuses a handler whose state is of an unknown type.
_watch(
    "_custom_type_id_handler", "register_custom_type_handler", "register_custom_type", _note_type
)
_watch(
    "_custom_callback_handler",
    "register_custom_call_handler",
    "register_custom_call_target",
    _note_target,
)
