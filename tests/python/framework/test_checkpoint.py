"""save and load, in Paddle's pickle format."""

import argparse
import collections
import datetime
import io
import os
import pickle
import types
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.framework._pickle import arrays, layouts, writer
from op_table import ALL
from support import ROOT

NAMES = "StructuredToParameterName@@"
PUBLISHED = ROOT.parent / "shared" / "data" / "checkpoints"


def saved(obj, **options):
    stream = io.BytesIO()
    paddle.save(obj, stream, **options)
    return stream.getvalue()


def loaded(data, **options):
    return paddle.load(io.BytesIO(data), **options)


class Call:
    """Pickles as a call of `function`."""

    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", [2, 3, 4])
@pytest.mark.parametrize("dtype", sorted(ALL))
def test_every_dtype_and_shape_survives(protocol, dtype):
    grid = paddle.arange(6).reshape([2, 3]).astype(dtype)
    state = {"strided": grid.transpose([1, 0]), "scalar": grid[1, 1], "empty": grid[:0]}
    flat, nested = (loaded(saved(obj, protocol=protocol)) for obj in (state, [state]))
    for result in flat, nested[0]:
        assert list(result) == list(state)
        for key, tensor in state.items():
            assert result[key].dtype == tensor.dtype
            np.testing.assert_array_equal(result[key].numpy(), tensor.numpy(), strict=True)


def test_state_dict_layout():
    layer = nn.Linear(1, 2)
    data = saved({**layer.state_dict(), "plain": {"array": np.ones(1)}})
    raw = pickle.loads(data)
    assert list(raw) == ["weight", "bias", "plain", NAMES]
    assert raw[NAMES] == {"weight": layer.weight.name, "bias": layer.bias.name}
    assert isinstance(raw["weight"], np.ndarray)
    state = loaded(data)
    assert list(state) == ["weight", "bias", "plain"]
    assert state["weight"].name == layer.weight.name
    assert isinstance(state["plain"]["array"], np.ndarray)
    arrays = loaded(data, return_numpy=True, keep_name_table=True)
    assert arrays[NAMES] == raw[NAMES]
    assert arrays["weight"].flags.writeable


@pytest.mark.parametrize("protocol", [2, 4])
def test_general_layout(protocol):
    weight = nn.Linear(1, 1).weight
    plain = [3, 0.5, "é", None, {1}, 2j, b"", b"\xff", np.float32(2), np.True_, np.dtype("i2")]
    data = saved(OrderedDict(w=(weight,), array=np.ones(1), plain=plain), protocol=protocol)
    assert pickle.loads(data)["w"][0][0] == weight.name
    result = loaded(data)
    assert type(result) is OrderedDict
    assert (result["w"][0].name, result["w"][0].item()) == (weight.name, weight.item())
    assert isinstance(result["array"], np.ndarray)
    assert [(type(x), x) for x in result["plain"]] == [(type(x), x) for x in plain]


def test_bare_arrays_become_tensors_if_nothing_else_is_one():
    fortran = np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3))
    numbers, words = loaded(pickle.dumps([fortran, np.array(["a", "bc"])], 4))
    assert isinstance(numbers, paddle.Tensor)
    assert numbers.tolist() == fortran.tolist()
    assert words.tolist() == ["a", "bc"]


def test_static_graph_tensors_load():
    data = pickle.dumps({"w": Call(eval, "data", {"data": np.ones(2)})}, 4)
    assert loaded(data)["w"].tolist() == [1, 1]


def test_old_protocols_cut_large_arrays(monkeypatch):
    monkeypatch.setattr(layouts, "_MAX_PIECE_BYTES", 35)
    big = paddle.arange(10).reshape([2, 5])
    data = saved({"big": big}, protocol=2)
    pieces = {"OriginShape": (2, 5), "slices": ["big@@.0", "big@@.1", "big@@.2"]}
    assert pickle.loads(data)["UnpackBigParamInfor@@"] == {"big": pieces}
    assert {key: value.tolist() for key, value in loaded(data).items()} == {"big": big.tolist()}


def test_loading_runs_no_code(tmp_path):
    marker = tmp_path / "ran"
    for payload in [
        Call(os.mkdir, str(marker)),
        Call(eval, f"open({str(marker)!r}, 'w')", {}),
        Call(np.save, str(marker), 1),
        Call(np.ndarray, (1,), "O", b"\1" * 8),
        np.array([None]),
        [eval],
        Call(list, [1]),
        argparse.Namespace(run=Call(os.mkdir, str(marker))),
        collections.defaultdict(os.getpid),
    ]:
        with pytest.raises(ValueError, match="not allowed"):
            loaded(pickle.dumps(payload, 4))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("item", "culprit"),
    [
        (argparse.FileType(), "argparse.FileType"),
        (np.array([None]), "dtype object"),
        (np.exp, "exp"),
    ],
)
def test_saving_what_will_not_load_warns(item, culprit):
    with pytest.warns(UserWarning, match=culprit):
        data = saved([item])
    with pytest.raises(ValueError, match="not allowed"):
        loaded(data)


def test_a_shape_is_saved_as_plain_data():
    assert loaded(saved({"shape": paddle.ones([2, 3]).shape})) == {"shape": (2, 3)}


PLAIN = [
    paddle.ones([2, 3]).size,
    *(getattr(paddle, name) for name in sorted(ALL)),
    slice(1, None),
    Counter("aab"),
    datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone.utc),
    datetime.timedelta(3),
    Path("runs/last"),
    {"é" * 300: b"\xff" * 300, ("k" * 300, 2**70): {"v" * 300}, np.dtype("f4"): np.str_("")},
]


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_plain_data_survives(protocol, trusted):
    assert loaded(saved(PLAIN, protocol=protocol), trusted=trusted) == PLAIN
    assert loaded(pickle.dumps(PLAIN, protocol), trusted=trusted) == PLAIN


@pytest.mark.parametrize("trusted", [False, True])
def test_paddles_own_sizes_and_dtypes(trusted):
    shape = b"cpaddle.base.libpaddle\nSize\nK\2K\3\x86\x85R"
    size = b"cpaddle.base.dygraph.math_op_patch\nTensorSize\nK\6\x85\x81}Vas_shape\n%bsb" % shape
    dtype = b"cpaddle\ndtype\n)\x81K\x10b"
    result = loaded(b"\x80\2(%b%b%bl." % (shape, size, dtype), trusted=trusted)
    assert result == [[2, 3], 6, paddle.bfloat16]
    array = pickle.dumps(np.float32([1, 2]), 2)[2:-1]
    tensor = b"cpaddle.base.dygraph.math_op_patch\n_rebuild_tensor\n(%bVfloat32\nVcpu\n\x88tR."
    result = loaded(tensor % array, trusted=trusted)
    assert (result.tolist(), result.stop_gradient) == ([1, 2], False)


@pytest.mark.parametrize("protocol", range(6))
def test_a_state_dict_that_pickle_wrote(protocol):
    decay = paddle.regularizer.L2Decay(0.1) if protocol >= 2 else None
    layer = nn.Linear(20, 30, paddle.ParamAttr(regularizer=decay))
    state = {**layer.state_dict(), "mask": layer.bias > 0, "half": layer.bias.astype("bfloat16")}
    result = loaded(pickle.dumps(state, protocol))
    for key, tensor in state.items():
        assert (result[key].dtype, result[key].tolist()) == (tensor.dtype, tensor.tolist())
        assert result[key].stop_gradient == tensor.stop_gradient


GRID = np.arange(-300, 300).reshape(4, 10, 15)
ARRAYS = [
    *(GRID.astype(dtype) for dtype in ("f4", ">f8", ">c8", "?", "u4", ">U4")),
    *(GRID.T, GRID.transpose(1, 2, 0), GRID[::-2, :, 1], GRID[:0], np.array(1.5)),
    np.broadcast_to(np.int8(-1), [500]),
]


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_of_every_layout(protocol, monkeypatch):
    for module in (arrays, writer):
        monkeypatch.setattr(module, "CHUNK_BYTES", 100)
    ours = saved(ARRAYS, protocol=min(max(protocol, 2), 4))
    theirs = pickle.dumps(ARRAYS, protocol)
    for results in pickle.loads(ours), loaded(theirs), loaded(theirs, return_numpy=True):
        assert [x.tolist() for x in results] == [array.tolist() for array in ARRAYS]


def test_any_nonzero_byte_is_true():
    flags = np.frombuffer(bytes([0, 7, 255]) * 100, bool)
    assert loaded(pickle.dumps(flags)).sum().item() == 200


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tensor_that_is_saved_twice_loads_as_two(trusted, dtype):
    tensor = paddle.ones([50_000], dtype)
    first, second = loaded(saved([tensor, tensor]), trusted=trusted)
    first.zero_()
    assert second.dtype == first.dtype == tensor.dtype
    assert second.min().item() == 1


def test_a_cut_file_is_a_value_error():
    data = saved(nn.Linear(2, 2).state_dict())
    for length in range(len(data)):
        with pytest.raises(ValueError, match="cannot read"):
            loaded(data[:length])


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "new" / "model.pdparams"
    paddle.save([1], path)
    with pytest.raises(ValueError, match="state_dict"):
        paddle.save([paddle.ones([100_000]), nn.ReLU()], path)
    assert paddle.load(str(path)) == [1]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("safetensors", [False, True])
def test_saving_keeps_links_and_permissions(tmp_path, safetensors):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    paddle.save({"x": paddle.ones([1])}, link, safetensors=safetensors)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert paddle.load(target, safetensors=safetensors)["x"].item() == 1


def test_bad_arguments(tmp_path):
    for call in [
        lambda: saved(1, protocol=5),
        lambda: saved(1, unknown=True),
        lambda: loaded(saved(1), unknown=True),
        lambda: paddle.save(1, 3),
        lambda: paddle.save(1, f"{tmp_path}/"),
        lambda: paddle.load(tmp_path / "absent"),
    ]:
        with pytest.raises(ValueError):
            call()
    with pytest.raises(NotImplementedError, match="use_binary_format"):
        saved(1, use_binary_format=True)


@pytest.mark.skipif(
    not PUBLISHED.is_dir(), reason=f"no checkpoints written by Paddle in {PUBLISHED}"
)
def test_checkpoints_written_by_paddle():
    weights = paddle.load(PUBLISHED / "mlp_heat2d.pdparams")
    moments = paddle.load(PUBLISHED / "mlp_heat2d.pdopt")
    for weight in weights.values():
        assert moments[f"{weight.name}_moment1_0"].shape == weight.shape
    assert paddle.load(PUBLISHED / "conv_phygeonet.pdparams")["conv1.weight"].ndim == 4
    nested = paddle.load(PUBLISHED / "nested_float64_pinn.pdparams")
    assert nested["epoch"] == 1000
    assert nested["model"]["layers.1.weight"].dtype == paddle.float64


@pytest.mark.parametrize("protocol", [2, 4])
def test_plain_holders_load(protocol):
    items = [
        collections.deque([1, "a" * 300], 5),
        collections.defaultdict(list, a=[1]),
        collections.defaultdict(int, a=1),
        argparse.Namespace(rate=0.1, kind=np.float32, inner=types.SimpleNamespace(kind=str)),
    ]
    found = loaded(saved(items, protocol=protocol))
    assert found == items and list(map(type, found)) == list(map(type, items))
    assert (found[0].maxlen, found[1]["b"], found[2]["b"]) == (5, [], 0)
    held = loaded(saved(argparse.Namespace(array=np.ones(2)), protocol=protocol))
    assert type(held.array) is np.ndarray
    assert loaded(saved(collections.deque([paddle.ones([1])])))[0].tolist() == [1]


def test_deeply_nested_deques_are_refused():
    depth = 30_000
    data = b"\x80\x02ccollections\ndeque\nq\0" + b"h\0)R" * depth + b"a" * (depth - 1) + b"0N."
    with pytest.raises(ValueError, match="cannot read"):
        loaded(data)
