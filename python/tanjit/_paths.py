"""The keys that lead from the root of a tree to its leaves."""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from tanjit._native import PyTreeDef


class _Key:
    """One step of a path. Its only attribute is named by `__match_args__`."""

    __match_args__: tuple[str]

    def _value(self) -> Any:
        return getattr(self, self.__match_args__[0])

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self._value())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.__match_args__[0]}={self._value()!r})"

    def __str__(self) -> str:
        return f"[{self._value()!r}]"


class SequenceKey(_Key):
    """A position among the children of a list, a tuple or a registered class."""

    __match_args__ = ("idx",)

    def __init__(self, idx: int) -> None:
        self.idx = idx


class DictKey(_Key):
    """A key of a dict."""

    __match_args__ = ("key",)

    def __init__(self, key: Hashable) -> None:
        self.key = key


class GetAttrKey(_Key):
    """A field of a named tuple or of a dataclass."""

    __match_args__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return f".{self.name}"


KeyPath = tuple[Any, ...]

_FIELDS: dict[type, Sequence[str]] = {}


def name_children(cls: type, names: Sequence[str]) -> None:
    """Notes the attributes that hold the children of a class."""
    _FIELDS[cls] = tuple(names)


def paths(treedef: PyTreeDef, above: KeyPath = ()) -> Iterator[KeyPath]:
    """The path of each leaf."""
    node = treedef.node_data()
    if node is None:
        yield above
        return
    (cls, data), children = node, treedef.children()
    keys: Iterator[_Key]
    if cls in (dict, collections.OrderedDict, collections.defaultdict):
        keys = map(DictKey, data[1:] if cls is collections.defaultdict else data)
    elif names := _FIELDS.get(cls, getattr(cls, "_fields", None) if data is None else None):
        keys = map(GetAttrKey, names)
    else:
        keys = map(SequenceKey, range(len(children)))
    for key, child in zip(keys, children, strict=True):
        yield from paths(child, (*above, key))


def keystr(keys: KeyPath, *, simple: bool = False, separator: str = "") -> str:
    """A path as Python would index by it, such as `['layers'][0].bias`, or if `simple` bare."""
    return separator.join(str(key._value() if simple else key) for key in keys)
