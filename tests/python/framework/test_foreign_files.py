"""Files that are not what their loader wants, files that are trusted, and mapped ones."""

import argparse
import collections
import gzip
import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import oarlock as paddle


def archive(member):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.writestr(member, pickle.dumps({}))
    return stream.getvalue()


FOREIGN = {
    "empty": b"",
    "a PyTorch checkpoint": archive("model/data.pkl"),
    "a checkpoint of an old PyTorch": pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps({}, 2),
    "a NumPy archive": archive("w.npy"),
    "a zip archive": archive("notes"),
    "an HTML or XML page": b"\xef\xbb\xbf\r\n<!DOCTYPE html><title>404</title>",
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n",
    "JSON text": b'{"error": "not found"}',
    "text": b"Entry not found\n",
    "compressed with gzip": gzip.compress(pickle.dumps({})),
    "filled with zeros": bytes(4096),
}
LOADERS = {
    "load": paddle.load,
    "trusted": lambda path: paddle.load(path, trusted=True),
    "safetensors": paddle.load_safetensors,
    "mapped": lambda path: paddle.load_safetensors(path, mmap=True),
}


def message_of(load, path):
    with pytest.raises(ValueError) as caught:
        load(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_is_named_with_what_it_seems_to_be(kind, loader, tmp_path):
    (tmp_path / "model").write_bytes(FOREIGN[kind])
    assert f"seems to be {kind}" in message_of(LOADERS[loader], tmp_path / "model")


def test_each_format_recognises_the_other_and_its_own_cut_files(tmp_path):
    state = {"w": paddle.ones([100])}
    paddle.save(state, tmp_path / "pickle")
    paddle.save_safetensors(state, tmp_path / "safe")
    assert "a safetensors file: pass safetensors=True" in message_of(paddle.load, tmp_path / "safe")
    assert "paddle.load reads" in message_of(paddle.load_safetensors, tmp_path / "pickle")
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-50])
    assert "cut short" in message_of(paddle.load, tmp_path / "pickle")
    for loader in ("safetensors", "mapped"):
        assert "describes 400 bytes" in message_of(LOADERS[loader], tmp_path / "safe")


def test_text_that_reads_as_a_request_for_a_class_is_still_called_text(tmp_path):
    (tmp_path / "model").write_text("connection refused\ntry again\n")
    assert "seems to be text" in message_of(paddle.load, tmp_path / "model")


Point = collections.namedtuple("Point", "x y")


def test_objects_load_only_from_a_trusted_file(tmp_path):
    extras = [argparse.Namespace(rate=0.1), Point(1, 2), collections.defaultdict(list, a=[1])]
    with pytest.warns(UserWarning, match="trusted=True"):
        paddle.save({"model": {"w": paddle.ones([2])}, "extras": extras}, tmp_path / "run")
    message = message_of(paddle.load, tmp_path / "run")
    assert "Point is not allowed" in message and "trusted=True" in message
    loaded = paddle.load(tmp_path / "run", trusted=True)
    assert loaded["extras"] == extras and list(map(type, loaded["extras"])) == list(
        map(type, extras)
    )
    assert isinstance(loaded["model"]["w"], paddle.Tensor)
    with pytest.raises(TypeError, match="trusted"):
        paddle.load(tmp_path / "run", trusted="no")


def is_mapped(path):
    with open("/proc/self/maps") as maps:
        return str(path) in maps.read()


def test_mapped_tensors_take_no_memory_and_leave_their_file_alone(tmp_path):
    path = tmp_path / "model"
    state = {"w": paddle.randn([300, 300]), "none": paddle.ones([0]), "mask": paddle.randn([7]) > 0}
    paddle.save_safetensors(state, path)
    before = paddle.device.memory_stats()["allocations"]
    mapped = paddle.load_safetensors(path, mmap=True)
    assert paddle.device.memory_stats()["allocations"] == before and is_mapped(path)
    assert {k: x.tolist() for k, x in mapped.items()} == {k: x.tolist() for k, x in state.items()}
    weight = mapped.pop("w").add_(paddle.ones([]))
    assert paddle.load_safetensors(path)["w"].tolist() == state["w"].tolist()
    paddle.save_safetensors({}, path)
    del mapped
    assert weight.tolist() == (state["w"] + 1).tolist()
    del weight
    assert not is_mapped(path)


def test_a_mapped_file_may_be_unaligned_or_empty(tmp_path):
    fields = {
        "flag": {"dtype": "BOOL", "shape": [1], "data_offsets": [0, 1]},
        "w": {"dtype": "F64", "shape": [2], "data_offsets": [1, 17]},
    }
    header = json.dumps(fields).encode().ljust(256)
    data = b"\x07" + np.float64([1.5, -2]).tobytes()
    (tmp_path / "odd").write_bytes(len(header).to_bytes(8, "little") + header + data)
    mapped = paddle.load_safetensors(tmp_path / "odd", mmap=True)
    assert (mapped["w"] * mapped["flag"].astype("float64")).tolist() == [1.5, -2]
    paddle.save_safetensors({}, tmp_path / "none")
    assert paddle.load_safetensors(tmp_path / "none", mmap=True) == {}
