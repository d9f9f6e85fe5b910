"""The public names and signatures, which `api.txt` records.

A line of that file may only gain optional parameters. To record what has been added, run
`PYTHONPATH=python python python/tests/test_api.py`.
"""

import enum
import importlib
import inspect
import pkgutil
from pathlib import Path

import tanjit
from tanjit import _native
from tanjit._jax import wrapper
from tanjit.numpy import _sorting

RECORD = Path(__file__).with_name("api.txt")
MODULES = [tanjit] + [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(tanjit.__path__, "tanjit.")
    if "._" not in module.name
]
# The classes that users meet without naming them.
RESULTS = {
    "jit()": _native.Jit,
    "jit().lower()": _native.Lowered,
    "jit().lower().compile()": _native.Compiled,
    "from_jax()": wrapper.FromJax,
    "from_jax().lower()": wrapper.Lowered,
    "Array.at": _native.Indexer,
    "Array.at[]": _native.Indexed,
    "numpy.unique_all()": _sorting.UniqueAllResult,
    "numpy.unique_counts()": _sorting.UniqueCountsResult,
    "numpy.unique_inverse()": _sorting.UniqueInverseResult,
}
# The special methods of `Array` that depend on the version of Python, or on what has been used.
UNSTEADY = {"__buffer__", "__release_buffer__", "__jax_array__"}


def is_ours(item):
    return (getattr(item, "__module__", None) or "").startswith("tanjit")


def parameters(function):
    """The signature without annotations, and with `...` for a default that is no literal."""

    def plain(parameter):
        default = parameter.default
        if isinstance(default, enum.Enum | type) and default is not parameter.empty:
            default = Text(getattr(default, "__name__", None) or default.name)
        elif " at 0x" in repr(default):
            default = Text("...")
        return parameter.replace(annotation=parameter.empty, default=default)

    found = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(each) for each in found if each.name != "self"]))


class Text(str):
    __repr__ = str.__str__


def members(path, cls):
    own = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    for name in sorted(own - UNSTEADY):
        member = getattr(cls, name, None)
        if not name.startswith("_"):
            yield f"{path}.{name}{parameters(member) if callable(member) else ''}"
        elif name.startswith("__") and callable(member) and cls is tanjit.Array:
            yield f"{path}.{name}"


def lines(path, item):
    if not is_ours(item) or not callable(item) or isinstance(item, _native.DType):
        yield path
    elif not isinstance(item, type):
        yield path + parameters(item)
    elif issubclass(item, Exception):
        yield f"{path} < {', '.join(base.__name__ for base in item.__bases__)}"
    elif issubclass(item, enum.Enum):
        yield from (f"{path}.{name} = {each.value!r}" for name, each in item.__members__.items())
    else:
        can_be_made = {"__new__", "__init__"} & {
            n for base in item.__mro__[:-1] for n in vars(base)
        }
        yield path + (parameters(item) if can_be_made else "")
        yield from members(path, item)


def api():
    classes = {}
    for module in MODULES:
        for name in sorted(module.__all__):
            path, item = f"{module.__name__}.{name}".removeprefix("tanjit."), getattr(module, name)
            if isinstance(item, type) and classes.setdefault(item, path) != path:
                yield f"{path} = {classes[item]}"
            else:
                yield from lines(path, item)
    for path, cls in RESULTS.items():
        yield from members(path, cls)


def test_the_api_is_the_recorded_one():
    recorded, found = set(RECORD.read_text().splitlines()), set(api())
    assert not sorted(recorded - found), "these were promised"
    assert not sorted(found - recorded), "these are new: record them, or make them private"


def test_a_module_lists_all_that_it_defines():
    for module in MODULES:
        own = [n for n, x in vars(module).items() if getattr(x, "__module__", 0) == module.__name__]
        assert {name for name in own if name[0] != "_"} <= set(module.__all__), module.__name__


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in api()))
