"""Trees of arrays in `.npy`, `.npz` and safetensors files.

Each leaf is stored under its path in the tree, such as `layers.0.weight`, so NumPy and the
safetensors package read these files as they read their own.

>>> import os, tempfile
>>> with tempfile.TemporaryDirectory() as folder:
...     path = os.path.join(folder, "model.safetensors")
...     tanjit.files.save(path, {"layers": [{"weight": 1.0}], "step": 3})
...     list(tanjit.files.load(path))
['layers.0.weight', 'step']
"""

import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from tanjit import _native, _paths, tree
from tanjit._native import Array

__all__ = ["Archive", "load", "save"]

_Path = str | os.PathLike[str]


def _named_leaves(pytree: Any, prefix: str = "") -> list[tuple[str, Any]]:
    def name(path: tuple[Any, ...]) -> str:
        steps = [_paths.keystr((key,), simple=True) for key in path]
        return ".".join([prefix, *steps] if prefix else steps)

    return [(name(path), leaf) for path, leaf in tree.leaves_with_path(pytree)]


def save(
    path: _Path, tree: Any, *, metadata: Mapping[str, str] | None = None, compressed: bool = False
) -> None:
    """Writes `tree` in the format that the extension of `path` names.

    The file is replaced whole or not at all. `metadata` is saved beside the arrays, and
    `compressed` deflates those of an `.npz` file.
    """
    _native.save_arrays(path, _named_leaves(tree), dict(metadata or {}), compressed)


def load(file: _Path | BinaryIO, like: Any = None) -> Any:
    """Reads a tree with the structure, shapes and dtypes of `like`, and no array to spare.

    Without `like`, it gives the array of a `.npy` file, or else a dict of all arrays by name.
    A stream is left just after the file, so the next call reads the next one.
    """
    archive = Archive(file)
    if like is None:
        return archive["0"] if archive._file.is_npy() else dict(archive)
    archive._file.check_names([name for name, _ in _named_leaves(like)])
    return archive.tree(like)


class Archive(Mapping[str, Array]):
    """An open file, as a mapping from names to arrays. Each is read when it is asked for.

    The file is closed when the last reference to the archive is dropped.
    """

    def __init__(self, file: _Path | BinaryIO) -> None:
        if isinstance(file, str | os.PathLike):
            self._file = _native.Archive(file)
        else:
            self._file = _native.Archive.of_stream(file)
        self._names = dict.fromkeys(self._file.names())

    @property
    def metadata(self) -> dict[str, str]:
        """The texts that were saved beside the arrays."""
        return self._file.metadata()

    def tree(self, like: Any, prefix: str = "") -> Any:
        """Reads the tree at `prefix`, with the structure, shapes and dtypes of `like`."""
        leaves = [self._file.read(name, leaf) for name, leaf in _named_leaves(like, prefix)]
        return tree.unflatten(tree.structure(like), leaves)

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(name)
        array: Array = self._file.read(name)
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Archive({list(self)})"
