"""The choice of where programs run."""

from collections.abc import Iterator
from contextlib import contextmanager

from tanjit import _native

Place = _native.Device | _native.Sharding | str


@contextmanager
def default_device(device: Place | None) -> Iterator[None]:
    """A context or decorator in which this thread computes on `device`, wherever the arrays are.

    `None` lets programs follow their arguments again.
    """
    _native.enter_device(device)
    try:
        yield
    finally:
        _native.leave_device()
