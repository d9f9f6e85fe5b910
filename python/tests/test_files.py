"""Files pass between tanjit, NumPy and the safetensors package, in both directions."""

import collections
import dataclasses
import io
import os
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tanjit
from tanjit import files

PINNED = Path(__file__).parents[2] / "crates/tanjit/tests/files"
Pair = collections.namedtuple("Pair", ["mean", "count"])
ARRAYS = {
    f"{code}.{len(shape)}": np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(code)
    for code in ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8"]
    for shape in [(), (0,), (2, 3)]
}


@tanjit.tree.register_dataclass
@dataclasses.dataclass
class Layer:
    weight: object
    bias: object


def assert_same(found, expected):
    assert sorted(found) == sorted(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(np.asarray(found[name]), array, strict=True)


@pytest.mark.parametrize("compressed", [False, True])
def test_npz_passes_to_and_from_numpy(tmp_path, compressed):
    files.save(tmp_path / "ours.npz", ARRAYS, compressed=compressed)
    assert_same(np.load(tmp_path / "ours.npz"), ARRAYS)
    theirs = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(theirs, **ARRAYS)
    assert_same(files.load(io.BytesIO(theirs.getvalue())), ARRAYS)


def test_safetensors_pass_to_and_from_the_package(tmp_path):
    path = tmp_path / "a.safetensors"
    files.save(path, ARRAYS, metadata={"by": 'us\n"'})
    assert_same(safetensors.numpy.load_file(path), ARRAYS)
    assert safetensors.safe_open(path, "np").metadata() == {"by": 'us\n"'}
    safetensors.numpy.save_file(ARRAYS, path, metadata={"by": "them"})
    assert_same(files.load(path), ARRAYS)
    assert files.Archive(path).metadata == {"by": "them"}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("code", ["<f4", ">f8", ">c8", ">i2"])
def test_every_kind_of_npy_gives_the_same_array(tmp_path, version, code):
    array = np.arange(24).reshape(2, 3, 4)
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, array.astype(code, "F"), version)
    np.testing.assert_array_equal(files.load(tmp_path / "a.npy"), array)


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_a_tree_comes_back_under_its_documented_names(tmp_path, name):
    model = {"layers": [Layer(np.ones((2, 2), "f4"), None)], "stats": {7: Pair(0.5, np.int8(3))}}
    files.save(tmp_path / name, model)
    archive = files.Archive(tmp_path / name)
    assert list(archive) == ["layers.0.weight", "stats.7.mean", "stats.7.count"]
    again = files.load(tmp_path / name, like=tanjit.eval_shape(lambda m: m, model))
    assert tanjit.tree.structure(again) == tanjit.tree.structure(model)
    assert again["stats"][7] == (0.5, 3) and again["stats"][7].mean.weak_type
    assert archive.tree(Pair(0.0, np.int8(0)), "stats.7") == (0.5, 3)


def test_python_names_leaves_as_rust_does():
    like = [Layer(np.zeros((2, 2), "f4"), np.zeros(3, bool))]
    for name in ["tree.npz", "tree.safetensors"]:
        [layer] = files.Archive(PINNED / name).tree(like, "layers")
        assert layer.weight.tolist() == [[1, 2], [3, 4]]


def test_mistakes_are_named_and_leave_the_file_alone(tmp_path):
    path = tmp_path / "a.npz"
    files.save(path, {"w": np.ones(2)})
    with pytest.raises(TypeError, match='the leaf "label"'):
        files.save(path, {"w": np.zeros(2), "label": "text"})
    with pytest.raises(TypeError, match=r'a.npz: "w": expected f64\[3\], found f64\[2\]'):
        files.load(path, like={"w": np.ones(3)})
    with pytest.raises(ValueError, match='expected an array named "v", found "w"'):
        files.load(path, like={"v": np.ones(2)})
    with pytest.raises(FileNotFoundError, match="absent.npz"):
        files.load(tmp_path / "absent.npz")
    with pytest.raises(OSError, match="truncated"):
        files.load(io.BytesIO(path.read_bytes()[:-30]))
    assert files.load(path)["w"].tolist() == [1, 1]
    assert [file.name for file in tmp_path.iterdir()] == ["a.npz"]


class Pipe(io.BytesIO):
    """A stream that cannot seek, to which `zipfile` writes its sizes after the data."""

    def seek(self, *_):
        raise io.UnsupportedOperation

    tell = seek


@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
def test_a_stream_gives_one_file_after_another(kind):
    stream, brain = kind(), np.array([1.5, 2], ml_dtypes.bfloat16)
    np.save(stream, np.arange(3))
    np.save(stream, brain)
    np.savez(stream, **ARRAYS)
    np.savez_compressed(stream, other=np.ones(1000))
    stream.write(safetensors.numpy.save(ARRAYS) + b"the rest")
    stream = kind(stream.getvalue())
    assert files.load(stream).tolist() == [0, 1, 2]
    assert files.load(stream, like=brain).tolist() == [1.5, 2]
    assert_same(files.load(stream), ARRAYS)
    assert_same(files.load(stream), {"other": np.ones(1000)})
    assert_same(files.load(stream), ARRAYS)
    assert stream.read() == b"the rest"


def test_a_pipe_need_not_be_closed_and_its_errors_come_out():
    sent = io.BytesIO()
    np.savez(sent, a=np.ones(2))
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as source, open(writing, "wb", buffering=0) as sink:
        sink.write(sent.getvalue())
        assert_same(files.load(source), {"a": np.ones(2)})
    with pytest.raises(ValueError, match="closed file"):
        files.load(source)
    with pytest.raises(TypeError, match="mode 'rb'"):
        files.load(io.StringIO("text"))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_the_arrays_of_an_archive_are_those_that_numpy_finds(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", method) as archive:
        archive.writestr("notes.txt", "no array")
        for number, name in enumerate(["a.npy", "b", "C.NPY", "folder/d.bin"]):
            with archive.open(name, "w") as member:
                np.save(member, number)
    theirs = {name: x for name, x in np.load(tmp_path / "a.npz").items() if name != "notes.txt"}
    assert_same(files.load(tmp_path / "a.npz"), theirs)


def test_the_small_floats_that_numpy_saves(tmp_path):
    e5m2, e4m3 = (np.array([1, 2, 3], t) for t in (ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn))
    for saved, other in (e5m2, e4m3), (e4m3, e5m2):
        np.save(tmp_path / "a.npy", saved)
        assert files.load(tmp_path / "a.npy", like=saved).tolist() == [1, 2, 3]
        with pytest.raises((OSError, TypeError)):
            files.load(tmp_path / "a.npy", like=other)
