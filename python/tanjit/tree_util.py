"""The functions of `tanjit.tree` under the names that `jax.tree_util` gives them."""

import functools
from collections.abc import Callable
from typing import Any

from tanjit import tree
from tanjit._paths import DictKey, GetAttrKey, SequenceKey, keystr
from tanjit.tree import (
    PyTreeDef,
    register_dataclass,
    register_pytree_node,
    register_pytree_node_class,
    register_static,
)

__all__ = [
    "DictKey",
    "GetAttrKey",
    "Partial",
    "PyTreeDef",
    "SequenceKey",
    "keystr",
    "register_dataclass",
    "register_pytree_node",
    "register_pytree_node_class",
    "register_static",
    "tree_all",
    "tree_flatten",
    "tree_flatten_with_path",
    "tree_leaves",
    "tree_leaves_with_path",
    "tree_map",
    "tree_map_with_path",
    "tree_reduce",
    "tree_structure",
    "tree_transpose",
    "tree_unflatten",
]

tree_all = tree.all
tree_flatten = tree.flatten
tree_flatten_with_path = tree.flatten_with_path
tree_leaves = tree.leaves
tree_leaves_with_path = tree.leaves_with_path
tree_map = tree.map
tree_map_with_path = tree.map_with_path
tree_reduce = tree.reduce
tree_structure = tree.structure
tree_transpose = tree.transpose
tree_unflatten = tree.unflatten


class Partial(functools.partial[Any]):
    """A `functools.partial` that is a tree of its arguments, so that a transform can take it."""

    def __new__(cls, func: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        # The arguments of a plain partial would be merged with these, and so become leaves.
        if isinstance(func, functools.partial) and not isinstance(func, Partial):
            func = func.__call__
        return super().__new__(cls, func, *args, **keywords)


register_pytree_node(
    Partial,
    lambda partial: ((partial.args, partial.keywords), partial.func),
    lambda func, bound: Partial(func, *bound[0], **bound[1]),
)
