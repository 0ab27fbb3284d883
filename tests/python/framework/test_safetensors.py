"""save_safetensors and load_safetensors, against the format's own package."""

import json
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import oarlock as paddle
from op_table import ALL


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.safetensors"


def file_of(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape=(1,), offsets=(0, 4), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_files_pass_both_ways(path):
    grid = np.arange(6).reshape(2, 3)
    arrays = {dtype: grid.astype(dtype) for dtype in ALL - {"bfloat16", "complex128"}}
    arrays |= {'scalar "é"\n': np.array(1.5), "empty": np.zeros((0, 3), "int8")}
    paddle.save_safetensors({key: paddle.to_tensor(a) for key, a in arrays.items()}, path)
    theirs = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file(arrays, path, metadata={"note": "skipped"})
    ours = paddle.load_safetensors(str(path))
    assert list(ours) == sorted(theirs) == sorted(arrays)
    for key, array in arrays.items():
        np.testing.assert_array_equal(theirs[key], array, strict=True)
        np.testing.assert_array_equal(ours[key].numpy(), array, strict=True)


def test_a_strided_bfloat16_tensor(path):
    tensor = paddle.randn([2, 3]).astype("bfloat16").transpose([1, 0])
    paddle.save_safetensors({"x": tensor}, path)
    ((_, stored),) = safetensors.deserialize(path.read_bytes())
    assert (stored["dtype"], stored["shape"]) == ("BF16", [3, 2])
    assert bytes(stored["data"]) == tensor.numpy().tobytes()
    assert (paddle.load_safetensors(path)["x"] == tensor).numpy().all()


def test_arrays_are_saved_and_uint16_is_bfloat16(path):
    bits = np.full(40_000, 0x3F80, "uint16")
    safetensors.numpy.save_file({"x": bits}, path)
    tensor = paddle.load(path, safetensors=True)["x"]
    assert (tensor.dtype, tensor[0].item()) == (paddle.bfloat16, 1)
    arrays = {"x": bits, "y": np.arange(40_000.0), "z": np.ones((0, 2), bool)}
    paddle.save(arrays, path, safetensors=True)
    for key, array in paddle.load(path, safetensors=True, return_numpy=True).items():
        np.testing.assert_array_equal(array, arrays[key], strict=True)


def test_brackets_in_a_name_are_no_nesting(path):
    name = '\\"' + "[" * 200
    paddle.save_safetensors({name: paddle.ones([1])}, path)
    assert list(paddle.load_safetensors(path)) == [name]


def test_an_empty_state(path):
    paddle.save_safetensors({}, path)
    assert paddle.load_safetensors(path) == safetensors.numpy.load_file(path) == {}


def test_any_nonzero_byte_is_true(path):
    path.write_bytes(file_of({"x": entry([2], [0, 2], "BOOL")}, b"\x00\x07"))
    assert paddle.load_safetensors(path)["x"].sum().item() == 1


DAMAGED = {
    "no length": b"\x01",
    "header past the end": struct.pack("<Q", 99) + b"{}",
    "header length overflows": struct.pack("<Q", 2**64 - 1) + b"{}",
    "not JSON": file_of(b"{nonsense"),
    "not an object": file_of([]),
    "deep nesting": file_of(b'{"x":' + b"[" * 200_000 + b"]" * 200_000 + b"}"),
    "entry is a number": file_of({"x": 1}),
    "unknown dtype": file_of({"x": entry(dtype="U32")}, bytes(4)),
    "dtype is a number": file_of({"x": entry(dtype=4)}, bytes(4)),
    "negative size": file_of({"x": entry([-1, -1])}, bytes(4)),
    "fractional size": file_of({"x": entry([1.5])}, bytes(4)),
    "too many axes": file_of({"x": entry([1] * 99)}, bytes(4)),
    "size overflows": file_of({"x": entry([2**62], [0, 0])}),
    "huge but consistent": file_of({"x": entry([2**50], [0, 2**52])}, bytes(4)),
    "shape and offsets disagree": file_of({"x": entry([2])}, bytes(4)),
    "one offset": file_of({"x": entry(offsets=[4])}, bytes(4)),
    "reversed offsets": file_of({"x": entry(offsets=[4, 0])}, bytes(4)),
    "gap": file_of({"x": entry(offsets=[4, 8])}, bytes(8)),
    "overlap": file_of({"x": entry(), "y": entry()}, bytes(4)),
    "cut data": file_of({"x": entry()}, bytes(3)),
    "trailing data": file_of({"x": entry()}, bytes(5)),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(DAMAGED[damage])
    with pytest.raises(ValueError, match="load_safetensors"):
        paddle.load_safetensors(path)


def test_bad_arguments_leave_no_file(path):
    one = paddle.ones([1])
    with pytest.raises(TypeError, match="complex128"):
        paddle.save_safetensors({"x": one.astype("complex128")}, path)
    with pytest.raises(TypeError, match="LR_Scheduler"):
        paddle.save_safetensors({"LR_Scheduler": {}}, path)
    with pytest.raises(ValueError, match="reserved"):
        paddle.save_safetensors({"__metadata__": one}, path)
    with pytest.raises(OSError, match="regular file"):
        paddle.save_safetensors({"x": one}, path.parent)
    with pytest.raises(OSError, match=path.name):
        paddle.load_safetensors(path)
    assert list(path.parent.iterdir()) == []
